"""Students of a fine-tuned MiniLM beside their teacher and the default tagger: accuracy, size and speed."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

from bench.encoder_accuracy import (
    CORPORA,
    MINILM,
    SCORES,
    Corpus,
    calibration_error,
    download,
    fine_tune,
    quantized,
)
from bench.encoder_inference import as_lines
from bench.little_data import auroc, confidences
from bench.machine import THREADS
from bench.programs import data_file, progress, run_peer, run_plait
from bench.recipes import SEEDS, mean_row
from bench.report import Row, Target, speedup
from bench.sentences import evaluate, text_of, train

HAS_POOL = {"banking-10": True, "snips-210": True, "clinc-10": False}
MOST_BELOW_TEACHER, LEAST_GAP_CLOSED, MOST_MEGABYTES, LEAST_SPEEDUP = 0.01, 0.5, 6, 10
# A share of a smaller gap is noise.
LEAST_GAP = 0.02


def words_of(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.casefold()))


def pool_of(corpus: Corpus) -> tuple[list[str], int]:
    """Without the dev and test sentences, in any case or punctuation, and how many lines were such."""
    scored = {words_of(text_of(each)) for split in ("dev", "test") for each in corpus.split(split)}
    lines = data_file(f"{corpus.folder}/unlabelled.txt").read_text("utf-8").splitlines()
    kept = [line for line in lines if words_of(line) not in scored]
    return kept, len(lines) - len(kept)


def distilled(teacher: Path, corpus: Corpus, seed: int, with_pool: bool) -> Path:
    student = teacher.with_name("with-pool" if with_pool else "without-pool")
    options = ["--out", student, "--seed", seed, "--threads", THREADS]
    if with_pool:
        pool = student.with_suffix(".txt")
        pool.write_text("".join(f"{line}\n" for line in pool_of(corpus)[0]), "utf-8")
        options += ["--unlabelled", pool]
    run_plait("distill", teacher, "--train", data_file(f"{corpus.folder}/train.jsonl"), *options)
    return student


def figures_of(model: Path, corpus: Corpus) -> dict[str, Any]:
    test = corpus.split("test")
    figures = evaluate(model, test)
    if corpus.outside:
        sides = (list(map(text_of, side)) for side in (test, corpus.split(corpus.outside)))
        figures["auroc"] = auroc(*(confidences(model, texts) for texts in sides))
    return figures


def run_of(name: str, seed: int) -> dict[str, dict[str, Any]]:
    progress(f"{name}, seed {seed}")
    corpus = CORPORA[name]
    with tempfile.TemporaryDirectory() as folder:
        models = {"default": Path(folder, "default"), "teacher": Path(folder, "teacher")}
        train(corpus.split("train"), models["default"], "--seed", seed, "--threads", THREADS)
        fine_tune(corpus.split("train"), models["teacher"], "--seed", seed)
        models["student without a pool"] = distilled(models["teacher"], corpus, seed, with_pool=False)
        if HAS_POOL[name]:
            models["student"] = distilled(models["teacher"], corpus, seed, with_pool=True)
        return {kind: figures_of(model, corpus) for kind, model in models.items()}


def corpus_rows(name: str, runs: list[dict[str, dict[str, Any]]]) -> Iterator[Row]:
    if HAS_POOL[name]:
        kept, scored = pool_of(CORPORA[name])
        yield Row(f"{name}: the pool", len(kept), "{:,.0f}", detail=f"without {scored} lines of dev or test")
    for score in CORPORA[name].peer:
        what = f"{name}, {SCORES[score]}"
        means = {kind: fmean(run[kind][score] for run in runs) for kind in runs[0]}
        for kind in means:
            target = Target(low=means["teacher"] - MOST_BELOW_TEACHER) if kind == "student" else None
            yield mean_row(f"{what}: {kind}", [run[kind][score] for run in runs], target)
            errors = [calibration_error(run[kind], score) for run in runs]
            yield mean_row(f"{what}: {kind}, calibration error", errors, None)
        if (gap := means["teacher"] - means["default"]) >= LEAST_GAP:
            closed = (means["student without a pool"] - means["default"]) / gap
            yield Row(f"{what}: gap closed without a pool", closed, "{:.0%}", Target(low=LEAST_GAP_CLOSED))
    for kind in runs[0] if CORPORA[name].outside else ():
        yield mean_row(
            f"{name}, AUROC against other topics: {kind}", [run[kind]["auroc"] for run in runs], None
        )


def measure_accuracy(rounds: int) -> Iterator[Row]:
    """Each round is a seed."""
    download(MINILM)
    seeds: Sequence[int] = SEEDS[:rounds]
    for name in HAS_POOL:
        yield from corpus_rows(name, [run_of(name, seed) for seed in seeds])


def measure_speed(rounds: int) -> Iterator[Row]:
    """tools/draw_accuracy_chart.py reads the rows of one sentence."""
    corpus = CORPORA["snips-210"]
    with tempfile.TemporaryDirectory() as scratch:
        folder, sentences = Path(scratch), corpus.split("train")
        progress("training the default tagger, a teacher and its student")
        train(sentences, folder / "default")
        fine_tune(sentences, folder / "teacher")
        student = quantized(distilled(folder / "teacher", corpus, SEEDS[0], with_pool=True))
        size = sum(file.stat().st_size for file in student.iterdir())
        yield Row("the student in int8", size / 1e6, "{:.2f} MB", Target(high=MOST_MEGABYTES))
        seen = as_lines(sentences, folder / "seen.txt")
        run_peer("encoder_graphs", folder / "teacher", MINILM, seen, folder, keeps_output=False)
        models = quantized(folder / "default"), student, quantized(folder / "teacher")
        test = data_file(f"{corpus.folder}/test.jsonl")
        results = [run_peer("student", *models, folder, test, seen).output for _ in range(rounds)]
    seconds = {name: [result[name]["single"] for result in results] for name in results[0]}
    for name, each in seconds.items():
        detail = f"slot F1 {results[0][name]['f1']:.1%}"
        yield Row(f"one sentence: {name}", 1e6 * median(each), "{:,.0f} µs", detail=detail)
    yield speedup(
        "the student's speed-up", seconds["ONNX Runtime"], seconds["student"], LEAST_SPEEDUP, "ONNX Runtime"
    )
