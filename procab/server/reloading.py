"""Load the model's files, and take them up again when they are replaced."""

import asyncio
import gc
import time
from collections.abc import Callable
from pathlib import Path

from procab._util import (
    ArgumentError,
    Ledger,
    PathLike,
    ProcabError,
    muted_warnings,
    option,
    release_memory,
)
from procab.api import Model, load
from procab.model import as_shared, candidate_paths
from procab.server.logs import LOG, log_failure
from procab.server.models import Models, ServedModels

POLL_S = 0.5
RELEASE_AFTER_S = 2.0
# A model and its private file are copied one after the other. This long is left for the second.
MAX_PAIR_WAIT_S = 10.0

Stamps = list[tuple[int, ...] | None]


class ModelSource:
    """Where the models come from: a file that is watched, or else a stream or a loaded model.

    Args:
        source: The model or its file.
        adjust: Applies the incidents and closures that hold for as long as the server runs.
        is_local: Whether all callers are trusted, so that the shared model is not needed.
    """

    def __init__(
        self, source: Model | PathLike, adjust: Callable[[Model, Ledger], Model], *, is_local: bool
    ) -> None:
        self._source = source
        self._adjust = adjust
        self._is_local = is_local
        is_file = not isinstance(source, Model) and candidate_paths(source)
        self._path = Path(source).absolute() if is_file else None  # type: ignore[arg-type]
        self._loaded_stamps = self._stamps()

    def load(self, ledger: Ledger) -> Models:
        source = self._path or self._source
        whole = source if isinstance(source, Model) else load(source, ledger=ledger)
        if self._is_local:
            return Models(self._adjust(whole, ledger))
        if whole.fitted.is_shared:
            shared = whole
        elif self._path:
            shared = load(self._path, private=False)
        elif whole.baseline is not None:
            raise ArgumentError(
                "The incidents and changes of this model cannot be carried over to its shared "
                f"part. Serve its `baseline`, and give {option('incidents')} or {option('close')}."
            )
        else:
            shared = Model(as_shared(whole.fitted))
        with muted_warnings():
            shared = self._adjust(shared, Ledger())
        return Models(self._adjust(whole, ledger), shared)

    async def watch(self, served: ServedModels) -> None:
        """Poll the files for ever, and take up each change once they have stopped changing."""
        previous = self._loaded_stamps
        while self._path:
            await asyncio.sleep(POLL_S)
            stamps = self._stamps()
            if stamps == previous != self._loaded_stamps:
                self._loaded_stamps = stamps
                try:
                    await self._take_up(served, stamps)
                except (ProcabError, MemoryError) as error:
                    LOG.warning(
                        "The earlier model stays in use. %s", str(error) or "Out of memory."
                    )
                except Exception as error:
                    log_failure("Loading the new model", error)
                # By then the requests that began under the earlier model are mostly answered.
                asyncio.get_running_loop().call_later(RELEASE_AFTER_S, _free_earlier_model)
            previous = stamps

    async def _take_up(self, served: ServedModels, stamps: Stamps) -> None:
        ledger = Ledger()
        with muted_warnings():
            loaded = await asyncio.to_thread(self.load, ledger)
        lacks_private = loaded.whole.fitted.is_shared and not served.current.whole.fitted.is_shared
        if lacks_private:
            LOG.info(f"Waiting up to {MAX_PAIR_WAIT_S:g} s for the private file of {self._path}.")
        deadline = time.monotonic() + MAX_PAIR_WAIT_S * lacks_private
        while self._stamps() == stamps:
            if time.monotonic() >= deadline:
                if off_map := await served.replace(loaded):
                    ledger.note(f"Of the incidents that were added, {off_map:,} are off its map.")
                LOG.info(" ".join([f"Took up the new {self._path}.", *ledger.notes]))
                return
            await asyncio.sleep(POLL_S)

    def _stamps(self) -> Stamps:
        return list(map(_stamp, [self._path, *candidate_paths(self._path)])) if self._path else []


def _stamp(path: Path) -> tuple[int, ...] | None:
    """Describe a file by all that changes when it is written, replaced or made readable."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _free_earlier_model() -> None:
    gc.collect()
    release_memory()
