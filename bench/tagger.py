"""The default tagger: its accuracy and confidence, and how fast it trains beside PyTorch."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median
from typing import Any

from bench.machine import THREADS
from bench.programs import ROOT, Outcome, data_file, progress, run_peer, run_plait
from bench.recipes import SEEDS, mean_row
from bench.report import Row, Target, speedup

# The least slot F1 and intent accuracy on the test split.
SLU = {"atis": (0.959, 0.968), "snips": (0.944, 0.976)}
LEAST_SPEEDUP = 5
# For about 800 steps, of the 6,500 that a whole run takes.
TIMED_EPOCHS = {"atis": 5, "snips": 2}
MOST_F1_LOST_IN_INT8 = 0.002
MOST_CALIBRATION_ERROR = 0.05
MOST_CONFIDENT_SHARE = 1 / 3
# The train, dev and test files of the corpora that are compared with CRFsuite.
OTHERS = {
    "wnut17": ("wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated"),
    "ud-atis": ("en_atis-ud-train.conllu", "en_atis-ud-dev.conllu", "en_atis-ud-test.conllu"),
}


def slu_folder(name: str) -> Path:
    return data_file(f"slu/{name}/train/seq.in").parents[1]


def train_default(train: Path, dev: Path, model: Path, *options: object) -> Outcome:
    return run_plait("train", "--train", train, "--dev", dev, "--out", model, "--overwrite", *options)


def train_slu(name: str, model: Path, *options: object) -> Outcome:
    return train_default(slu_folder(name) / "train", slu_folder(name) / "dev", model, *options)


def int8_rows(title: str, model: Path, test: Path) -> Iterator[Row]:
    small = model.with_name(f"{model.name}-int8")
    size = run_plait("quantize", model, "--out", small).output["bytes"]
    whole = sum(file.stat().st_size for file in model.iterdir() if file.is_file())
    sizes = f"{whole / 1e6:.2f} MB to {size / 1e6:.2f} MB"
    yield Row(f"{title}: int8 is smaller by", whole / size, "{:.2f}x", Target(low=3), sizes)
    before, after = (run_plait("eval", each, test).output["f1"] for each in (model, small))
    scores = f"{before:.4f} to {after:.4f}"
    yield Row(
        f"{title}: F1 lost in int8", before - after, "{:.4f}", Target(high=MOST_F1_LOST_IN_INT8), scores
    )


def confidence_rows(title: str, heads: list[dict[str, float]]) -> Iterator[Row]:
    share = fmean(head["confident_error"] for head in heads) / fmean(head["error"] for head in heads)
    detail = " ".join(f"{head['confident_error']:.4f}/{head['error']:.4f}" for head in heads)
    what = f"{title}: error of the most confident 80% over that of all"
    yield Row(what, share, "{:.2f}", Target(high=MOST_CONFIDENT_SHARE), detail)
    gaps = [head["calibration_error"] for head in heads]
    yield mean_row(f"{title}: calibration error", gaps, Target(high=MOST_CALIBRATION_ERROR))


def slu_rows(name: str, threads: int) -> Iterator[Row]:
    tests, seconds, test_split = [], [], slu_folder(name) / "test"
    with tempfile.TemporaryDirectory() as folder:
        for seed in SEEDS:
            progress(f"{name}, seed {seed}")
            model = Path(folder, str(seed))
            seconds.append(train_slu(name, model, "--seed", seed, "--threads", threads).seconds)
            tests.append(run_plait("eval", model, test_split, "--threads", threads).output)
        yield from int8_rows(name, Path(folder, str(SEEDS[0])), test_split)
    yield Row(f"{name}: the whole command", median(seconds), "{:.1f} s")
    least_f1, least_accuracy = SLU[name]
    yield mean_row(f"{name}: slot F1", [test["f1"] for test in tests], Target(low=least_f1))
    accuracies = [test["intent_accuracy"] for test in tests]
    yield mean_row(f"{name}: intent accuracy", accuracies, Target(low=least_accuracy))
    yield mean_row(f"{name}: sentences wholly right", [test["sentence_accuracy"] for test in tests])
    yield from confidence_rows(f"{name} spans", [test["confidence"] for test in tests])
    intents = [test["other_heads"]["intent"]["confidence"] for test in tests]
    yield from confidence_rows(f"{name} intents", intents)


def crfsuite_row(name: str, threads: int) -> Row:
    progress(f"{name}, beside CRFsuite")
    train, dev, test = (data_file(f"{name}/{file}") for file in OTHERS[name])
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        train_default(train, dev, model, "--seed", SEEDS[0], "--threads", threads)
        ours = run_plait("eval", model, test, "--threads", threads).output
    theirs = run_peer("crf", train, test).output
    what, score = ("f1", ours["f1"]) if "f1" in theirs else ("accuracy", 1 - ours["error"])
    return Row(f"{name}: {what}", score, "{:.4f}", Target(low=theirs[what]), "the target is CRFsuite's")


def transformer_rows(threads: int) -> Iterator[Row]:
    progress("atis, the transformer recipe")
    with tempfile.TemporaryDirectory() as folder:
        model, recipe = Path(folder, "model"), ROOT / "recipes" / "transformer.toml"
        train_slu("atis", model, "--config", recipe, "--seed", SEEDS[0], "--threads", threads)
        scores = run_plait("eval", model, slu_folder("atis") / "test", "--threads", threads).output
    yield Row("atis, the transformer recipe: slot F1", scores["f1"], "{:.4f}")
    yield Row("atis, the transformer recipe: intent accuracy", scores["intent_accuracy"], "{:.4f}")


def measure_accuracy(_rounds: int, threads: int = THREADS) -> Iterator[Row]:
    for name in SLU:
        yield from slu_rows(name, threads)
    for name in OTHERS:
        yield crfsuite_row(name, threads)
    yield from transformer_rows(threads)


def timed_epochs(training: Outcome) -> dict[str, Any]:
    """In the form of the peer's report. Scoring dev and saving checkpoints stay inside plait's time."""
    report, profile = training.output, training.output["profile"]
    return (
        report
        | {key: profile[key] for key in ("seconds", "steps")}
        | {"tokens": report["tokens"] * report["epochs"]}
    )


def speed_rows(name: str, rounds: int) -> Iterator[Row]:
    commands, peers = [], []
    for seed in range(1, rounds + 1):
        progress(f"training on {name}, round {seed} of {rounds}")
        options = ("--epochs", TIMED_EPOCHS[name], "--seed", seed, "--threads", THREADS)
        with tempfile.TemporaryDirectory() as folder:
            commands.append(train_slu(name, Path(folder, "model"), *options, "--profile"))
        peers.append(run_peer("joint", slu_folder(name), *options).output)
    sides = {"plait": list(map(timed_epochs, commands)), "PyTorch": peers}
    speeds = {side: [run["tokens"] / run["seconds"] for run in runs] for side, runs in sides.items()}

    def mean(side: str, key: str) -> float:
        return fmean(run[key] for run in sides[side])

    for side, runs in sides.items():
        work = f"{mean(side, 'tokens'):,.0f} tokens in {mean(side, 'steps'):,.0f} steps"
        detail = (
            f"{work}, loss {mean(side, 'loss'):.3f}, dev F1 {fmean(run['dev']['f1'] for run in runs):.4f}"
        )
        yield Row(f"{name}: {side}", median(speeds[side]), "{:,.0f} tokens/s", detail=detail)
    yield speedup(f"{name}: speed-up", speeds["plait"], speeds["PyTorch"], LEAST_SPEEDUP, "PyTorch")
    # Speeds compare only if both sides do the same work, and learn as much from it.
    for key, margin in {"tokens": 0.01, "steps": 0.02, "loss": 0.15}.items():
        ratio = mean("PyTorch", key) / mean("plait", key)
        yield Row(f"{name}: PyTorch's {key} over plait's", ratio, "{:.2f}", Target(1 - margin, 1 + margin))
    rest = median(command.seconds - command.output["profile"]["seconds"] for command in commands)
    yield Row(
        f"{name}: the rest of plait's command",
        rest,
        "{:.2f} s",
        detail="reading, n-grams, calibration, saving",
    )
    yield Row(f"{name}: peak memory", max(command.peak_megabytes for command in commands), "{:.0f} MB")


def measure_speed(rounds: int) -> Iterator[Row]:
    for name in SLU:
        yield from speed_rows(name, rounds)
