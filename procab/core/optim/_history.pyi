from collections.abc import Callable

from procab._util import Floats

class History:
    def __init__(
        self, memory: int, size: int, precondition: Callable[[Floats], Floats], gamma: float
    ) -> None: ...
    def update(self, step: Floats, change: Floats) -> None: ...
    def newton_step(self, gradient: Floats) -> Floats: ...
