# Written by ./run stubs.

"""
The compiled part of plait. The package's other modules give its public names.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from plait._core import (
    data as data,
    distributed as distributed,
    nn as nn,
    ops as ops,
    optim as optim,
    pretrained as pretrained,
    random as random,
    sampling as sampling,
    server as server,
    sparse as sparse,
    subwords as subwords,
    tagger as tagger,
    text as text,
    transforms as transforms
)
import plait._types


version: str = ...

class Tensor:
    """An immutable array of numbers, with NumPy's operators and indexing."""

    def __init__(self, values: plait._types.TensorLike, dtype: plait._types.DTypeLike | None = None) -> None:
        """The same as `asarray`."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis."""

    @property
    def ndim(self) -> int:
        """The number of axes."""

    @property
    def size(self) -> int:
        """The number of elements."""

    @property
    def dtype(self) -> plait._types.DType:
        """The type of the elements."""

    @property
    def device(self) -> str:
        """Where the values are."""

    @property
    def T(self) -> Tensor:
        """With the axes reversed."""

    @property
    def mT(self) -> Tensor:
        """With the last two axes swapped."""

    def item(self) -> Any:
        """The only element, as a Python number."""

    def to(self, device: str) -> Tensor:
        """On 'cpu' or 'cuda'. It is copied only if it is elsewhere."""

    def tolist(self) -> Any:
        """The elements, as nested lists of Python numbers."""

    def reshape(self, *axes: plait._types.ShapeLike) -> Tensor:
        """The same elements in another shape."""

    def transpose(self, *axes: plait._types.ShapeLike) -> Tensor:
        """With the axes in the given order, or reversed."""

    def __add__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __sub__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __mul__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __truediv__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __floordiv__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __mod__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __pow__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __and__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __or__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __xor__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __matmul__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __radd__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __rsub__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __rmul__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __rtruediv__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __rfloordiv__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __rmod__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __rpow__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __rand__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __ror__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __rxor__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __rmatmul__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __lt__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __le__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __gt__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __ge__(self, other: plait._types.TensorLike) -> Tensor: ...

    def __eq__(self, other: object) -> Any: ...

    def __ne__(self, other: object) -> Any: ...

    __hash__: None = ...

    def __neg__(self) -> Tensor: ...

    def __pos__(self) -> Tensor: ...

    def __abs__(self) -> Tensor: ...

    def __invert__(self) -> Tensor: ...

    def __getitem__(self, index: plait._types.Index) -> Tensor: ...

    def __setitem__(self, index: object, value: object) -> NoReturn: ...

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Tensor]: ...

    def __contains__(self, value: plait._types.TensorLike) -> bool: ...

    def __bool__(self) -> bool: ...

    def __int__(self) -> int: ...

    def __float__(self) -> float: ...

    def __index__(self) -> int: ...

    def __repr__(self) -> str: ...

    def __reduce__(self) -> Any: ...

    def __copy__(self) -> Tensor: ...

    @property
    def _identity(self) -> int:
        """Equal for handles on one tensor."""

    def __dlpack__(self, stream: object = None, max_version: object = None, dl_device: object = None, copy: bool | None = None) -> Any: ...

    def __dlpack_device__(self) -> tuple[int, int]: ...

    def __array__(self, dtype: object = None, copy: bool | None = None) -> Any: ...

    def __array_function__(self, function: object, types: object, arguments: object, keywords: object) -> Any: ...

    __array_priority__: int = ...

    def astype(self, dtype: plait._types.DTypeLike) -> Tensor:
        """A copy in another type."""

    def clip(self, min: plait._types.TensorLike | None = None, max: plait._types.TensorLike | None = None) -> Tensor:
        """Limits the values from below, above or both."""

    def sum(self, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> Tensor:
        """The sum. Bools and integers add up as int64."""

    def mean(self, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> Tensor:
        """The mean."""

    def any(self, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> Tensor:
        """Whether some element is not 0."""

    def all(self, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> Tensor:
        """Whether no element is 0."""

    def max(self, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> Tensor:
        """The largest. NaN wins, and ties share the gradient."""

    def min(self, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> Tensor:
        """The smallest. NaN wins, and ties share the gradient."""

    def argmax(self, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> Tensor:
        """The position of the first largest, in C order over the axes. NaN wins."""

    def argmin(self, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> Tensor:
        """
        The position of the first smallest, in C order over the axes. NaN wins.
        """

    def var(self, axis: plait._types.ShapeLike | None = None, keepdims: bool = False, ddof: int = 0) -> Tensor:
        """The variance, with `ddof` taken off the divisor."""

    def std(self, axis: plait._types.ShapeLike | None = None, keepdims: bool = False, ddof: int = 0) -> Tensor:
        """The square root of `var`. Where it is 0, so is its gradient."""

    def cumsum(self, axis: int | None = None, reverse: bool = False) -> Tensor:
        """Running sums, from the end if `reverse`."""

    def ravel(self) -> Tensor:
        """All elements along one axis."""

    def flatten(self) -> Tensor:
        """A copy of all elements along one axis."""

    def squeeze(self, axis: plait._types.ShapeLike | None = None) -> Tensor:
        """Removes axes of extent 1."""

    def swapaxes(self, axis1: int, axis2: int) -> Tensor:
        """Swaps two axes."""

    def copy(self) -> Tensor:
        """A copy in C order."""

    def repeat(self, repeats: plait._types.TensorLike, axis: int | None = None) -> Tensor:
        """
        Each position along an axis so many times in a row: one count for all, or a list.
        """

    def take(self, indices: plait._types.TensorLike, axis: int | None = None) -> Tensor:
        """Replaces an axis by the shape of `indices`."""

    def argsort(self, axis: int = -1, descending: bool = False) -> Tensor:
        """The positions that `sort` reads."""

class Layout:
    """Where each sequence of a batch lies among its rows."""

    def __init__(self, lengths: Layout | plait._types.TensorLike) -> None:
        """From the length of each sequence, which may be 0."""

    @staticmethod
    def from_offsets(offsets: plait._types.TensorLike) -> Layout:
        """From int64 offsets, which start at 0 and never fall."""

    @staticmethod
    def uniform(sequences: int, length: int) -> Layout:
        """Sequences of one length."""

    @property
    def sequences(self) -> int:
        """The number of sequences."""

    @property
    def rows(self) -> int:
        """The number of tokens."""

    @property
    def longest(self) -> int:
        """The greatest length."""

    @property
    def offsets(self) -> Tensor:
        """A copy of each sequence's first row, and then the number of rows."""

    def tolist(self) -> list[int]:
        """
        The lengths. Under `compile`, asking for them records anew for other lengths.
        """

    def __eq__(self, other: object) -> bool: ...

    __hash__: None = ...

    def __repr__(self) -> str: ...

    def __reduce__(self) -> Any: ...

    @property
    def _identity(self) -> int:
        """Equal for copies of one layout."""

class Ragged:
    """
    A batch of sequences with no padding. `+`, `-`, `*` and `/` work on its values.
    """

    def __init__(self, values: plait._types.TensorLike, layout: Layout | plait._types.TensorLike) -> None:
        """From a row for each token, and a Layout or the lengths."""

    @property
    def values(self) -> Tensor:
        """A row for each token of each sequence."""

    @property
    def layout(self) -> Layout:
        """Which rows belong to which sequence."""

    def with_values(self, values: plait._types.TensorLike) -> Ragged:
        """The same sequences with other rows."""

    def take(self, sequences: Sequence[int]) -> Ragged:
        """The batch of the sequences at these indices."""

    def tolist(self) -> list[Any]:
        """A list for each sequence."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> Tensor:
        """The rows of one sequence."""

    def __iter__(self) -> Iterator[Tensor]: ...

    def __add__(self, other: Ragged | plait._types.TensorLike) -> Ragged: ...

    def __sub__(self, other: Ragged | plait._types.TensorLike) -> Ragged: ...

    def __mul__(self, other: Ragged | plait._types.TensorLike) -> Ragged: ...

    def __truediv__(self, other: Ragged | plait._types.TensorLike) -> Ragged: ...

    def __radd__(self, other: Ragged | plait._types.TensorLike) -> Ragged: ...

    def __rsub__(self, other: Ragged | plait._types.TensorLike) -> Ragged: ...

    def __rmul__(self, other: Ragged | plait._types.TensorLike) -> Ragged: ...

    def __rtruediv__(self, other: Ragged | plait._types.TensorLike) -> Ragged: ...

    __array_priority__: int = ...

    def __repr__(self) -> str: ...

    def __reduce__(self) -> Any: ...
