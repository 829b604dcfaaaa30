"""The layers that are written in C++."""

import copy
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, overload

from plait._core import Ragged, Tensor, ops
from plait._core import nn as native
from plait._core.sparse import Matrix
from plait._printing import brief
from plait._scope import require_visible
from plait._support import refuse_attribute, require, weak_call
from plait._types import Activation, DType, Rows, TensorLike
from plait.nn._context import Context, inherited
from plait.nn._defaults import or_defaults
from plait.nn._module import Module
from plait.nn._variable import Initializer, glorot_uniform

# A variable's value, and whether it is frozen.
Held: TypeAlias = tuple[Tensor | None, bool]


def lend(name: str, context: Context | None, call: Callable[[native.Context], Any]) -> Any:
    context = inherited(context)
    require(name, "context", context, isinstance(context, Context), "a Context")
    return context._lend(call)


def call_on_batch(name: str, layer: native.Layer, x: Ragged, context: Context | None) -> Any:
    require(name, "x", x, isinstance(x, Ragged), "a Ragged, as plait.ragged makes")
    return lend(name, context, lambda lent: layer.call(x, lent))


# The settings on which no variable depends, so that a layer can take another value at any time.
ADJUSTABLE = frozenset(
    ("activation", "attention_dropout", "causal", "corpus", "dropout", "epsilon", "rate", "time_constant")
)


