"""The peak memory of `plait predict` in each format of the weights, and for a shallow and a deep model."""

import itertools
import string
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.programs import progress, run_plait
from bench.report import Row, Target

MOST_SHARE_IN_INT8 = Target(high=0.4)
PARAMETERS = Target(20_000_000, 21_000_000)
FORMATS = ("int8", "float16", "bfloat16")
SENTENCE_WORDS = 10

PRODUCTS = """{ type = "embedding", width = 256 },
    { type = "bilstm", width = 512 },
    { type = "bilstm", width = 512 },
    { type = "dense", width = 2560, activation = "relu" },
    { type = "dense", width = 3072, activation = "relu" }"""


def table_of(width: int) -> str:
    return f'{{ type = "embedding", width = {width} }}, {{ type = "bilstm", width = 32 }}'


def stack_of(depth: int) -> str:
    """The layers share one weight, so only their values could make a deep model larger."""
    first = """{ type = "embedding", width = 16 },
        { type = "convolution", width = 1024 },
        { name = "shared", type = "dense", width = 1024, activation = "relu" }"""
    return first + ', { same_as = "shared" }' * (depth - 1)


class Model:
    """Trained for one step on sentences that hold each of so many words once, and stored in each format."""

    def __init__(self, layers: str, words: int, folder: Path) -> None:
        spellings = itertools.islice(itertools.product(string.ascii_lowercase, repeat=4), words)
        known = ["".join(letters) for letters in spellings]
        self.sentences = [known[first : first + SENTENCE_WORDS] for first in range(0, words, SENTENCE_WORDS)]
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        recipe, corpus, exact = (self.folder / name for name in ("recipe.toml", "train.txt", "float32"))
        recipe.write_text(f'layers = [{layers}, {{ type = "softmax" }}]\noptimizer.type = "sgd"\n')
        corpus.write_text("\n".join("".join(f"{w} {w[-1]}\n" for w in each) for each in self.sentences))
        options = "--config", recipe, "--train", corpus, "--epochs", 1, "--minibatch", words
        run_plait("train", *options, "--out", exact)
        self.parameters = int(run_plait("inspect", exact).output["parameters"])
        for to in FORMATS:
            run_plait("quantize", exact, "--to", to, "--out", self.folder / to)

    def peak(self, sentences: int, rounds: int, weights: str = "float32") -> float:
        """In megabytes, for so many of its sentences, which start again at their end."""
        text = self.folder / "text.txt"
        lines = itertools.islice(itertools.cycle(self.sentences), sentences)
        text.write_text("".join(" ".join(words) + "\n" for words in lines))
        command = "predict", self.folder / weights, text, "--threads", 2
        return max(run_plait(*command, keeps_output=False).peak_megabytes for _ in range(rounds))

    def peaks(self, sentences: int, rounds: int) -> dict[str, float]:
        return {weights: self.peak(sentences, rounds, weights) for weights in ("float32", *FORMATS)}


def shares(what: str, megabytes: dict[str, float], in_int8: Target | None = None) -> Iterator[Row]:
    yield Row(f"{what}: float32", megabytes["float32"], "{:.1f} MB")
    for to in FORMATS:
        share, target = megabytes[to] / megabytes["float32"], in_int8 if to == "int8" else None
        yield Row(f"{what}: {to}", share, "{:.1%}", target, f"{megabytes[to]:.1f} MB")


def measure_products(rounds: int, folder: Path) -> Iterator[Row]:
    progress("a model that is mostly LSTMs and dense layers")
    model = Model(PRODUCTS, 200, folder)
    yield Row("products: parameters", model.parameters, "{:,}", PARAMETERS)
    # Loading packs these weights, so one sentence has them all in memory.
    yield from shares("products, one sentence", model.peaks(1, rounds), MOST_SHARE_IN_INT8)
    yield from shares("products, in bulk", model.peaks(1000, rounds))


def measure_table(rounds: int, folder: Path) -> Iterator[Row]:
    progress("a model that is mostly a table")
    model, thin = (Model(table_of(width), 40_000, folder) for width in (500, 4))
    yield Row("table: parameters", model.parameters, "{:,}", PARAMETERS)
    # A row takes memory only once it is read, and reading them all also fills the word caches.
    peaks, rest = model.peaks(len(model.sentences), rounds), thin.peak(len(thin.sentences), rounds)
    yield from shares("table, every word", peaks)
    beyond = {weights: peak - rest for weights, peak in peaks.items()}
    yield from shares("table, beyond a thin one", beyond, MOST_SHARE_IN_INT8)


def measure_depth(rounds: int, folder: Path) -> Iterator[Row]:
    progress("a shallow and a deep model in bulk")
    shallow, deep = (Model(stack_of(depth), 200, folder).peak(900, rounds) for depth in (2, 24))
    detail = f"{deep:.1f} MB against {shallow:.1f} MB"
    yield Row("in bulk: 24 layers over 2", deep / shallow, "{:.2f}", Target(high=1.1), detail)


def measure(rounds: int) -> Iterator[Row]:
    for part in measure_products, measure_table, measure_depth:
        with tempfile.TemporaryDirectory() as scratch:
            yield from part(rounds, Path(scratch))
