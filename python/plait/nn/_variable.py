"""The tensors that modules own, and their first values."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from plait._core import Tensor, ops, random
from plait._core import nn as native
from plait._scope import require_visible
from plait._types import DType, Role, TensorLike

# Takes a key, a shape and a type.
Initializer: TypeAlias = Callable[[Tensor, tuple[int, ...], DType], TensorLike]


def glorot_uniform() -> Initializer:
    """Initializes uniformly within ±sqrt(6 / (rows + columns))."""
    return _glorot_uniform


def normal(deviation: float) -> Initializer:
    """Initializes from a normal distribution around 0."""
    return partial(_normal, deviation)


def constant(value: float) -> Initializer:
    """Initializes with one value."""
    return partial(_constant, value)


# Unlike closures, these can be pickled.
def _glorot_uniform(key: Tensor, shape: tuple[int, ...], dtype: DType) -> Tensor:
    return native.glorot_uniform(key, shape, dtype)


def _normal(deviation: float, key: Tensor, shape: tuple[int, ...], dtype: DType) -> Tensor:
    return random.normal(key, shape, 0, deviation, dtype)


def _constant(value: float, _key: Tensor, shape: tuple[int, ...], dtype: DType) -> Tensor:
    return ops.full(shape, value, dtype)


class Variable:
    """A tensor that a module owns: a parameter or, unless `learned`, a running statistic.

    Give it a first value, or an initializer, which `Context.read` calls when the model is built. The default
    is `glorot_uniform()`. Parameter groups and quantization go by its `role`: "table" if its rows are looked
    up, "weight" if it multiplies rows from the right, "bias", "norm" for a normalization's scale, or "other".
    """

    def __init__(
        self, initial: Initializer | TensorLike | None = None, *, learned: bool = True, role: Role = "other"
    ) -> None:
        self._native = native.Variable(learned, role)
        self._initializer = initial if callable(initial) else glorot_uniform()
        if initial is not None and not callable(initial):
            self._native.initialize(ops.asarray(initial, copy=True))

    @property
    def value(self) -> Tensor:
        """What to compute with. Inside a transform, it is the tensor that the transform follows."""
        require_visible([self._native])
        value = self._native.value
        if value is None:
            raise ValueError("a variable has no value yet; build the model first")
        return value

    @property
    def role(self) -> Role:
        """What it is to its layer."""
        return self._native.role

    def __repr__(self) -> str:
        return f"Variable({self._native.value!r}, learned={self._native.learned})"

    def __copy__(self) -> "Variable":
        # Two variables cannot share their memory.
        return copy.deepcopy(self)

    def __getstate__(self) -> tuple[Any, ...]:
        own = self._native
        return own.learned or own.frozen, own.role, own.frozen, self._initializer, own.value

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        learned, role, frozen, self._initializer, value = state
        self._native = native.Variable(learned, role)
        if frozen:
            self._native.set_frozen(True)
        if value is not None:
            self._native.initialize(value)
