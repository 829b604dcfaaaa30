# Written by ./run stubs.

"""The tokenizers of pretrained encoders."""

import plait._types


class Subwords:
    """The tokenizer of a pretrained encoder."""

    def split(self, text: str) -> list[tuple[int, str, int, int, int]]:
        """The id, the spelling, the offsets and the word of each piece."""

    def ids(self, text: str) -> list[int]:
        """The id of each piece."""

    def split_word(self, word: str) -> list[int]:
        """The ids of one word."""

    def piece(self, id: int) -> str:
        """Its spelling."""

    def special_ids(self) -> tuple[int, int, int]:
        """Of the beginning, the end and an unknown piece."""

    def size(self) -> int:
        """The number of ids."""

    def to_bytes(self) -> bytes:
        """The stored form."""

def read(folder: plait._types.PathLike) -> Subwords:
    """Read a checkpoint's tokenizer."""

def from_bytes(contents: bytes) -> Subwords:
    """Open the stored form."""
