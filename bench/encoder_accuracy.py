"""A pretrained encoder, fine-tuned with the default settings: its accuracy, its confidence, and int8."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from bench.little_data import MOST_INTENT_GAP, MOST_SPAN_GAP, auroc, confidences
from bench.machine import THREADS
from bench.programs import Outcome, progress, run_plait, run_python
from bench.recipes import SEEDS, mean_row
from bench.report import Row, Target
from bench.sentences import Sentence, evaluate, read, read_folder, text_of, train

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MOST_BELOW_PEER = 0.005
MOST_LOST_IN_INT8 = 0.004
LEAST_AUROC = 0.96
SCORES = {"f1": "slot F1", "intent_accuracy": "intent accuracy"}


@dataclass(frozen=True)
class Corpus:
    folder: str
    # What bench/peers/encoder.py scored, with one seed and the options in docs/benchmarks.md.
    peer: dict[str, float]
    seeds: Sequence[int] = SEEDS
    encoder: str = MINILM
    test: str = "test"
    outside: str | None = None  # the split with messages on other topics

    def split(self, name: str) -> list[Sentence]:
        path = f"{self.folder}/{name}"
        return read_folder(path) if path.startswith("slu/") else read(f"{path}.jsonl")


CORPORA = {
    "banking-10": Corpus("nlu/banking-10", {"intent_accuracy": 0.857}),
    "clinc-10": Corpus("nlu/clinc-10", {"intent_accuracy": 0.913}, outside="outside-test"),
    "snips-210": Corpus("nlu/snips-210", {"f1": 0.764, "intent_accuracy": 0.954}),
    "tweets-500": Corpus("nlu/tweets-500", {"f1": 0.696}),
    "xsid": Corpus("nlu/xsid", {"f1": 0.567, "intent_accuracy": 0.844}, encoder=MULTILINGUAL, test="test-de"),
    "banking": Corpus("nlu/banking", {"intent_accuracy": 0.937}, seeds=SEEDS[:1]),
    "snips": Corpus("slu/snips", {"f1": 0.958, "intent_accuracy": 0.987}, seeds=SEEDS[:1]),
}


def download(encoder: str) -> None:
    """Fill the hub's cache, so that no timed command waits for the network."""
    run_python("-c", "import sys, plait; plait.Encoder(sys.argv[1])", encoder, keeps_output=False)


def fine_tune(sentences: list[Sentence], model: Path, *options: object, encoder: str = MINILM) -> Outcome:
    return train(sentences, model, "--encoder", encoder, "--threads", THREADS, *options)


def quantized(model: Path) -> Path:
    small = model.with_name(f"{model.name}-int8")
    run_plait("quantize", model, "--out", small)
    return small


def figures_of(corpus: Corpus, seed: int) -> dict[str, Any]:
    test = corpus.split(corpus.test)
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        seconds = fine_tune(corpus.split("train"), model, "--seed", seed, encoder=corpus.encoder).seconds
        figures = {"seconds": seconds, "float32": evaluate(model, test)}
        figures["int8"] = evaluate(quantized(model), test)
        if corpus.outside:
            sides = (list(map(text_of, side)) for side in (test, corpus.split(corpus.outside)))
            figures["auroc"] = auroc(*(confidences(model, texts) for texts in sides))
    return figures


def calibration_error(scores: dict[str, Any], score: str) -> float:
    head = scores["other_heads"]["intent"] if score == "intent_accuracy" and "f1" in scores else scores
    return float(head["confidence"]["calibration_error"])


def corpus_rows(name: str, corpus: Corpus) -> Iterator[Row]:
    download(corpus.encoder)
    runs = []
    for seed in corpus.seeds:
        progress(f"{name}, seed {seed}")
        runs.append(figures_of(corpus, seed))
    yield Row(f"{name}: training", fmean(run["seconds"] for run in runs), "{:.1f} s")
    for score, peer in corpus.peer.items():
        what = f"{name}: {SCORES[score]}"
        yield mean_row(what, [run["float32"][score] for run in runs], Target(low=peer - MOST_BELOW_PEER))
        losses = [run["float32"][score] - run["int8"][score] for run in runs]
        yield mean_row(f"{what} lost in int8", losses, Target(high=MOST_LOST_IN_INT8))
        head, most = ("spans", MOST_SPAN_GAP) if score == "f1" else ("intents", MOST_INTENT_GAP)
        gaps = [calibration_error(run["float32"], score) for run in runs]
        # A confidence that was fitted in one language promises nothing in another.
        target = Target(high=most) if corpus.test == "test" else None
        yield mean_row(f"{name}: calibration error of {head}", gaps, target)
    if corpus.outside:
        areas = [run["auroc"] for run in runs]
        yield mean_row(f"{name}: AUROC against other topics", areas, Target(low=LEAST_AUROC))


def measure(_rounds: int, corpora: Sequence[str] = tuple(CORPORA)) -> Iterator[Row]:
    for name in corpora:
        for row in corpus_rows(name, CORPORA[name]):
            progress(" | ".join(filter(None, row.cells())))
            yield row
