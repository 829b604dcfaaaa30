"""The element types, the records that operations take, and the aliases that annotations use."""

import enum
import os
from collections.abc import Sequence
from types import EllipsisType
from typing import Any, Literal, NamedTuple, Protocol, SupportsIndex, TypeAlias, TypeVar

from plait._core import Ragged, Tensor


class DType(str, enum.Enum):
    """The type of a tensor's elements. Each is also its own name, so NumPy takes it as a dtype."""

    bool = "bool"
    int32 = "int32"
    int64 = "int64"
    float32 = "float32"
    float64 = "float64"

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"plait.{self.name}"


def find_dtype(value: object) -> DType | None:
    """Take a name, one of Python's number types, or a type of NumPy or PyTorch."""
    name = value.__name__ if isinstance(value, type) else getattr(value, "name", None) or str(value)
    name = str(name).removeprefix("torch.")
    return DType.__members__.get({"int": "int64", "float": "float64", "bool_": "bool"}.get(name, name))


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> object: ...


class SupportsArray(Protocol):
    def __array__(self) -> object: ...


TensorLike: TypeAlias = Tensor | float | Sequence[Any] | SupportsDLPack | SupportsArray
DTypeLike: TypeAlias = DType | str | type | Any
ShapeLike: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
PathLike: TypeAlias = str | os.PathLike[str]
Activation: TypeAlias = Literal["relu", "tanh", "sigmoid", "gelu"] | None
Reduction: TypeAlias = Literal["none", "sum", "mean"]
Role: TypeAlias = Literal["table", "weight", "bias", "norm", "other"]
AxisIndex: TypeAlias = TensorLike | slice | EllipsisType | None
Index: TypeAlias = AxisIndex | tuple[AxisIndex, ...]
Rows = TypeVar("Rows", Tensor, Ragged)


class SparseTargets(NamedTuple):
    """Cross-entropy targets as a sequence of class ids for each position, and a value for each id."""

    classes: Ragged
    values: TensorLike


class Samples(NamedTuple):
    """What a sampler gives: the candidates, and how often each true class and each candidate is expected."""

    candidates: Tensor
    true_counts: Tensor
    candidate_counts: Tensor


class LstmPass(NamedTuple):
    """The weights of one direction of `lstm`. The gates are stacked in the order i, g, f, o."""

    input_weight: TensorLike
    recurrent_weight: TensorLike
    bias: TensorLike
    backwards: bool = False
    initial_state: float = 0.0
    peepholes: TensorLike | None = None
    projection: TensorLike | None = None


class CrfSpan(NamedTuple):
    """Tags from the position `start` of a sequence on, and those that the next token must not have."""

    sequence: int
    start: int
    tags: Sequence[int]
    not_followed_by: Sequence[int] = ()
