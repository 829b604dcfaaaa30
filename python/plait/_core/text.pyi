# Written by ./run stubs.

"""The tagger's parts, for a model of one's own."""

from collections.abc import Callable, Mapping, Sequence

import plait._core
import plait._core.tagger
import plait._types


class Corpus:
    """Labelled text as ids."""

    def __init__(self, source: plait._types.PathLike | list[str], reading: dict[str, object], like: Corpus | None) -> None: ...

    def vocabularies(self) -> tuple[list[str], list[str], list[str], list[str], list[str]]:
        """Those of the words, shapes, characters, tags and intents."""

    def unknown_word(self) -> int: ...

    def warnings(self) -> list[str]: ...

    def layout(self) -> plait._core.Layout: ...

    def batch(self, sentences: Sequence[int]) -> tuple[plait._core.Ragged, plait._core.Ragged, plait._core.Ragged, plait._core.Tensor, plait._core.Tensor]: ...

    def encode(self, texts: Sequence[str]) -> tuple[plait._core.Ragged, plait._core.Ragged, plait._core.Ragged, plait._core.Tensor, plait._core.Tensor]: ...

    def tokenize(self, text: str) -> list[str]: ...

def to_tagger(model: Callable[..., object], transitions: plait._types.TensorLike | None, state: Mapping[str, plait._types.TensorLike], corpus: Corpus, dev: plait._types.PathLike | list[str] | None, reading: dict[str, object]) -> plait._core.tagger.Tagger:
    """Record a model."""
