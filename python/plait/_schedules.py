"""Schedules for the learning rate, which can be pickled."""

from collections.abc import Callable
from typing import TypeAlias

from plait._core import optim as native

Schedule: TypeAlias = Callable[[int], float]


class _BuiltIn:
    def __init__(self, make: Callable[..., Schedule], *settings: float) -> None:
        self._arguments, self._factor = (make, *settings), make(*settings)

    def __call__(self, step: int) -> float:
        return self._factor(step)

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return _BuiltIn, self._arguments


def constant_schedule(_step: int) -> float:
    return 1.0


def linear_schedule(steps: int, warmup_steps: int = 0, final_factor: float = 0.0) -> Schedule:
    """Rises in a line to 1 over the warm-up, then falls in a line to `final_factor` at `steps`."""
    return _BuiltIn(native.linear_schedule, steps, warmup_steps, final_factor)


def cosine_schedule(steps: int, warmup_steps: int = 0, final_factor: float = 0.0) -> Schedule:
    """Rises in a line to 1 over the warm-up, then falls along half a cosine."""
    return _BuiltIn(native.cosine_schedule, steps, warmup_steps, final_factor)


def exponential_schedule(decay: float, steps: int = 1) -> Schedule:
    """Shrinks smoothly, by the factor `decay` in every `steps` steps."""
    return _BuiltIn(native.exponential_schedule, decay, steps)
