"""Pretrained encoders."""

from collections.abc import Iterable
from typing import Any

from plait._core import Ragged, Tensor
from plait._core import pretrained as native
from plait._subwords import Subwords
from plait._support import require
from plait._types import PathLike
from plait.nn._context import Context
from plait.nn._layers import Held, SequenceLayer, lend

SETTINGS = (
    *("vocabulary_size", "width", "layers", "heads", "inner_width", "positions"),
    *("activation", "epsilon", "dropout", "attention_dropout"),
)


def _as_list(function: str, texts: Iterable[str]) -> list[str]:
    is_list = isinstance(texts, Iterable) and not isinstance(texts, str | bytes)
    require(function, "texts", texts, is_list, "a list of texts")
    return list(texts)


class Encoder(SequenceLayer):
    """A pretrained BERT, DistilBERT, RoBERTa or XLM-R, from a folder or by its name on the Hugging Face hub.

    It is a layer that needs no building, from the ids of pieces to a row for each piece. Its `width`,
    `layers`, `positions`, `dropout` and other settings are attributes.
    """

    def __init__(self, name: PathLike) -> None:
        settings, state, subwords, self._pooling = native.read(name)
        self._subwords = Subwords.__new__(Subwords)
        self._subwords._native = subwords
        self._kind = "Encoder"
        unfrozen: list[Held] = [(value, False) for value in state.values()]
        self._make_around(unfrozen, dict(zip(SETTINGS, settings, strict=True)))

    def _native_settings(self) -> dict[str, Any]:
        return {"options": tuple(self._settings.values())}

    @property
    def subwords(self) -> Subwords:
        """The model's tokenizer."""
        return self._subwords

    def ids(self, texts: Iterable[str]) -> Ragged:
        """What the layer takes: the pieces of each text, between the two special ones."""
        return native.ids(self._subwords._native, self._native, self._pooling, _as_list("ids", texts))

    def embed(self, texts: str | Iterable[str]) -> Tensor:
        """A row for each text, as sentence-transformers gives it, or a vector for a single text.

        A text that is longer than the model's window is pooled over several windows, and never cut off.
        """
        if isinstance(texts, str):
            return self.embed([texts])[0]
        return native.embed(self._subwords._native, self._layer(), self._pooling, _as_list("embed", texts))

    def embed_pieces(self, ids: Ragged, context: Context | None = None) -> Ragged:
        """The first half of a call: the rows that the lowest layer takes."""
        rows: Ragged = lend(
            "embed_pieces", context, lambda lent: native.embed_pieces(self._layer(), ids, lent)
        )
        return rows

    def run_layers(self, x: Ragged, first: int, last: int, context: Context | None = None) -> Ragged:
        """The layers from `first` up to `last`, so that frozen lower ones can be computed once."""
        rows: Ragged = lend(
            "run_layers", context, lambda lent: native.run_layers(self._layer(), x, first, last, lent)
        )
        return rows
