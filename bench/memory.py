"""The peak memory of `plait predict` with 20 million parameters, in each format of the weights."""

import itertools
import string
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.programs import progress, run_plait
from bench.report import Row, Target

MOST_SHARE_IN_INT8 = 0.4
SENTENCE_WORDS = 10


@dataclass(frozen=True)
class Model:
    words: int
    layers: str


MODELS = {
    "a table": Model(40_000, '{ type = "embedding", width = 500 }, { type = "bilstm", width = 32 }'),
    "LSTMs and dense layers": Model(
        200,
        """{ type = "embedding", width = 256 },
        { type = "bilstm", width = 512 },
        { type = "bilstm", width = 512 },
        { type = "dense", width = 2560, activation = "relu" },
        { type = "dense", width = 3072, activation = "relu" }""",
    ),
}


def sentences_of(count: int) -> list[list[str]]:
    """Sentences that hold each of so many words once, so that they read every row of a table."""
    spellings = itertools.product(string.ascii_lowercase, repeat=4)
    words = ["".join(letters) for letters in itertools.islice(spellings, count)]
    return [words[first : first + SENTENCE_WORDS] for first in range(0, count, SENTENCE_WORDS)]


def train(model: Model, sentences: list[list[str]], folder: Path) -> int:
    """Take one step, and return the number of parameters."""
    recipe, corpus = folder / "recipe.toml", folder / "train.txt"
    recipe.write_text(f'layers = [{model.layers}, {{ type = "softmax" }}]\noptimizer.type = "sgd"\n')
    corpus.write_text("\n".join("".join(f"{word} {word[-1]}\n" for word in words) for words in sentences))
    options = "--config", recipe, "--train", corpus, "--epochs", 1, "--minibatch", model.words
    run_plait("train", *options, "--out", folder / "float32")
    return int(run_plait("inspect", folder / "float32").output["parameters"])


def measure(rounds: int, formats: Sequence[str] = ("int8", "float16", "bfloat16")) -> Iterator[Row]:
    for name, model in MODELS.items():
        progress(f"a model that is mostly {name}")
        with tempfile.TemporaryDirectory() as scratch:
            folder, sentences = Path(scratch), sentences_of(model.words)
            parameters = train(model, sentences, folder)
            text = folder / "text.txt"
            text.write_text("".join(" ".join(words) + "\n" for words in sentences))
            for to in formats:
                run_plait("quantize", folder / "float32", "--to", to, "--out", folder / to)
            peaks = {
                to: max(
                    run_plait("predict", folder / to, text, "--threads", 2, keeps_output=False).peak_megabytes
                    for _ in range(rounds)
                )
                for to in ("float32", *formats)
            }
        yield Row(f"{name}: parameters", parameters, "{:,}", Target(20_000_000, 21_000_000))
        yield Row(f"{name}: float32", peaks["float32"], "{:.1f} MB")
        for to in formats:
            target = Target(high=MOST_SHARE_IN_INT8) if to == "int8" else None
            yield Row(f"{name}: {to}", peaks[to] / peaks["float32"], "{:.1%}", target, f"{peaks[to]:.1f} MB")
