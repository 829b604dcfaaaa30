"""The mode, the key and the observations of a call of a model."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from plait._core import Tensor, ops
from plait._core import nn as native
from plait._scope import require_visible, scope
from plait._support import require
from plait._types import DType, ShapeLike, TensorLike
from plait.nn._variable import Variable

Result = TypeVar("Result")
Observation: TypeAlias = tuple[native.Recorder, Sequence[Tensor]]


class Context:
    """Everything about a call of a model that is neither its input nor its structure.

    `key` feeds the layers that draw random numbers: draw n gets `random.fold_in(key, n)`. What layers observe
    for their running statistics waits here for `update_statistics`. Pass a context to `compile` and `vmap` as
    an argument. A layer that is called without one takes that of the module that calls it.
    """

    __slots__ = ("_building", "_earlier_keys", "_key", "_keys_made", "_observations", "_trace", "_training")

    def __init__(self, training: bool = False, key: TensorLike | None = None) -> None:
        require("Context", "training", training, isinstance(training, bool), "True or False")
        self._training = training
        self._key = None if key is None else ops.asarray(key)
        # The type of the variables to make, while a model is built.
        self._building: DType | None = None
        self._observations: list[Observation] = []
        # Where this stands in for another context, the keys that that one had made. As a tensor the count is
        # an input of a recording, where a rising number would make `compile` record at every call.
        self._earlier_keys: Tensor | int = 0
        self._keys_made = 0
        self._trace = scope.trace

    @property
    def training(self) -> bool:
        """Whether layers drop values and normalize by the minibatch."""
        return self._training

    def next_key(self) -> Tensor:
        """A new key at each call."""
        return self._lend(native.Context.next_key)

    def read(self, variable: Variable, shape: ShapeLike) -> Tensor:
        """The value of a variable, which gets this shape when the model is built, and must have it later."""
        require("read", "variable", variable, isinstance(variable, Variable), "a Variable")
        require_visible([variable._native])
        return self._lend(lambda lent: lent.read(variable._native, shape, variable._initializer))

    def assign(self, variable: Variable, value: TensorLike) -> None:
        """Have `update_statistics` overwrite a variable."""
        require("assign", "variable", variable, isinstance(variable, Variable), "a Variable")
        own, value = variable.value, ops.asarray(value)
        if value.shape != own.shape:
            raise ValueError(f"assign: expected a value of the shape {own.shape}, got {value.shape}")
        self._move_on(0, [(variable._native.assigner(), [value.astype(own.dtype)])])

    def update_statistics(self) -> None:
        """Fold the observations into the running statistics. Call it outside every transform."""
        while self._observations:
            recorder, values = self._observations[0]
            recorder.update_statistics(values)
            del self._observations[0]

    def __repr__(self) -> str:
        return f"Context(training={self._training}, key={self._key!r})"

    def _key_count(self) -> Tensor | int | None:
        if self._key is None:
            return None
        return self._earlier_keys + self._keys_made if self._keys_made else self._earlier_keys

    def _lend(self, call: Callable[[native.Context], Result]) -> Result:
        result: Result
        result, keys_made, observations = native.lend(
            self._training, self._key, self._key_count(), self._building, call
        )
        self._move_on(keys_made, observations)
        return result

    def _move_on(self, keys_made: int, observations: Sequence[Observation]) -> None:
        if not keys_made and not observations:
            return
        if self._trace is not scope.trace:
            raise ValueError(
                "a layer drew from or reported to a Context of another scope; pass the context as an "
                "argument to the function under compile or vmap, and use a cell's own in its step"
            )
        self._keys_made += keys_made
        self._observations += observations


def inherited(context: Context | None) -> Context:
    """The given context, or else that of the calling module, or else one for inference."""
    return (scope.context or Context()) if context is None else context
