"""The tokenizers of pretrained encoders."""

import os
from typing import NamedTuple

from plait._core import subwords as native
from plait._support import require
from plait._types import PathLike


class Piece(NamedTuple):
    """A subword, with its offsets in code points and the number of its word."""

    id: int
    text: str
    start: int
    end: int
    word: int


class Subwords:
    """The WordPiece, byte-level BPE or Unigram tokenizer in a checkpoint's folder.

    Any number of threads may use one. It can be pickled, and then needs no folder.
    """

    def __init__(self, folder: PathLike) -> None:
        require("Subwords", "folder", folder, isinstance(folder, str | bytes | os.PathLike), "a path")
        self._native = native.read(folder)

    def split(self, text: str) -> list[Piece]:
        """The pieces of a text, without `begin` and `end`."""
        return list(map(Piece._make, self._native.split(text)))

    def ids(self, text: str) -> list[int]:
        """The ids alone of the pieces that `split` gives."""
        return self._native.ids(text)

    def split_word(self, word: str) -> list[int]:
        """The ids for one word of a text that is already split, as if a space stood before it."""
        return self._native.split_word(word)

    def piece(self, id: int) -> str:  # noqa: A002
        """How the vocabulary spells an id."""
        return self._native.piece(id)

    @property
    def begin(self) -> int:
        """The id that an encoder expects before a text, that of `[CLS]` or `<s>`."""
        return self._native.special_ids()[0]

    @property
    def end(self) -> int:
        """The id that an encoder expects after a text, that of `[SEP]` or `</s>`."""
        return self._native.special_ids()[1]

    @property
    def unknown(self) -> int:
        """The id of `[UNK]` or `<unk>`."""
        return self._native.special_ids()[2]

    def __len__(self) -> int:
        return self._native.size()

    def __getstate__(self) -> bytes:
        return self._native.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self._native = native.from_bytes(state)
