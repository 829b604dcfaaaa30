"""Optimizers, which update parameters in place in one fused pass, and schedules for their learning rate."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from plait._core import Tensor
from plait._core import optim as native
from plait._schedules import (
    Schedule,
    constant_schedule,
    cosine_schedule,
    exponential_schedule,
    linear_schedule,
)
from plait._support import refuse_attribute, require, weak_call
from plait._types import Role, TensorLike
from plait.nn import Module

__all__ = [
    "SGD",
    "Adam",
    "AdamW",
    "FSAdagrad",
    "Group",
    "Optimizer",
    "cosine_schedule",
    "exponential_schedule",
    "linear_schedule",
]

Parameters: TypeAlias = Module | Mapping[str, Tensor]


class Group(NamedTuple):
    """Settings for the parameters that lie under one of `names` and have one of `roles`.

    `rate_factor` multiplies the learning rate, and `weight_decay` replaces that of AdamW. Each setting of a
    parameter comes from the last group that selects it and has that setting.
    """

    names: str | Sequence[str] = ()
    roles: Role | Sequence[Role] = ()
    rate_factor: float | None = None
    weight_decay: float | None = None


class Optimizer:
    """What all optimizers share. Each takes a built module, or a dict of tensors, and these options.

    `schedule` maps the step, counted from 0, to a factor on the learning rate. If `max_norm` is above 0, the
    mean gradient is scaled down to that norm, taken over all parameters. If `average_decay` is above 0, the
    optimizer keeps a moving average of the parameters, in which a step counts that much less than the next.
    With `lazy`, a step leaves alone the rows of a table that were not looked up, and costs only the others.
    Each `Group` among `groups` gives some parameters settings of their own.
    Pickled or deep-copied together with its model, it goes on training that copy.
    """

    def _make(
        self,
        kind: Callable[..., native.Optimizer],
        parameters: Parameters,
        options: tuple[Schedule | None, float, float, bool, Sequence[Group]],
        *settings: object,
        roles: Sequence[tuple[str, Role]] = (),
    ) -> None:
        schedule, max_norm, average_decay, lazy, groups = options
        valid = isinstance(groups, Sequence) and all(isinstance(group, Group) for group in groups)
        require(kind.__name__, "groups", groups, valid, "a list of optim.Group")
        require(kind.__name__, "schedule", schedule, schedule is None or callable(schedule), "a function")
        self._schedule = constant_schedule if schedule is None else schedule
        named = parameters.parameters() if isinstance(parameters, Module) else parameters
        self._roles = list(parameters.roles().items() if isinstance(parameters, Module) else roles)
        step = weak_call(self, "_schedule"), max_norm, average_decay, lazy, groups, self._roles
        self._native = kind(named, step, *settings)
        self._names = list(named)
        self._arguments: tuple[Any, ...] = kind, dict(named), options, *settings

    def __setattr__(self, name: str, value: object) -> None:
        refuse_attribute(self, name)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_native": self.state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._make(*self._arguments, roles=self._roles)
        self.load_state(state["_native"])

    def step(self, gradients: Mapping[str, TensorLike], tokens: int = 1) -> None:
        """Update the parameters. `gradients` are those of a loss that is summed over `tokens` tokens."""
        require("step", "gradients", gradients, isinstance(gradients, Mapping), "a dict of names and tensors")
        if missing := [name for name in self._names if name not in gradients]:
            raise ValueError(f"step: there is no gradient for {missing[0]}")
        if len(gradients) > len(self._names):
            unknown = next(name for name in gradients if name not in self._names)
            raise ValueError(f"step: there is no parameter {unknown}")
        self._native.step({name: gradients[name] for name in self._names}, tokens)

    @property
    def steps(self) -> int:
        """The number of steps so far."""
        return self._native.steps()

    @property
    def learning_rate(self) -> float:
        """That of the next step, before the factors of groups."""
        return self._native.learning_rate()

    def averages(self) -> dict[str, Tensor]:
        """The moving averages, or the parameters if there are none. The next step overwrites them."""
        return self._native.averages()

    def state(self) -> dict[str, Tensor]:
        """The moments, averages and counters, with which a run resumes. The next step overwrites them."""
        return self._native.state()

    def load_state(self, state: Mapping[str, TensorLike]) -> None:
        """Replace the state. Nothing changes unless all names, shapes and types match."""
        self._native.load_state(state)


class SGD(Optimizer):
    """Stochastic gradient descent, with optional momentum."""

    def __init__(
        self,
        parameters: Parameters,
        learning_rate: float = 0.01,
        *,
        momentum: float = 0.0,
        nesterov: bool = False,
        schedule: Schedule | None = None,
        max_norm: float = 0.0,
        average_decay: float = 0.0,
        lazy: bool = False,
        groups: Sequence[Group] = (),
    ) -> None:
        self._make(
            native.SGD,
            parameters,
            (schedule, max_norm, average_decay, lazy, groups),
            learning_rate,
            momentum,
            nesterov,
        )


class Adam(Optimizer):
    """Adam, with no weight decay."""

    def __init__(
        self,
        parameters: Parameters,
        learning_rate: float = 0.001,
        *,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        schedule: Schedule | None = None,
        max_norm: float = 0.0,
        average_decay: float = 0.0,
        lazy: bool = False,
        groups: Sequence[Group] = (),
    ) -> None:
        settings = learning_rate, beta1, beta2, epsilon
        self._make(native.Adam, parameters, (schedule, max_norm, average_decay, lazy, groups), *settings)


class AdamW(Optimizer):
    """Adam, in which each step first shrinks the parameters by `weight_decay` times its learning rate."""

    def __init__(
        self,
        parameters: Parameters,
        learning_rate: float = 0.001,
        *,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        weight_decay: float = 0.01,
        schedule: Schedule | None = None,
        max_norm: float = 0.0,
        average_decay: float = 0.0,
        lazy: bool = False,
        groups: Sequence[Group] = (),
    ) -> None:
        settings = learning_rate, beta1, beta2, epsilon, weight_decay
        self._make(native.AdamW, parameters, (schedule, max_norm, average_decay, lazy, groups), *settings)


class FSAdagrad(Optimizer):
    """CNTK's learner, whose settings are counted in tokens and so carry over between minibatch sizes."""

    def __init__(
        self,
        parameters: Parameters,
        learning_rate: float = 0.003,
        *,
        momentum: float = 0.9,
        momentum_tokens: float = 70,
        variance_time_constant: float = 720000,
        clip: float = 15,
        schedule: Schedule | None = None,
        max_norm: float = 0.0,
        average_decay: float = 0.0,
        lazy: bool = False,
        groups: Sequence[Group] = (),
    ) -> None:
        settings = learning_rate, momentum, momentum_tokens, variance_time_constant, clip
        self._make(native.FSAdagrad, parameters, (schedule, max_norm, average_decay, lazy, groups), *settings)
