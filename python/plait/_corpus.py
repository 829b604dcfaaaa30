"""A corpus and the options for reading it, in the form that the compiled part takes."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from plait._support import require
from plait._types import PathLike

Corpus: TypeAlias = PathLike | Iterable[Mapping[str, Any]]
Fields: TypeAlias = Mapping[str, str | int]


def _as_json(value: Any) -> object:
    """NumPy's arrays and numbers, and mappings that are no dicts."""
    if hasattr(value, "tolist"):
        return value.tolist()
    require("a sentence", "each value", value, isinstance(value, Mapping), "text, a number, a list or a dict")
    return dict(value)


def corpus_source(function: str, name: str, corpus: Corpus) -> PathLike | list[str]:
    if isinstance(corpus, str | os.PathLike):
        return corpus
    is_list = isinstance(corpus, Iterable) and not isinstance(corpus, Mapping | bytes)
    require(function, name, corpus, is_list, "a path or a list of dicts")
    return [json.dumps(sentence, default=_as_json) for sentence in corpus]


def reading_options(
    function: str,
    format: str | None,  # noqa: A002
    fields: Fields | None,
    offsets: str | None,
    tag_names: Sequence[str] | None,
    intent_names: Sequence[str] | None,
) -> dict[str, object]:
    require(function, "fields", fields, isinstance(fields, Mapping | None), "a dict such as {'text': 2}")
    return {
        "format": format,
        "fields": [(role, str(name)) for role, name in (fields or {}).items()],
        "offsets": offsets,
        "tag_names": tag_names,
        "intent_names": intent_names,
    }
