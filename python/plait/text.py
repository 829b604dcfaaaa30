"""The tagger's readers, tokenizer and vocabularies for a model of one's own, and the way to ship that."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from plait import _corpus
from plait._core import Ragged, Tensor, data
from plait._core import text as native
from plait._support import require
from plait._tagger import Tagger
from plait._types import TensorLike
from plait.nn import Context, Module

__all__ = ["Batch", "Corpus", "to_tagger"]


class Batch(NamedTuple):
    """Some sentences as ids. `characters` has a sequence for each token.

    `tags` has an id for each token, and `intents` one for each sentence. Each is None where there are none at
    all, and -1 where a label is missing or unknown.
    """

    words: Ragged
    shapes: Ragged
    characters: Ragged
    tags: Tensor | None = None
    intents: Tensor | None = None


class Corpus:
    """Labelled text in any format, read and split as `plait.train` does it.

    The lists `words`, `shapes`, `characters`, `tags` and `intents` name the ids. `unknown_word` is the id of
    any other word. With `like`, it takes that corpus's tokenizer and vocabularies, as dev data must.
    """

    def __init__(
        self,
        source: _corpus.Corpus,
        *,
        like: "Corpus | None" = None,
        format: str | None = None,  # noqa: A002
        fields: _corpus.Fields | None = None,
        offsets: str | None = None,
        tag_names: Sequence[str] | None = None,
        intent_names: Sequence[str] | None = None,
    ) -> None:
        require("Corpus", "like", like, isinstance(like, Corpus | None), "a Corpus")
        self._reading = _corpus.reading_options("Corpus", format, fields, offsets, tag_names, intent_names)
        self._native: native.Corpus = native.Corpus(
            _corpus.corpus_source("Corpus", "source", source),
            self._reading,
            None if like is None else like._native,
        )
        self.words, self.shapes, self.characters, self.tags, self.intents = self._native.vocabularies()
        self.unknown_word = self._native.unknown_word()
        self._layout = self._native.layout()
        for warning in self._native.warnings():
            warnings.warn(warning, stacklevel=2)

    def __len__(self) -> int:
        return self._layout.sequences

    def batch(self, sentences: Iterable[int] | None = None) -> Batch:
        """The sentences with these numbers, or else all."""
        return Batch(*self._native.batch(list(range(len(self)) if sentences is None else sentences)))

    def minibatches(self, size: int = 1000, key: TensorLike | None = None) -> Iterator[Batch]:
        """One epoch, in batches of at most `size` tokens. With a key it is shuffled."""
        dealer = data.Minibatches(self._layout, size, 0, key)
        while (chosen := dealer.next()) is not None:
            yield self.batch(chosen)

    def encode(self, texts: Iterable[str]) -> Batch:
        """Texts without labels, each as one sequence."""
        require("encode", "texts", texts, not isinstance(texts, str), "a list of texts")
        return Batch(*self._native.encode(list(texts)))

    def tokenize(self, text: str) -> list[str]:
        """The tokens that `encode` splits a text into."""
        return self._native.tokenize(text)


def to_tagger(
    model: Callable[[Batch, Context], Any],
    corpus: Corpus,
    *,
    transitions: TensorLike | None = None,
    dev: _corpus.Corpus | None = None,
) -> Tagger:
    """Record a model that was trained on `corpus` as a Tagger, which can be saved, quantized and exported.

    `model(batch, context)` gives a Ragged of tag scores, a tensor of intent scores, or both in a tuple.
    `transitions` are those of its CRF. With `dev`, a path or a list of dicts, confidences are calibrated.
    """
    require("to_tagger", "model", model, callable(model), "a module or a function")
    require("to_tagger", "corpus", corpus, isinstance(corpus, Corpus), "a plait.text.Corpus")

    def scores(*features: Any) -> tuple[Tensor | None, Tensor | None]:
        given = model(Batch(*features), Context())
        match given:
            case Ragged():
                return given.values, None
            case Tensor():
                return None, given
            case (Ragged() as tags, Tensor() as intents):
                return tags.values, intents
        raise TypeError(
            "to_tagger: expected the model to give a Ragged of tag scores, a tensor of intent scores, or a "
            f"tuple of both, got {type(given).__name__}"
        )

    state = model.state() if isinstance(model, Module) else {}
    unseen = None if dev is None else _corpus.corpus_source("to_tagger", "dev", dev)
    return Tagger(native.to_tagger(scores, transitions, state, corpus._native, unseen, corpus._reading))