class BuiltIn(Module):
    """Wraps the C++ layer that has the name of the class. Its settings are attributes."""

    def _make(self, kind: str, /, **settings: Any) -> None:
        self._kind, self._settings = kind, settings
        self._native: native.Layer = getattr(native, kind)(**self._native_settings())
        self._variables = self._native.variables()

    def _held(self) -> list[Held]:
        return [(variable.value, variable.frozen) for _, variable in self._variables]

    def _make_around(self, held: list[Held], settings: dict[str, Any]) -> None:
        """Make the layer anew, with these very tensors, which an optimizer may hold."""
        self._make(self._kind, **settings)
        for (_, variable), (value, frozen) in zip(self._variables, held, strict=True):
            if frozen:
                variable.set_frozen(True)
            if value is not None:
                variable.initialize(value)

    def __getattr__(self, name: str) -> Any:
        if name in (settings := vars(self).get("_settings", ())):
            return settings[name]
        raise AttributeError(f"{type(self).__name__} has no attribute {name}")

    def __setattr__(self, name: str, value: object) -> None:
        settings = vars(self).get("_settings", {})
        if name not in settings:
            refuse_attribute(self, name)
            super().__setattr__(name, value)
        elif name in ADJUSTABLE:
            before = dict(vars(self))
            try:
                self._make_around(self._held(), settings | {name: value})
            except BaseException:
                vars(self).update(before)
                raise
            vars(self).pop(name, None)
        elif not (isinstance(value, int | float) and value == settings[name]):
            raise AttributeError(f"{self._kind}: {name} is fixed; make a new {self._kind} to change it")

    def _native_settings(self) -> dict[str, Any]:
        return self._settings

    def _layer(self) -> native.Layer:
        require_visible(variable for _, variable in self._variables)
        return self._native

    def _parts(self) -> Iterable[tuple[object, object]]:
        return [*self._variables, *(item for item in vars(self).items() if item[0] not in INTERNALS)]

    def _recorded_attributes(self) -> Iterable[tuple[object, object]]:
        return [*self._parts(), *(item for item in self._settings.items() if item[0] in ADJUSTABLE)]

    def _outline(self, seen: set[int]) -> str:
        shown = (
            f"{name}={value._outline(set()) if isinstance(value, Module) else brief(value)}"
            for name, value in self._settings.items()
            if name != "initializer"
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_native": None, "_variables": self._held()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._make_around(state["_variables"], self._settings)

    def __copy__(self) -> "BuiltIn":
        # Two layers cannot share the memory of their variables.
        return copy.deepcopy(self)


INTERNALS = frozenset(("_kind", "_settings", "_native", "_variables"))


class SequenceLayer(BuiltIn):
    def __call__(self, x: Ragged, context: Context | None = None) -> Ragged:
        result: Ragged = call_on_batch(self._kind, self._layer(), x, context)
        return result


class RowLayer(BuiltIn):
    def __call__(self, x: Rows, context: Context | None = None) -> Rows:
        result: Rows = lend(self._kind, context, lambda lent: self._layer().call(x, lent))
        return result


class TableLayer(BuiltIn):
    """Also takes a sparse matrix, with a row of weighted features for each token."""

    @overload
    def __call__(self, x: Matrix, context: Context | None = None) -> Tensor: ...
    @overload
    def __call__(self, x: Rows, context: Context | None = None) -> Rows: ...
    def __call__(self, x: Any, context: Context | None = None) -> Any:
        if isinstance(x, Matrix):
            return lend(self._kind, context, lambda lent: self._layer().call_sparse(x, lent))
        if self._kind == "Embedding":
            return call_on_batch(self._kind, self._layer(), x, context)
        return lend(self._kind, context, lambda lent: self._layer().call(x, lent))


class Embedding(TableLayer):
    """Looks up a row for each id. The id -1 stands for an unknown word, and gives zeros.

    For each row of a sparse matrix, it gives the weighted sum of the rows that the entries name.
    """

    @classmethod
    def from_array(cls, table: TensorLike) -> "Embedding":
        """Starts from a copy of a floating matrix, in its type and on its device, and needs no building."""
        own = ops.asarray(table, copy=True)
        require("Embedding", "the table", own, own.dtype in (DType.float32, DType.float64), "floating")
        if own.ndim != 2 or own.size == 0:
            raise ValueError(f"Embedding: expected a table with rows and columns, got the shape {own.shape}")
        layer = cls(own.shape[0], own.shape[1])
        layer._make_around([(own, False)], layer._settings)
        return layer

    def __init__(self, vocabulary_size: int, width: int, initializer: Initializer | None = None) -> None:
        initializer = glorot_uniform() if initializer is None else initializer
        require("Embedding", "initializer", initializer, callable(initializer), "a function")
        self._make("Embedding", vocabulary_size=vocabulary_size, width=width, initializer=initializer)

    def _initialize(self, *arguments: Any) -> Any:
        return self._settings["initializer"](*arguments)

    def _native_settings(self) -> dict[str, Any]:
        return self._settings | {"initializer": weak_call(self, "_initialize")}


class Dense(TableLayer):
    """activation(x @ weight + bias), for a batch, a sparse matrix, or along the last axis of a tensor."""

    def __init__(self, width: int, activation: Activation = None, *, bias: bool = True) -> None:
        self._make("Dense", width=width, activation=activation, bias=bias)


class LayerNorm(RowLayer):
    """Normalizes each row of a batch or a tensor, with a learned scale and bias. It infers the width."""

    def __init__(self, *, epsilon: float = 1e-5) -> None:
        self._make("LayerNorm", epsilon=epsilon)

    def __call__(self, x: Rows, context: Context | None = None, *, residual: Rows | None = None) -> Rows:
        """With a `residual`, it normalizes x + residual in one pass."""
        if residual is None:
            return super().__call__(x, context)
        result: Rows = lend(self._kind, context, lambda lent: self._layer().normalize_sum(x, residual, lent))
        return result


class Dropout(RowLayer):
    """In training, zeroes a share `rate` of the values of a batch or a tensor, and scales up the others."""

    def __init__(self, rate: float) -> None:
        self._make("Dropout", rate=rate)


class BatchNorm(SequenceLayer):
    """Normalizes over all tokens of the minibatch in training, and by running statistics in inference.

    A minibatch of n tokens has the weight 1 - exp(-n / time_constant) in the running statistics. With
    `corpus`, every token seen has the same weight.
    """

    def __init__(self, *, time_constant: float = 5000, epsilon: float = 1e-5, corpus: bool = False) -> None:
        self._make("BatchNorm", time_constant=time_constant, epsilon=epsilon, corpus=corpus)


class Stabilizer(SequenceLayer):
    """Multiplies by one learned, positive number, which starts at 1."""

    def __init__(self) -> None:
        self._make("Stabilizer")


class Lookahead(SequenceLayer):
    """Each token's row, then the next token's. Zeros follow the last token of a sequence."""

    def __init__(self) -> None:
        self._make("Lookahead")


class Positions(SequenceLayer):
    """Adds a code of each token's position to its row: sines and cosines, or so many `learned` rows."""

    def __init__(self, learned: int = 0) -> None:
        self._make("Positions", learned=learned)


class Spelling(SequenceLayer):
    """From a sequence of character ids for each word, to one row for each: the default tagger's spelling."""

    def __init__(self, characters: int, width: int, character_width: int = 16, window: int = 3) -> None:
        self._make(
            "Spelling", characters=characters, width=width, character_width=character_width, window=window
        )


class First(SequenceLayer):
    """Keeps the first row of each sequence."""

    def __init__(self) -> None:
        self._make("First")


class Last(SequenceLayer):
    """Keeps the last row of each sequence."""

    def __init__(self) -> None:
        self._make("Last")


class MaxPool(SequenceLayer):
    """Turns each sequence into one row, of its largest values."""

    def __init__(self) -> None:
        self._make("MaxPool")


class MeanPool(SequenceLayer):
    """Turns each sequence into one row, its mean."""

    def __init__(self) -> None:
        self._make("MeanPool")


class Conv1d(SequenceLayer):
    """A dense layer over a window of `size` tokens, centred on each token or, if `causal`, ending at it."""

    def __init__(self, width: int, size: int, activation: Activation = None, causal: bool = False) -> None:
        self._make("Conv1d", width=width, size=size, activation=activation, causal=causal)


class SelfAttention(SequenceLayer):
    """Multi-head self-attention within each sequence, with its input and output projections.

    In training, `dropout` acts on the attention's weights.
    """

    def __init__(self, width: int, heads: int, causal: bool = False, *, dropout: float = 0.0) -> None:
        self._make("SelfAttention", width=width, heads=heads, causal=causal, dropout=dropout)


class CrossAttention(BuiltIn):
    """Multi-head attention from each sequence to the same sequence of another batch, with its projections."""

    def __init__(self, width: int, heads: int, *, dropout: float = 0.0) -> None:
        self._make("CrossAttention", width=width, heads=heads, dropout=dropout)

    def __call__(self, x: Ragged, memory: Ragged, context: Context | None = None) -> Ragged:
        """`memory` has lengths and a width of its own. Where it is empty, the result is the output's bias."""
        for name, batch in ("x", x), ("memory", memory):
            require(self._kind, name, batch, isinstance(batch, Ragged), "a Ragged, as plait.ragged makes")
        result: Ragged = lend(self._kind, context, lambda lent: self._layer().attend(x, memory, lent))
        return result


class LSTM(SequenceLayer):
    """A fused long short-term memory. `initial_state` fills both h and c.

    `peepholes` lets the gates see the cell. `self_stabilize` puts a Stabilizer before the recurrent weight,
    the peepholes and the projection. A cell of another `cell_width` than 0 has its output projected to
    `width`.
    """

    def __init__(
        self,
        width: int,
        *,
        initial_state: float | None = None,
        backwards: bool = False,
        peepholes: bool | None = None,
        self_stabilize: bool | None = None,
        cell_width: int = 0,
    ) -> None:
        options = or_defaults(initial_state=initial_state, peepholes=peepholes, self_stabilize=self_stabilize)
        self._make("LSTM", width=width, backwards=backwards, cell_width=cell_width, **options)


class Bidirectional(SequenceLayer):
    """A forward and a backward LSTM, side by side. Giving one twice ties their weights."""

    def __init__(self, forward: LSTM, backward: LSTM) -> None:
        for name, layer in ("forward", forward), ("backward", backward):
            require("Bidirectional", name, layer, isinstance(layer, LSTM), "an LSTM")
        self._make("Bidirectional", forward=forward, backward=backward)

    def _make(self, kind: str, /, **settings: Any) -> None:
        super()._make(kind, **settings)
        # Only the handles that an LSTM took at its start can tell a frozen parameter from a statistic.
        handles = {each.identity: each for lstm in settings.values() for _, each in lstm._variables}
        self._variables = [(name, handles[each.identity]) for name, each in self._variables]

    def _native_settings(self) -> dict[str, Any]:
        return {name: layer._native for name, layer in self._settings.items()}


class GRU(SequenceLayer):
    """A gated recurrent unit, in the form that PyTorch and cuDNN have."""

    def __init__(self, width: int, *, initial_state: float | None = None, backwards: bool = False) -> None:
        self._make("GRU", width=width, backwards=backwards, **or_defaults(initial_state=initial_state))


class CRF(SequenceLayer):
    """A conditional random field. As a layer, it maps rows of tag scores to the tags of the best path.

    `allowed` is bool and (tags + 1, tags + 1), with the start as the last row and the end as the last column.
    """

    def __init__(self, tags: int, allowed: TensorLike | None = None) -> None:
        self._make("CRF", tags=tags, allowed=None if allowed is None else ops.asarray(allowed, copy=True))

    def loss(self, scores: Ragged, tags: TensorLike, context: Context | None = None) -> Tensor:
        """For each sequence, minus the log probability of its tags, of which each token has one."""
        return ops.crf_loss(scores, self.transitions(context), tags)

    def transitions(self, context: Context | None = None) -> Tensor:
        """With -inf for the moves that are not allowed, as `plait.crf_decode` and its kin take them."""
        result: Tensor = lend("CRF", context, self._layer().transitions)
        return result
