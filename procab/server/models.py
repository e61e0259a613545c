"""Hold the models that are served."""

from typing import NamedTuple

from procab._util import Ledger, PathLike
from procab.api import Model, load
from procab.model import as_shared


class Models(NamedTuple):
    """The model of trusted callers, and that of the others. A local server has no others."""

    whole: Model
    shared: Model | None

    def seen_by(self, *, is_trusted: bool) -> Model:
        model = self.whole if is_trusted else self.shared
        assert model is not None
        return model


class ServedModels:
    """The models that answer new requests."""

    def __init__(self, source: Model | PathLike, ledger: Ledger, *, is_local: bool) -> None:
        whole = source if isinstance(source, Model) else load(source, ledger=ledger)
        shared = None
        if not is_local:
            shared = (
                Model(as_shared(whole.fitted))
                if isinstance(source, Model)
                else load(source, private=False)
            )
        self.current = Models(whole, shared)
