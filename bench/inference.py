"""Tagging with a trained model: latency, bulk speed, start-up and memory."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles

from bench.machine import THREADS
from bench.programs import BINARIES, data_file, environment, progress, run_peer
from bench.recipes import train_recipe
from bench.report import Row, Target, speedup
from bench.tagger import SLU, int8_rows, slu_folder, train_slu

# The least speed-ups on one sentence and in bulk, where 0 is no target.
BILSTM_TARGETS = {"float32": (2, 2), "int8": (1.5, 0)}
DEFAULT_TARGETS = {"float32": (3.5, 0), "int8": (0, 0)}
LEAST_START = {"plait from Python": 1, "the command": 10}
# A model does the same work however long it was trained, once it finds about the right spans.
EPOCHS = {"atis": 5, "snips": 2}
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


def speed_rows(corpus: str, model: Path, rounds: int, *, is_bilstm: bool = False) -> Iterator[Row]:
    """Each round is a new process, which has seen none of the sentences."""
    title = "bilstm" if is_bilstm else f"default on {corpus}"
    progress(f"tagging with {title}")
    texts = (slu_folder(corpus) / split / "seq.in" for split in ("dev", "test"))
    arguments = (model, *texts, model.parent, *["--bilstm"] * is_bilstm)
    results = [run_peer("inference", *arguments).output for _ in range(rounds)]
    first = results[0]
    detail = f"{len(first['single']['float32/plait'])} sentences"
    yield Row(
        f"{title}: tags that the peers agree on", first["agreement"], "{:.4f}", Target(low=0.999), detail
    )
    single = {name: [median(result["single"][name]) for result in results] for name in first["single"]}
    bulk = {name: [sum(result["bulk"][name]) for result in results] for name in first["bulk"]}
    for precision, (least_single, least_bulk) in (BILSTM_TARGETS if is_bilstm else DEFAULT_TARGETS).items():
        ours = f"{precision}/plait"
        tail = median(quantiles(result["single"][ours], n=100)[-1] for result in results)
        what = f"{title}, {precision}: one unseen sentence"
        yield Row(
            what, 1e6 * median(single[ours]), "{:.0f} µs", detail=f"99th percentile {1e6 * tail:.0f} µs"
        )
        yield compare(what, single, precision, least_single)
        what = f"{title}, {precision}: bulk"
        yield Row(what, first["tokens"] / median(bulk[ours]), "{:,.0f} tokens/s")
        yield compare(what, bulk, precision, least_bulk)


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
        "plait from Python": (python, "-c", FIRST_PYTHON_CALL, model),
        "ONNX Runtime from Python": (python, "-c", FIRST_ONNX_CALL, model.parent / "lean-float32.onnx"),
        "the command": (BINARIES / "plait", "predict", model),
    }
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            seconds[name].append(median(seconds_to_first_line(*command) for _ in range(5)))
    for name, times in seconds.items():
        yield Row(f"to the first sentence: {name}", 1e3 * median(times), "{:.1f} ms")
    peer = "ONNX Runtime from Python"
    for name, least in LEAST_START.items():
        yield speedup(f"to the first sentence: speed-up of {name}", seconds[peer], seconds[name], least, peer)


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


def measure(rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "bilstm")
        train_recipe("bilstm", model)
        yield from speed_rows("atis", model, rounds, is_bilstm=True)
        yield from start_rows(model, rounds)
        yield from int8_rows("bilstm", model, data_file("atis/atis.test.ctf"))
        for name in SLU:
            progress(f"training the default model on {name}")
            train_slu(name, Path(folder, name), "--epochs", EPOCHS[name], "--threads", THREADS)
            yield from speed_rows(name, Path(folder, name), rounds)
        short, long = (pipe_megabytes(Path(folder, "atis"), tokens) for tokens in (10**5, 10**7))
        detail = f"{short:.1f} MB and {long:.1f} MB"
        yield Row(
            "memory of 10 million tokens over 100,000", long / short, "{:.2f}", Target(high=1.05), detail
        )
