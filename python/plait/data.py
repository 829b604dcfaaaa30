"""Minibatches that are counted in tokens."""

from collections.abc import Iterator
from typing import Any

from plait._core import Ragged, Tensor, ops
from plait._core import data as native
from plait._core.sparse import Matrix, select_rows
from plait._support import require
from plait._types import TensorLike

__all__ = ["Minibatches"]


class Minibatches:
    """Deals out a corpus. Each loop over it is a whole new epoch, and yields a batch for each field.

    The first field is a Ragged, whose tokens count. Each other is a Ragged with as many sequences, such as
    tags, or an array or a sparse matrix with a row for each sequence, such as intents. Whole sequences are
    added until the next would pass `size`. An epoch is one pass, or `epoch_tokens` tokens. With a key each
    pass is shuffled anew.
    """

    __slots__ = ("_aligned", "_dealer", "_fields")

    def __init__(
        self,
        *fields: Ragged | Matrix | TensorLike,
        size: int = 1000,
        epoch_tokens: int = 0,
        key: TensorLike | None = None,
    ) -> None:
        first: Any = fields[0] if fields else None
        require("Minibatches", "the first field", first, isinstance(first, Ragged), "a Ragged")
        self._fields = [each if isinstance(each, Ragged | Matrix) else ops.asarray(each) for each in fields]
        shapes = [(len(each),) if isinstance(each, Ragged) else each.shape for each in self._fields]
        for number, shape in enumerate(shapes):
            if shape[:1] != shapes[0]:
                raise ValueError(
                    f"Minibatches: expected a sequence or a row in each field for each of the {len(first)} "
                    f"sequences of the first, but field {number + 1} has {shape[0] if shape else 'no axes'}"
                )
        self._aligned = [isinstance(each, Ragged) and each.layout == first.layout for each in fields]
        self._dealer = native.Minibatches(first.layout, size, epoch_tokens, key)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        # With a dealer of its own, a loop is not disturbed by one that stopped early or runs beside it.
        dealer = self._dealer = self._dealer.successor()
        while (chosen := dealer.next()) is not None:
            batches = [_part(field, chosen) for field in self._fields]
            # With one layout object, `compile` knows that the lengths agree without reading them.
            yield tuple(
                batches[0].with_values(batch.values) if aligned else batch
                for batch, aligned in zip(batches, self._aligned, strict=True)
            )


def _part(field: Ragged | Matrix | Tensor, chosen: list[int]) -> Any:
    if isinstance(field, Ragged):
        return field.take(chosen)
    return field.take(chosen, 0) if isinstance(field, Tensor) else select_rows(field, chosen)
