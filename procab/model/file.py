"""Write a model to its shared and its private file, and read it back. `schema.py` has the keys."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from procab._util import (
    AssumptionWarning,
    DroppedDataWarning,
    InputError,
    Ledger,
    PathLike,
    atomic_write,
    run_in_parallel,
    write_standard_output,
)
from procab.core.paths import DivergenceError
from procab.io import (
    ARCHIVE_ERRORS,
    HEADER,
    PRIVATE_HEADER,
    STANDARD_STREAM,
    WALKING_HEADER,
    Source,
    fingerprint,
    has_header,
    pack,
    read_arrays,
    read_header,
)
from procab.model.disclosure import MIN_VEHICLES
from procab.model.fitted import FittedModel
from procab.model.migrations import migrate
from procab.model.private_file import (
    SUFFIX,
    candidate_paths,
    private_path,
    private_path_of_stream,
    write_pair,
    write_private,
)
from procab.model.road_features import FeatureKind
from procab.model.schema import FORMAT_VERSION, MAX_NETWORK_LENGTH_M, MODEL
from procab.model.stored import Entries, as_type

FORMAT_NAME = "procab model"
PRIVATE_FORMAT_NAME = "procab private file"
DAMAGE_ERRORS = (*ARCHIVE_ERRORS, DivergenceError)


def write_model(model: FittedModel, path: PathLike, ledger: Ledger | None = None) -> None:
    """Write the shared model to a file or to standard output, and the rest to its private file.

    A model that was read without its private file has no such rest, and leaves that file alone.
    """
    ledger = ledger or Ledger()
    shared = as_shared(model)
    entries = _header(FORMAT_NAME) | MODEL.dump(shared, prefix="")
    if model.is_shared:
        _write_shared(path, pack(entries))
        return

    content, private = run_in_parallel(lambda: pack(entries), lambda: _pack_private(model, entries))
    private_file = private_path(path)
    if private_file:
        write_pair(path, content, private_file, private)
    else:
        _write_shared(path, content)
        private_file = private_path_of_stream(path)
        if private_file:
            write_private(private_file, private)
    _tell_what_was_written(shared, private_file, ledger)


def as_shared(model: FittedModel) -> FittedModel:
    """Return the part of a model that may be handed on."""
    if model.is_shared:
        return model
    from procab.model.sharing import shared_model

    return shared_model(model)


def _pack_private(model: FittedModel, shared_entries: Entries) -> bytes:
    # The fingerprint does not depend on the compression, so it need not wait for that.
    with zipfile.ZipFile(BytesIO(pack(shared_entries, compress=False))) as archive:
        header = _header(PRIVATE_FORMAT_NAME) | {"completes": fingerprint(archive)}
    return pack(header | MODEL.dump_private(model, prefix=""), PRIVATE_HEADER)


def _write_shared(path: PathLike, content: bytes) -> None:
    if str(path) == STANDARD_STREAM:
        write_standard_output(content)
    else:
        with atomic_write(path) as temporary:
            temporary.write_bytes(content)


def _header(format_name: str) -> Entries:
    return {"format": format_name, "version": FORMAT_VERSION}


def _tell_what_was_written(shared: FittedModel, private_file: Path | None, ledger: Ledger) -> None:
    if private_file:
        ledger.note(
            f"The trips and the vehicles are in {private_file}. Keep it beside the model, and "
            "hand on only the model."
        )
    else:
        ledger.warn(
            "Only the shared model was written, without the trips and the vehicles, because a "
            "pipe has no private file beside it. Write to a file to keep them.",
            DroppedDataWarning,
        )
    if not shared.training.segment_counts.any():
        ledger.note(
            f"No road has {MIN_VEHICLES} named vehicles with none dominant, so the shared model "
            "knows kinds of road and turn, but no street and no destination."
        )
    has_attributes = any(feature.kind == FeatureKind.ATTRIBUTE for feature in shared.features)
    if has_attributes and not shared.attribute_values.size:
        ledger.warn(
            "This model does not hold its road attributes, so its shared costs lack them. "
            "Fit it again to share those.",
            DroppedDataWarning,
        )


def read_model(
    path: PathLike, ledger: Ledger | None = None, *, with_private: bool = True
) -> FittedModel:
    """Read a model of any released format, and check it so that no bad index reaches a kernel.

    A shared model is completed from its private file. Without that, the ledger gets a warning.
    Without `with_private` the result is the shared model, also of a format that has only one file.
    """
    source = Source.from_path(path)
    content = source.read()
    if has_header(content, PRIVATE_HEADER):
        raise InputError(
            f"{source.name} is the private file of a model. Name the model itself, which has the "
            f"same name without {SUFFIX}."
        )
    if has_header(content, WALKING_HEADER):
        raise InputError(f"{source.name} is a walking model. Use it with procab walk forecast.")
    if not has_header(content, HEADER):
        raise InputError(f"{source.name} is not a procab model. Make one with procab fit.")
    with _reporting_damage(source.name), zipfile.ZipFile(BytesIO(content)) as archive:
        header = read_header(archive)
        version = _check_format(header, source.name)
        private: Entries = {}
        reason = ""
        if with_private and header.get("is_shared"):
            private, reason = _read_private(path, fingerprint(archive))
        entries = header | read_arrays(archive, skip=private) | private
    with _reporting_damage(f"{source.name} or its private file" if private else source.name):
        model: FittedModel = MODEL.load(migrate(entries, version), prefix="")
        _check_usable(model)
    if reason:
        (ledger or Ledger()).warn(
            f"{reason}, so the model answers from pooled knowledge alone: it knows no vehicle, no "
            f"trip, and no street or place of fewer than {MIN_VEHICLES} vehicles.",
            AssumptionWarning,
        )
    return model if with_private else as_shared(model)


def _check_format(header: Entries, name: str) -> int:
    """Return the version of the format, unless this procab cannot read it."""
    if header["format"] != FORMAT_NAME:
        raise ValueError("its header names another format")
    version: int = as_type(int, header["version"], "version")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{name} has model format {version}, from a newer procab; this one "
            f"reads up to format {FORMAT_VERSION}. Upgrade procab."
        )
    return version


def _read_private(model_path: PathLike, model_fingerprint: str) -> tuple[Entries, str]:
    """Read the entries that complete this model file; or give none, and the reason."""
    candidates = candidate_paths(model_path)
    if not candidates:
        return {}, "A model from a stream has no private file"
    reasons = []
    for path in candidates:
        try:
            if not path.is_file():
                continue
            content = path.read_bytes()
        except OSError as error:
            # That is how it should be for anyone but its owner.
            reasons.append(f"The private file {path} cannot be read ({error.strerror})")
            continue
        remedy = "Restore it, or remove it to use the shared model alone."
        with _reporting_damage(str(path), remedy), zipfile.ZipFile(BytesIO(content)) as archive:
            header = read_header(archive, PRIVATE_HEADER)
            if header["completes"] == model_fingerprint:
                return header | read_arrays(archive), ""
        reasons.append(f"The private file {path} belongs to another fit")
    return {}, reasons[0] if reasons else f"There is no private file {candidates[0]}"


@contextmanager
def _reporting_damage(name: str, remedy: str = "Copy or fit it again.") -> Iterator[None]:
    """Turn any sign of damage into one message."""
    try:
        yield
    except DAMAGE_ERRORS as error:
        raise InputError(f"{name} is damaged: {_describe_damage(error)}. {remedy}") from error


def _check_usable(model: FittedModel) -> None:
    """Check what the ranges of the schema cannot express."""
    try:
        ZoneInfo(model.timezone)
    except (KeyError, OSError, ValueError) as error:
        raise ValueError(f"there is no time zone {model.timezone!r}") from error
    with np.errstate(all="ignore"):
        network_length_m = model.network.shapes.cumulative_m[-1]
    if not network_length_m < MAX_NETWORK_LENGTH_M:
        raise ValueError("its roads are longer than 2 million km")
    if len(set(model.features)) < len(model.features):
        raise ValueError("it lists a feature twice")
    if (model.travel_times.sum(axis=1) < 1e-12).any():
        raise ValueError("its travel times are zero")
    if (model.logit_statistics.covariance.diagonal() < -1e-6).any():
        raise ValueError("a variance is negative")
    model.walks  # noqa: B018  Costs that diverge show only in the elimination.


def _describe_damage(error: Exception) -> str:
    if isinstance(error, DivergenceError):
        return "its costs diverge"
    if isinstance(error, KeyError):
        return f"a part is missing or unknown ({error.args[0]!r})"
    return str(error)[:200] or "it makes no sense"
