"""Trains and runs slot taggers and intent classifiers."""

import copy
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias, overload

from plait._core import ops
from plait._core import tagger as native
from plait._corpus import Corpus, Fields, corpus_source, reading_options
from plait._support import require
from plait._types import PathLike

Report: TypeAlias = dict[str, Any]


def _corpus_or_shards(function: str, train: Any) -> tuple[PathLike | list[str], list[PathLike] | None]:
    if isinstance(train, Iterable) and not isinstance(train, str | bytes | Mapping):
        train = list(train)
        if train and all(isinstance(item, str | os.PathLike) for item in train):
            return [], train
    return corpus_source(function, "train", train), None


def _checkpoint_name(function: str, argument: str, name: PathLike) -> str:
    """A Path is always a folder, and never a name on the hub."""
    require(function, argument, name, isinstance(name, str | os.PathLike), "a name on the hub, or a folder")
    return name if isinstance(name, str) else str(Path(name).absolute())


def _learning(
    function: str, train: Any, encoder: PathLike | None, values: Mapping[Any, Any] | None
) -> dict[str, object]:
    require(
        function, "values", values, isinstance(values, Mapping | None), "a dict of labels and their values"
    )
    lists = [
        (
            [labels] if isinstance(labels, str) else labels,
            known if isinstance(known, str | os.PathLike) else list(known),
            list(known.values()) if isinstance(known, Mapping) else [],
        )
        for labels, known in (values or {}).items()
    ]
    corpus, shards = _corpus_or_shards(function, train)
    name = None if encoder is None else _checkpoint_name(function, "encoder", encoder)
    return {"train": corpus, "shards": shards, "encoder": name, "values": lists}


@contextmanager
def _threads(count: int | None) -> Iterator[None]:
    before = ops.thread_count()
    if count is not None:
        ops.set_thread_count(count)
    try:
        yield
    finally:
        if count is not None:
            ops.set_thread_count(before)


def _pass_on_warnings(report: Report, verbose: bool) -> None:
    for warning in [] if verbose else report.get("warnings", []):
        warnings.warn(warning, stacklevel=3)


