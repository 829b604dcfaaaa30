# Written by ./run stubs.

"""Variables and the built-in layers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import plait._core
import plait._core.sampling
import plait._core.sparse
import plait._types


class Recorder:
    """Folds observed values into running statistics."""

    def update_statistics(self, values: Sequence[plait._types.TensorLike]) -> None: ...

class Variable:
    """A tensor that a layer owns."""

    def __init__(self, learned: bool, role: plait._types.Role = 'other') -> None: ...

    @property
    def role(self) -> plait._types.Role: ...

    @property
    def frozen(self) -> bool: ...

    def set_frozen(self, frozen: bool) -> None:
        """It leaves a running statistic as it is."""

    @property
    def learned(self) -> bool: ...

    @property
    def identity(self) -> int:
        """Equal for handles on one variable."""

    @property
    def value(self) -> plait._core.Tensor | None:
        """What layers read now; None until it is built."""

    def initialize(self, value: plait._types.TensorLike) -> None:
        """Makes `value` its own tensor, unless it has one."""

    def move_to(self, device: str) -> None: ...

    def assigner(self) -> Recorder:
        """What overwrites the value with an observed one."""

def select(caller: str, variables: Sequence[tuple[str, plait._types.Role]], names: object, roles: object) -> list[str]:
    """The names of the variables that a selection takes."""

def substitute(variables: Sequence[Variable], values: Sequence[plait._types.TensorLike], function: Callable[..., object]) -> Any:
    """Calls `function` while layers read other values."""

def load_state(own: Mapping[str, plait._types.TensorLike], state: Mapping[str, plait._types.TensorLike]) -> None:
    """Overwrites a model's tensors."""

def glorot_uniform(key: plait._types.TensorLike, shape: plait._types.ShapeLike, dtype: plait._types.DTypeLike) -> plait._core.Tensor: ...

class Context:
    """What one call of a built-in layer gets."""

    def next_key(self) -> plait._core.Tensor: ...

    def read(self, variable: Variable, shape: plait._types.ShapeLike, initializer: Callable[..., object]) -> plait._core.Tensor: ...

def lend(training: bool, key: plait._types.TensorLike | None, earlier: plait._types.TensorLike | None, building: plait._types.DTypeLike | None, function: Callable[..., object]) -> Any:
    """
    Calls `function` with a context. Gives its result, the number of keys made, and the observations.
    """

class Layer:
    """A built-in layer."""

    def call(self, x: plait._types.Rows, context: Context) -> plait._types.Rows: ...

    def call_sparse(self, x: plait._core.sparse.Matrix | plait._types.TensorLike, context: Context) -> plait._core.Tensor:
        """For an Embedding or a Dense."""

    def attend(self, x: plait._core.Ragged, memory: plait._core.Ragged, context: Context) -> plait._core.Ragged:
        """For a CrossAttention."""

    def normalize_sum(self, x: plait._types.Rows, residual: plait._types.Rows, context: Context) -> plait._types.Rows:
        """For a LayerNorm."""

    def loss(self, hidden: plait._types.TensorLike, true_classes: plait._types.TensorLike, context: Context) -> plait._core.Tensor:
        """For a sampled output."""

    def top_k(self, hidden: plait._types.TensorLike, k: int, context: Context) -> tuple[plait._core.Tensor, plait._core.Tensor]:
        """For a sampled output."""

    def variables(self) -> list[tuple[str, Variable]]: ...

    def transitions(self, context: Context) -> plait._core.Tensor:
        """For a CRF."""

def Embedding(vocabulary_size: int, width: int, initializer: Callable[..., object]) -> Layer: ...

def Dense(width: int, activation: plait._types.Activation, bias: bool) -> Layer: ...

def LayerNorm(epsilon: float) -> Layer: ...

def BatchNorm(time_constant: float, epsilon: float, corpus: bool) -> Layer: ...

def Dropout(rate: float) -> Layer: ...

def Stabilizer() -> Layer: ...

def Lookahead() -> Layer: ...

def Positions(learned: int) -> Layer: ...

def Spelling(characters: int, width: int, character_width: int, window: int) -> Layer: ...

def First() -> Layer: ...

def Last() -> Layer: ...

def MaxPool() -> Layer: ...

def MeanPool() -> Layer: ...

def Conv1d(width: int, size: int, activation: plait._types.Activation, causal: bool) -> Layer: ...

def SelfAttention(width: int, heads: int, causal: bool, dropout: float) -> Layer: ...

def CrossAttention(width: int, heads: int, dropout: float) -> Layer: ...

def LSTM(width: int, initial_state: float, backwards: bool, peepholes: bool, self_stabilize: bool, cell_width: int) -> Layer: ...

def Bidirectional(forward: Layer, backward: Layer) -> Layer: ...

def GRU(width: int, initial_state: float, backwards: bool) -> Layer: ...

def Recurrence(state_widths: Sequence[int], variables: Sequence[Variable], prepare: Callable[..., object], step: Callable[..., object], initial_state: float, backwards: bool, compiled: bool) -> Layer: ...

def SampledSoftmax(sampler: plait._core.sampling.Sampler) -> Layer: ...

def NCE(sampler: plait._core.sampling.Sampler) -> Layer: ...

def CRF(tags: int, allowed: plait._types.TensorLike | None) -> Layer: ...

def Encoder(options: tuple[int, int, int, int, int, int, plait._types.Activation, float, float, float]) -> Layer: ...
