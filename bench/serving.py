"""`plait serve` under wrk beside ONNX Runtime behind FastAPI, and what HTTP adds to a lone request."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from statistics import fmean, median

from bench import sentences
from bench.machine import THREADS
from bench.programs import ROOT, BenchError, progress, run_native, run_plait
from bench.report import Row, Target, speedup
from bench.servers import Server, plait_server, started
from bench.tagger import slu_folder

CONNECTIONS = 64
SECONDS = 5
WARM_UP_SECONDS = 1
PEER_OPTIONS = [
    f"--workers {workers}{batches}" for workers in (1, THREADS, 2 * THREADS) for batches in ("", " --batches")
]
LEAST_SPEEDUP = 5
MOST_ADDED_MICROSECONDS = 150
# Long enough for the server's threads to fall asleep.
PAUSE_MICROSECONDS = 2000


@dataclass(frozen=True)
class Load:
    """Requests a second, and the seconds of the median and the 99th percentile."""

    rate: float
    median: float
    tail: float


def peer_server(file: Path, options: str) -> AbstractContextManager[Server]:
    return started(
        os.environ["PLAIT_PEERS_PYTHON"], "-m", "bench.peers.fastapi_server", file, *options.split()
    )


def wrk(server: Server, bodies: Path, seconds: int) -> Load:
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=10s", f"-s{ROOT}/bench/requests.lua"]
    url = f"{server.url}/model/parse"
    output = subprocess.check_output(["wrk", *options, url, "--", bodies, str(CONNECTIONS)])
    result = json.loads(output.splitlines()[-1])
    if failures := result.pop("failures"):
        raise BenchError(f"{failures} of wrk's requests failed")
    return Load(**result)


def under_load(starter: AbstractContextManager[Server], bodies: Path) -> Load:
    with starter as server:
        wrk(server, bodies, WARM_UP_SECONDS)
        return wrk(server, bodies, SECONDS)


def answers(starter: AbstractContextManager[Server], bodies: Path) -> list[object]:
    """The replies, without their confidences."""
    with starter as server:
        connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
        found = []
        for body in bodies.read_text().splitlines():
            connection.request("POST", "/model/parse", body.encode())
            found.append(json.loads(connection.getresponse().read(), object_hook=without_confidences))
        connection.close()
        return found


def without_confidences(table: dict[str, object]) -> dict[str, object]:
    return {key: None if key.startswith("confidence") else value for key, value in table.items()}


def load_row(what: str, loads: list[Load]) -> Row:
    middle, tail = (1e3 * median(times) for times in zip(*((x.median, x.tail) for x in loads), strict=True))
    detail = f"median {middle:.1f} ms, 99th percentile {tail:.1f} ms"
    return Row(what, median(load.rate for load in loads), "{:,.0f} requests/s", detail=detail)


def load_rows(model: Path, texts: list[str], rounds: int) -> Iterator[Row]:
    # The peer splits at spaces alone, so both get the sentences where plait does the same.
    predictions = zip(texts, sentences.predict(model, texts), strict=True)
    plain = [{"text": text} for text, prediction in predictions if prediction["tokens"] == text.split()]
    bodies, export = sentences.written(plain, model.with_name("bodies.jsonl")), model.with_suffix(".onnx")
    run_plait("export", model, "--onnx", export)
    pairs = zip(answers(plait_server(model), bodies), answers(peer_server(export, ""), bodies), strict=True)
    agreement = fmean(ours == theirs for ours, theirs in pairs)
    yield Row(
        "replies that the peer agrees on", agreement, "{:.4f}", Target(low=0.99), f"{len(plain)} sentences"
    )

    ours: list[Load] = []
    peers: dict[str, list[Load]] = {options: [] for options in PEER_OPTIONS}
    for turn in range(1, rounds + 1):
        progress(f"{CONNECTIONS} connections, round {turn} of {rounds}")
        ours.append(under_load(plait_server(model), bodies))
        for options, loads in peers.items():
            loads.append(under_load(peer_server(export, options), bodies))
    yield load_row("plait", ours)
    yield from (load_row(f"FastAPI {options}", loads) for options, loads in peers.items())

    fastest = max(peers, key=lambda options: median(load.rate for load in peers[options]))
    our_rates, their_rates = ([load.rate for load in loads] for loads in (ours, peers[fastest]))
    yield speedup("requests a second, speed-up", our_rates, their_rates, LEAST_SPEEDUP, f"FastAPI {fastest}")
    steadiest = min(peers, key=lambda options: median(load.tail for load in peers[options]))
    our_tails, their_tails = ([load.tail for load in loads] for loads in (ours, peers[steadiest]))
    yield speedup("99th percentile, speed-up", their_tails, our_tails, 1, f"FastAPI {steadiest}")


def lone_row(what: str, model: Path, texts: list[str], rounds: int, pause: int) -> Row:
    """Each round has new processes, so neither has seen a sentence before."""
    bodies = sentences.written([{"text": text} for text in texts], model.with_name("lone.jsonl"))
    turns = []
    for _ in range(rounds):
        with plait_server(model) as server:
            turns.append(run_native("lone_request", model, bodies, server.port, pause).output)
    call, request, added = (1e6 * median(turn[key] for turn in turns) for key in ("call", "request", "added"))
    detail = f"{request:.0f} µs by HTTP, {call:.0f} µs in C++"
    return Row(what, added, "{:.0f} µs", Target(high=MOST_ADDED_MICROSECONDS), detail)


def model_rows(model: Path, rounds: int) -> Iterator[Row]:
    texts = list(map(sentences.text_of, sentences.read_folder("slu/snips/test")))
    yield lone_row("a lone request costs more by", model, texts, rounds, 0)
    yield lone_row("the same after a pause", model, texts, rounds, PAUSE_MICROSECONDS)
    yield from load_rows(model, texts, rounds)


def measure(rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        progress("training the default model on snips")
        data, model = slu_folder("snips"), Path(folder, "snips")
        run_plait("train", "--train", data / "train", "--dev", data / "dev", "--out", model)
        yield from model_rows(model, rounds)
