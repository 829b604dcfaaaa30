"""Tagging with a trained model: latency, bulk speed, start-up and memory, and what int8 costs."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles

from bench.machine import THREADS
from bench.programs import BINARIES, data_file, environment, progress, run_peer, run_plait
from bench.recipes import train_recipe
from bench.report import Row, Target, speedup
from bench.tagger import SLU, slu_folder

# For `bilstm`. The default model's figures have no target.
LEAST_SINGLE = {"float32": 2, "int8": 1.5}
LEAST_BULK = {"float32": 2, "int8": 0}
LEAST_START = 10
MOST_F1_LOST = 0.002
SENTENCE = "show flights from boston to denver"

FIRST_ONNX_CALL = """
import sys, numpy as np, onnxruntime
state = np.full((2, 1, 300), 0.1, np.float32)
feed = {"words": np.arange(8)[:, None], "lengths": np.array([8], np.int32), "state": state}
print(onnxruntime.InferenceSession(sys.argv[1]).run(None, feed)[0].ravel(), flush=True)
"""
FIRST_PYTHON_CALL = "import sys, plait; print(plait.load(sys.argv[1]).predict(input()), flush=True)"


def compare(what: str, seconds: dict[str, list[float]], precision: str, least: float) -> Row:
    ours = seconds[f"{precision}/plait"]
    peers = [name for name in seconds if name.startswith(precision) and not name.endswith("plait")]
    fastest = min(peers, key=lambda name: median(seconds[name]))
    detail = f"{fastest.split('/')[1]}: {1e6 * median(seconds[fastest]):,.0f} µs"
    return speedup(f"{what}, speed-up", seconds[fastest], ours, least, detail)


def speed_rows(title: str, model: Path, rounds: int, *flags: str) -> Iterator[Row]:
    progress(f"tagging with {title}")
    text = data_file("slu/atis/test/seq.in")
    result = run_peer("inference", model, text, model.parent, "--rounds", rounds, *flags).output
    if "agreement" in result:
        yield Row(f"{title}: tags that the peers agree on", result["agreement"], "{:.4f}", Target(low=0.999))
    single = {name: list(map(median, turns)) for name, turns in result["single"].items()}
    bulk: dict[str, list[float]] = {name: list(map(sum, turns)) for name, turns in result["bulk"].items()}
    for precision in LEAST_SINGLE:
        ours = f"{precision}/plait"
        tail = median(quantiles(turn, n=100)[-1] for turn in result["single"][ours])
        what = f"{title}, {precision}: one sentence"
        yield Row(
            what, 1e6 * median(single[ours]), "{:.0f} µs", detail=f"99th percentile {1e6 * tail:.0f} µs"
        )
        yield compare(what, single, precision, LEAST_SINGLE[precision] if flags else 0)
        what = f"{title}, {precision}: bulk"
        yield Row(what, result["tokens"] / median(bulk[ours]), "{:,.0f} tokens/s")
        yield compare(what, bulk, precision, LEAST_BULK[precision] if flags else 0)


def seconds_to_first_line(*command: object) -> float:
    arguments, variables = list(map(str, command)), environment()
    start = time.perf_counter()
    with subprocess.Popen(arguments, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        os.write(process.stdin.fileno(), f"{SENTENCE}\n".encode())
        line = process.stdout.readline()
        seconds = time.perf_counter() - start
    assert line and process.returncode == 0, command
    return seconds


def start_rows(model: Path, rounds: int) -> Iterator[Row]:
    python = os.environ["PLAIT_PEERS_PYTHON"]
    commands: dict[str, tuple[object, ...]] = {
        "the command": (BINARIES / "plait", "predict", model),
        "plait from Python": (python, "-c", FIRST_PYTHON_CALL, model),
        "ONNX Runtime": (python, "-c", FIRST_ONNX_CALL, model.parent / "lean-float32.onnx"),
    }
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            seconds[name].append(median(seconds_to_first_line(*command) for _ in range(5)))
    for name, times in seconds.items():
        yield Row(f"to the first sentence: {name}", 1e3 * median(times), "{:.1f} ms")
    ours, theirs = seconds["the command"], seconds["ONNX Runtime"]
    yield speedup("to the first sentence: speed-up", theirs, ours, LEAST_START, "ONNX Runtime from Python")


def pipe_megabytes(model: Path, tokens: int) -> float:
    text = data_file("slu/atis/test/seq.in").read_bytes()
    command = ["time", "-f", "%M", str(BINARIES / "plait"), "predict", str(model), "--json"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        assert process.stdin
        for _ in range(tokens // len(text.split()) + 1):
            process.stdin.write(text)
        return int(process.communicate()[1]) * 1024 / 1e6


def int8_rows(title: str, model: Path, test: Path) -> Iterator[Row]:
    small = model.with_name(f"{model.name}-int8")
    size = run_plait("quantize", model, "--out", small).output["bytes"]
    whole = sum(file.stat().st_size for file in model.iterdir() if file.is_file())
    sizes = f"{whole / 1e6:.2f} MB to {size / 1e6:.2f} MB"
    yield Row(f"{title}: int8 is smaller by", whole / size, "{:.2f}x", Target(low=3), sizes)
    before, after = (run_plait("eval", each, test).output["f1"] for each in (model, small))
    scores = f"{before:.4f} to {after:.4f}"
    yield Row(f"{title}: F1 lost in int8", before - after, "{:.4f}", Target(high=MOST_F1_LOST), scores)


def measure(rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "bilstm")
        train_recipe("bilstm", model)
        yield from speed_rows("bilstm", model, rounds, "--bilstm")
        yield from start_rows(model, rounds)
        yield from int8_rows("bilstm", model, data_file("atis/atis.test.ctf"))
        for name in SLU:
            progress(f"training the default model on {name}")
            data, model = slu_folder(name), Path(folder, name)
            run_plait(
                "train",
                "--train",
                data / "train",
                "--dev",
                data / "dev",
                "--out",
                model,
                "--threads",
                THREADS,
            )
            yield from int8_rows(f"default on {name}", model, data / "test")
        yield from speed_rows("default", Path(folder, "atis"), rounds)
        short, long = (pipe_megabytes(Path(folder, "atis"), tokens) for tokens in (10**5, 10**7))
        detail = f"{short:.1f} MB and {long:.1f} MB"
        yield Row(
            "memory of 10 million tokens over 100,000", long / short, "{:.2f}", Target(high=1.05), detail
        )
