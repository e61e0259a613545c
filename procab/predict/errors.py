"""The failure of one row in a batch of predictions."""


class UnanswerableError(Exception):
    """One query or trip has no answer.

    Users never see it raised: its message becomes the row's `error`, and the batch goes on.
    """


class UnplacedPointError(UnanswerableError):
    """One of the points of a route has no road. `index` says which."""

    def __init__(self, index: int) -> None:
        super().__init__(f"point {index} is near no road")
        self.index = index
