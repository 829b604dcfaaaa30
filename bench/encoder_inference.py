"""Tagging with a fine-tuned MiniLM beside ONNX Runtime and OpenVINO, and what the int8 model needs to run."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from bench.encoder_accuracy import MINILM, fine_tune, quantized
from bench.inference import seconds_to_first_line
from bench.machine import THREADS
from bench.programs import BINARIES, progress, run_peer, run_plait
from bench.report import Row, Target, speedup
from bench.sentences import Sentence, read, text_of

LEAST_SINGLE, LEAST_BULK = 1.4, 1.2
# Of answers with those of plait in float32. In int8 it only shows that the peer still runs the same model.
LEAST_AGREEMENT = {"float32": 0.999, "int8": 0.9}
MOST_FOLDER_MEGABYTES, MOST_PEAK_MEGABYTES, MOST_START_MILLISECONDS = 30, 100, 100
PEERS = ("ONNX Runtime", "OpenVINO")

# The figures of one round, by contender.
Turns = dict[str, dict[str, Any]]


def as_lines(sentences: list[Sentence], file: Path) -> Path:
    file.write_text("".join(f"{text}\n" for text in dict.fromkeys(map(text_of, sentences))), "utf-8")
    return file


def single_rows(what: str, rounds: list[Turns]) -> Iterator[Row]:
    seconds = {name: [turns[name]["single"] for turns in rounds] for name in ("plait", *PEERS)}
    yield Row(f"{what}: plait", 1e6 * median(seconds["plait"]), "{:,.0f} µs")
    for name in PEERS:
        detail = f"{1e6 * median(turns[name]['bare'] for turns in rounds):,.0f} µs in the runtime itself"
        yield Row(f"{what}: {name}", 1e6 * median(seconds[name]), "{:,.0f} µs", detail=detail)
    fastest = min(PEERS, key=lambda name: median(seconds[name]))
    yield speedup(f"{what}: speed-up", seconds[fastest], seconds["plait"], LEAST_SINGLE, fastest)


def bulk_rows(what: str, rounds: list[Turns], pieces: int) -> Iterator[Row]:
    speeds = {}
    for name in ("plait", *PEERS):
        ways = {
            way: [pieces / turns[name]["bulk"][way] for turns in rounds] for way in rounds[0][name]["bulk"]
        }
        way, speeds[name] = max(ways.items(), key=lambda item: median(item[1]))
        yield Row(f"{what}: {name}", median(speeds[name]), "{:,.0f} pieces/s", detail=way)
    fastest = max(PEERS, key=lambda name: median(speeds[name]))
    yield speedup(f"{what}: speed-up", speeds["plait"], speeds[fastest], LEAST_BULK, fastest)


def precision_rows(precision: str, results: list[dict[str, Any]]) -> Iterator[Row]:
    rounds: list[Turns] = [result[precision] for result in results]
    yield from single_rows(f"{precision}, one sentence", rounds)
    yield from bulk_rows(f"{precision}, bulk", rounds, results[0]["pieces"])
    for name in PEERS if precision == "float32" else ("plait", *PEERS):
        share = min(turns[name]["agreement"] for turns in rounds)
        what = f"{precision}: {name} agrees with plait's float32"
        yield Row(what, share, "{:.4f}", Target(low=LEAST_AGREEMENT[precision]))
    changed = max(turns["plait"]["changed_by_batch"] for turns in rounds)
    detail = f"of {results[0]['sentences']:,}"
    yield Row(f"{precision}: plait's answers that a batch changes", changed, "{:.0f}", Target(0, 0), detail)


def footprint_rows(model: Path, text: Path, rounds: int) -> Iterator[Row]:
    size = sum(file.stat().st_size for file in model.rglob("*") if file.is_file())
    yield Row("int8: the model's folder", size / 1e6, "{:.1f} MB", Target(high=MOST_FOLDER_MEGABYTES))
    runs = (
        run_plait("predict", model, text, "--threads", THREADS, keeps_output=False) for _ in range(rounds)
    )
    peak = max(run.peak_megabytes for run in runs)
    yield Row("int8: peak memory in bulk", peak, "{:.1f} MB", Target(high=MOST_PEAK_MEGABYTES))
    starts = [1e3 * seconds_to_first_line(BINARIES / "plait", "predict", model) for _ in range(5 * rounds)]
    target, detail = Target(high=MOST_START_MILLISECONDS), f"{min(starts):.1f} to {max(starts):.1f}"
    yield Row("int8: from process start to the first answer", median(starts), "{:.1f} ms", target, detail)


def measure(rounds: int) -> Iterator[Row]:
    train, dev, test = (read(f"nlu/snips-210/{split}.jsonl") for split in ("train", "dev", "test"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        seen, unseen = as_lines(train, folder / "seen.txt"), as_lines(dev + test, folder / "unseen.txt")
        progress("fine-tuning, and quantizing for each runtime")
        model = folder / "model"
        fine_tune(train, model)
        small = quantized(model)
        # NNCF prints its progress, so this gives no JSON.
        run_peer("encoder_graphs", model, MINILM, seen, folder, keeps_output=False)
        results = []
        for number in range(1, rounds + 1):
            progress(f"tagging, round {number} of {rounds}")
            results.append(run_peer("encoder_runtimes", model, small, folder, unseen, seen).output)
        for precision in LEAST_AGREEMENT:
            yield from precision_rows(precision, results)
        yield from footprint_rows(small, unseen, rounds)
