# Written by ./run stubs.

"""Optimizers and schedules."""

from collections.abc import Mapping

import plait._core
import plait._types


class Schedule:
    """The factor on the learning rate at each step."""

    def __call__(self, step: int) -> float: ...

def linear_schedule(steps: int, warmup_steps: int = 0, final_factor: float = 0.0) -> Schedule:
    """
    Rises in a line to 1 over the warm-up, then falls in a line to `final_factor` at `steps`.
    """

def cosine_schedule(steps: int, warmup_steps: int = 0, final_factor: float = 0.0) -> Schedule:
    """Rises in a line to 1 over the warm-up, then falls along half a cosine."""

def exponential_schedule(decay: float, steps: int = 1) -> Schedule:
    """Shrinks smoothly, by the factor `decay` in every `steps` steps."""

class Optimizer:
    """Updates parameters in place."""

    def step(self, gradients: Mapping[str, plait._types.TensorLike], tokens: int) -> None: ...

    def steps(self) -> int: ...

    def learning_rate(self) -> float: ...

    def averages(self) -> dict[str, plait._core.Tensor]: ...

    def state(self) -> dict[str, plait._core.Tensor]: ...

    def load_state(self, state: Mapping[str, plait._types.TensorLike]) -> None: ...

def SGD(parameters: Mapping[str, plait._types.TensorLike], options: tuple[object, ...], learning_rate: float, momentum: float, nesterov: bool) -> Optimizer: ...

def Adam(parameters: Mapping[str, plait._types.TensorLike], options: tuple[object, ...], learning_rate: float, beta1: float, beta2: float, epsilon: float) -> Optimizer: ...

def AdamW(parameters: Mapping[str, plait._types.TensorLike], options: tuple[object, ...], learning_rate: float, beta1: float, beta2: float, epsilon: float, weight_decay: float) -> Optimizer: ...

def FSAdagrad(parameters: Mapping[str, plait._types.TensorLike], options: tuple[object, ...], learning_rate: float, momentum: float, momentum_tokens: float, variance_time_constant: float, clip: float) -> Optimizer: ...
