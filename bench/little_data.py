"""The default tagger on a few hundred sentences, with no dev data: its accuracy and its confidence."""

import random
import string
import tempfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from bench.programs import data_file, progress, run_peer, run_plait
from bench.recipes import SEEDS, mean_row
from bench.report import Row, Target
from bench.sentences import evaluate, predict, read, text_of, train

# With the least slot F1 of those that have slots.
CORPORA = {"banking-10": None, "clinc-10": None, "banking": None, "snips-210": 0.680, "tweets-500": 0.497}
LEAST_AUROC = 0.91
MOST_INTENT_GAP, MOST_SPAN_GAP = 0.05, 0.07
THRESHOLD = 0.7


def confidences(model: Path, texts: list[str]) -> list[float]:
    return [each["intent_confidence"] for each in predict(model, texts)]


def share_passing(model: Path, texts: list[str]) -> float:
    return fmean(confidence >= THRESHOLD for confidence in confidences(model, texts))


def auroc(inside: list[float], outside: list[float]) -> float:
    ranked = sorted(outside)
    return fmean(bisect_left(ranked, each) + bisect_right(ranked, each) for each in inside) / 2 / len(ranked)


def random_strings() -> list[str]:
    generator = random.Random(1)

    def word() -> str:
        return "".join(generator.choices(string.ascii_lowercase, k=generator.randint(2, 8)))

    return [" ".join(word() for _ in range(generator.randint(1, 6))) for _ in range(1000)]


def corpus_rows(name: str, least_f1: float | None, folder: Path) -> Iterator[Row]:
    progress(name)
    models = [folder / f"{name}-{seed}" for seed in SEEDS]
    sentences, test = read(f"nlu/{name}/train.jsonl"), read(f"nlu/{name}/test.jsonl")
    runs = [train(sentences, model, "--seed", seed) for model, seed in zip(models, SEEDS, strict=True)]
    yield Row(f"{name}: training", fmean(run.seconds for run in runs), "{:.1f} s")
    scores = [evaluate(model, test) for model in models]
    if least_f1:
        yield mean_row(f"{name}: slot F1", [each["f1"] for each in scores], Target(low=least_f1))
        gaps = [each["confidence"]["calibration_error"] for each in scores]
        yield mean_row(f"{name}: calibration error of spans", gaps, Target(high=MOST_SPAN_GAP))
    if "intent" not in test[0]:
        return
    peer = run_peer("linear", *(data_file(f"nlu/{name}/{part}.jsonl") for part in ("train", "test"))).output
    accuracies = [each["intent_accuracy"] for each in scores]
    yield mean_row(f"{name}: intent accuracy", accuracies, Target(low=peer["intent_accuracy"]))
    heads = [each["other_heads"]["intent"] if least_f1 else each for each in scores]
    gaps = [head["confidence"]["calibration_error"] for head in heads]
    yield mean_row(f"{name}: calibration error of intents", gaps, Target(high=MOST_INTENT_GAP))
    shares = [share_passing(model, random_strings()) for model in models]
    yield mean_row(f"{name}: random strings that pass {THRESHOLD}", shares, Target(high=0.05))
    if name == "clinc-10":
        sides = [list(map(text_of, each)) for each in (test, read(f"nlu/{name}/outside-test.jsonl"))]
        areas = [auroc(*(confidences(model, texts) for texts in sides)) for model in models]
        yield mean_row(f"{name}: AUROC against other topics", areas, Target(low=LEAST_AUROC))


def retraining_rows(folder: Path) -> Iterator[Row]:
    """The unseen messages of a banking assistant are those of BANKING77, of which it knows few topics."""
    progress("a Rasa project, four seeds")
    project = data_file("formats/rasa-project/data/nlu/nlu.yml")
    messages = list(map(text_of, read("nlu/banking/test.jsonl")))
    passing, nonsense = [], []
    for seed in (1, 2, 3, 4):
        run_plait("train", "--train", project, "--out", folder / "rasa", "--overwrite", "--seed", seed)
        passing.append(share_passing(folder / "rasa", messages))
        nonsense.append(share_passing(folder / "rasa", random_strings()))
    what = f"Rasa project: spread of the unseen messages that pass {THRESHOLD}"
    yield Row(what, max(passing) - min(passing), "{:.4f}", Target(high=0.1), f"from {min(passing):.4f}")
    yield mean_row(f"Rasa project: random strings that pass {THRESHOLD}", nonsense, Target(high=0.05))


def measure(_rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for name, least_f1 in CORPORA.items():
            yield from corpus_rows(name, least_f1, Path(folder))
        yield from retraining_rows(Path(folder))