class Tagger:
    """A trained model, from `train` or `load`. Any number of threads may use one.

    It can be pickled, and so sent to other processes, where it is on the CPU.
    """

    def __init__(self, model: native.Tagger, training: Report | None = None) -> None:
        require("Tagger", "model", model, isinstance(model, native.Tagger), "from plait.train or plait.load")
        self._model = model
        self._training = training

    @property
    def training(self) -> Report | None:
        """What `plait train --json` prints, or None for a model that was loaded."""
        return self._training

    @property
    def labels(self) -> list[str]:
        """The labels of the model's spans, or else its tags."""
        return self._model.labels()

    @property
    def intents(self) -> list[str]:
        """The intents that the model knows."""
        return self._model.intents()

    def tokenize(self, text: str) -> list[str]:
        """The tokens that `predict` splits a text into."""
        return self._model.tokenize(text)

    # A str is also an iterable of str, and takes the first form.
    @overload
    def predict(  # type: ignore[overload-overlap]
        self,
        text: str,
        *,
        n_best: int = ...,
        probabilities: bool = ...,
        intent_threshold: float = ...,
        tokenized: bool = ...,
        top: int = ...,
    ) -> Report: ...
    @overload
    def predict(
        self,
        text: Iterable[str],
        *,
        n_best: int = ...,
        probabilities: bool = ...,
        intent_threshold: float = ...,
        tokenized: bool = ...,
        top: int = ...,
    ) -> list[Report]: ...
    def predict(
        self,
        text: str | Iterable[str],
        *,
        n_best: int = 0,
        probabilities: bool = False,
        intent_threshold: float = 0.0,
        tokenized: bool = False,
        top: int = 0,
    ) -> Report | list[Report]:
        """What `plait predict --json` prints for a text of any length. A list of texts gives a list."""
        require("predict", "text", text, isinstance(text, Iterable), "a sentence or a list of sentences")
        sentences = [text] if isinstance(text, str) else list(text)
        options: dict[str, object] = {
            "n_best": n_best,
            "probabilities": probabilities,
            "intent_threshold": intent_threshold,
            "tokenized": tokenized,
            "top": top,
        }
        found: list[Report] = self._model.predict(sentences, options)
        return found[0] if isinstance(text, str) else found

    def evaluate(
        self,
        corpus: Corpus,
        *,
        format: str | None = None,  # noqa: A002
        fields: Fields | None = None,
        offsets: str | None = None,
        tag_names: Sequence[str] | None = None,
        intent_names: Sequence[str] | None = None,
        mistakes: bool = False,
        confusions: bool = False,
    ) -> Report:
        """What `plait eval --json` prints, for a path or for dicts with the keys of JSON Lines."""
        reading = reading_options("evaluate", format, fields, offsets, tag_names, intent_names)
        scores: Report = self._model.evaluate(
            corpus_source("evaluate", "corpus", corpus), reading, mistakes, confusions
        )
        return scores

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Write a model folder."""
        self._model.save(folder, overwrite)

    def quantize(self, to: str = "int8") -> "Tagger":
        """The same model on the CPU, with weights in "int8", "float16" or "bfloat16". int8 is also faster."""
        return Tagger(self._model.quantize(to))

    def export_onnx(self, file: PathLike, *, overwrite: bool = False) -> None:
        """Write the whole model, with its vocabularies, as an ONNX file.

        It replaces an earlier export, but no other file unless `overwrite` is set.
        """
        self._model.export_onnx(file, overwrite)

    def __getstate__(self) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            self.save(folder)
            return vars(self) | {"_model": {file.name: file.read_bytes() for file in Path(folder).iterdir()}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name, contents in state["_model"].items():
                Path(folder, name).write_bytes(contents)
            vars(self).update(state, _model=native.load(folder, "cpu"))

    def __copy__(self) -> "Tagger":
        return Tagger(self._model, self._training)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Tagger":
        # The model never changes, so copies can share it.
        return Tagger(self._model, copy.deepcopy(self._training, memo))


def load(folder: PathLike, device: str = "cpu") -> Tagger:
    """Read the tagger in a model folder."""
    return Tagger(native.load(folder, device))


def import_tagger(name: PathLike) -> Tagger:
    """A token or sentence classifier that was fine-tuned with Transformers, by its hub name or its folder."""
    return Tagger(native.import_tagger(_checkpoint_name("import_tagger", "name", name)))


def train(
    train: Corpus | Iterable[PathLike],
    dev: Corpus | None = None,
    out: PathLike | None = None,
    *,
    encoder: PathLike | None = None,
    config: PathLike | None = None,
    format: str | None = None,  # noqa: A002
    fields: Fields | None = None,
    offsets: str | None = None,
    tag_names: Sequence[str] | None = None,
    intent_names: Sequence[str] | None = None,
    seed: int | None = None,
    epochs: int | None = None,
    minibatch: int | None = None,
    folds: int | None = None,
    window: int | None = None,
    overwrite: bool = False,
    resume: bool = False,
    checkpoint_seconds: int = 30,
    init: PathLike | None = None,
    values: Mapping[Any, PathLike | Iterable[str] | Mapping[str, str]] | None = None,
    vectors: PathLike | None = None,
    tensorboard: PathLike | None = None,
    profile: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    verbose: bool = True,
) -> Tagger:
    """Train a tagger, with the options of `plait train`.

    A corpus is a path, or dicts with the keys of JSON Lines; `train` may also be the paths of shards.
    `encoder` is a pretrained one to fine-tune: its name on the hub, or a folder.
    `values` maps a label, or a tuple of labels, to a file, a list, or a dict from each text to its canonical
    form. Without `out` nothing is saved. With it, Ctrl-C leaves a run for `resume` to finish.
    """
    options = _learning("train", train, encoder, values) | {
        "window": window,
        "dev": None if dev is None else corpus_source("train", "dev", dev),
        "out": out,
        "config": config,
        "reading": reading_options("train", format, fields, offsets, tag_names, intent_names),
        "overwrite": overwrite,
        "seed": seed,
        "epochs": epochs,
        "minibatch": minibatch,
        "folds": folds,
        "resume": resume,
        "init": init,
        "vectors": vectors,
        "tensorboard": tensorboard,
        "profile": profile,
        "checkpoint_seconds": checkpoint_seconds,
        "device": device,
    }
    with _threads(threads):
        model, report = native.train(options, verbose)
    _pass_on_warnings(report, verbose)
    return Tagger(model, report)


def _pool(unlabelled: Any) -> dict[str, object]:
    items = [Path(unlabelled)] if isinstance(unlabelled, str | os.PathLike) else unlabelled
    expected = "a path, or sentences and Path objects"
    require("distill", "unlabelled", unlabelled, isinstance(items, Iterable | None), expected)
    items = list(items or [])
    require(
        "distill", "unlabelled", unlabelled, all(isinstance(i, str | os.PathLike) for i in items), expected
    )
    if unlabelled is not None and not items:
        raise ValueError("distill: unlabelled is empty; expected at least one sentence")
    return {
        "files": [item for item in items if not isinstance(item, str)],
        "unlabelled": [item for item in items if isinstance(item, str)],
    }


def distill(
    teacher: Tagger | PathLike,
    train: Corpus | Iterable[PathLike] | None = None,
    dev: Corpus | None = None,
    out: PathLike | None = None,
    *,
    unlabelled: PathLike | Iterable[PathLike] | None = None,
    variations: int | None = None,
    config: PathLike | None = None,
    format: str | None = None,  # noqa: A002
    fields: Fields | None = None,
    offsets: str | None = None,
    tag_names: Sequence[str] | None = None,
    intent_names: Sequence[str] | None = None,
    seed: int | None = None,
    epochs: int | None = None,
    overwrite: bool = False,
    resume: bool = False,
    checkpoint_seconds: int = 30,
    threads: int | None = None,
    device: str = "cpu",
    verbose: bool = True,
) -> Tagger:
    """Train a small tagger to answer as `teacher` does, with the options of `plait distill`.

    `unlabelled` is a path, or a list in which each str is a sentence and each Path a file. The student's
    `training` holds the comparison with its teacher.
    """
    require(
        "distill",
        "teacher",
        teacher,
        isinstance(teacher, Tagger | str | os.PathLike),
        "a tagger or its folder",
    )
    sentences, shards = (None, None) if train is None else _corpus_or_shards("distill", train)
    options = _pool(unlabelled) | {
        "train": None if shards else sentences,
        "shards": shards,
        "dev": None if dev is None else corpus_source("distill", "dev", dev),
        "out": out,
        "config": config,
        "reading": reading_options("distill", format, fields, offsets, tag_names, intent_names),
        "variations": variations,
        "seed": seed,
        "epochs": epochs,
        "overwrite": overwrite,
        "resume": resume,
        "checkpoint_seconds": checkpoint_seconds,
        "device": device,
    }
    loaded = teacher if isinstance(teacher, Tagger) else load(teacher, device)
    with _threads(threads):
        model, report = native.distill(loaded._model, options, verbose)
    _pass_on_warnings(report, verbose)
    return Tagger(model, report)


def crossval(
    train: Corpus | Iterable[PathLike],
    *,
    folds: int = 5,
    encoder: PathLike | None = None,
    config: PathLike | None = None,
    format: str | None = None,  # noqa: A002
    fields: Fields | None = None,
    offsets: str | None = None,
    tag_names: Sequence[str] | None = None,
    intent_names: Sequence[str] | None = None,
    seed: int | None = None,
    epochs: int | None = None,
    minibatch: int | None = None,
    init: PathLike | None = None,
    values: Mapping[Any, PathLike | Iterable[str] | Mapping[str, str]] | None = None,
    vectors: PathLike | None = None,
    threads: int | None = None,
    device: str = "cpu",
    verbose: bool = True,
) -> Report:
    """What `plait crossval --json` prints: scores, thresholds, confusions and doubtful labels."""
    options = _learning("crossval", train, encoder, values) | {
        "config": config,
        "reading": reading_options("crossval", format, fields, offsets, tag_names, intent_names),
        "seed": seed,
        "epochs": epochs,
        "minibatch": minibatch,
        "folds": folds,
        "init": init,
        "vectors": vectors,
        "device": device,
    }
    with _threads(threads):
        report: Report = native.crossval(options, verbose)
    _pass_on_warnings(report, verbose)
    return report


def score_tags(gold: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]) -> Report:
    """Score a list of tags for each sentence as `plait eval` does: spans as conlleval, others by token."""
    scores: Report = native.score(gold, predicted)
    return scores
