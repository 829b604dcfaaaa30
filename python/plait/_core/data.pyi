# Written by ./run stubs.

"""Files and minibatches."""

from collections.abc import Mapping, Sequence

import plait._core
import plait._types


def read_ctf(path: plait._types.PathLike, streams: Sequence[tuple[str, str, int]]) -> list[plait._core.Ragged]:
    """A batch for each stream's name, kind and width."""

def read_word_list(path: plait._types.PathLike) -> list[str]:
    """The name on each line of a file. Its id is its place in the list."""

def to_safetensors(tensors: Mapping[str, plait._types.TensorLike]) -> bytes: ...

def write_safetensors(path: plait._types.PathLike, tensors: Mapping[str, plait._types.TensorLike], float32_as: str = 'float32') -> None:
    """
    Write a safetensors file, with float32 tensors as they are, or rounded to 'float16' or 'bfloat16'. An old file stays whole until the new one is.
    """

def read_safetensors(path: plait._types.PathLike) -> dict[str, plait._core.Tensor]: ...

def parse_safetensors(contents: bytes, file: plait._types.PathLike) -> dict[str, plait._core.Tensor]: ...

class Minibatches:
    """Deals out the numbers of sequences."""

    def __init__(self, layout: plait._core.Layout | plait._types.TensorLike, size: int, epoch_tokens: int, key: plait._types.TensorLike | None) -> None: ...

    def successor(self) -> Minibatches:
        """A dealer of its own for the next epoch."""

    def next(self) -> list[int] | None:
        """None at the end of an epoch."""
