# Written by ./run stubs.

"""Training and using a tagger."""

from collections.abc import Sequence
from typing import Any

import plait._types


class Tagger:
    """A trained model."""

    def predict(self, text: Sequence[str], options: dict[str, object]) -> Any:
        """A prediction for each sentence."""

    def evaluate(self, corpus: plait._types.PathLike | list[str], reading: dict[str, object], mistakes: bool, confusions: bool) -> Any:
        """The scores on a labelled corpus."""

    def tokenize(self, text: str) -> list[str]:
        """The tokens that a prediction has."""

    def labels(self) -> list[str]:
        """Those of spans, or else the tags."""

    def intents(self) -> list[str]:
        """Those that the model knows."""

    def save(self, folder: plait._types.PathLike, overwrite: bool) -> None:
        """Write a model folder."""

    def quantize(self, to: str) -> Tagger:
        """The same model in fewer bits."""

    def export_onnx(self, file: plait._types.PathLike, overwrite: bool) -> None:
        """Write an ONNX file."""

def load(folder: plait._types.PathLike, device: str) -> Tagger:
    """Read a model folder."""

def import_tagger(name: str) -> Tagger:
    """Read a fine-tuned checkpoint."""

def train(options: dict[str, object], verbose: bool) -> tuple[Tagger, Any]:
    """Train a model, and give it with the run's figures."""

def distill(teacher: Tagger, options: dict[str, object], verbose: bool) -> tuple[Tagger, Any]:
    """Train a student, and give it with the run's figures."""

def crossval(options: dict[str, object], verbose: bool) -> Any:
    """Score a corpus on folds."""

def score(gold: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]) -> Any:
    """Score lists of tags."""
