"""The operations whose arguments or results vary in number."""

from typing import Any

from plait._core import Tensor, ops
from plait._types import TensorLike


def einsum(subscripts: str, *operands: TensorLike) -> Tensor:
    """Sums of products in NumPy's notation, as in "bqd,bkd->bqk", by `matmul` and in a cheap order."""
    return ops._einsum(subscripts, operands)


def unique(
    x: TensorLike, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    """The distinct elements in rising order, of which all NaNs are one. Not under `compile` or `vmap`.

    With any flag it gives a tuple, which goes on with where each first stands, the place of each element
    among them, and how often each occurs.
    """
    values, *others = ops._unique(x)
    flags = return_index, return_inverse, return_counts
    wanted = [other for other, flag in zip(others, flags, strict=True) if flag]
    return (values, *wanted) if wanted else values
