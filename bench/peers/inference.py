"""Tags the same sentences with the same weights in plait, ONNX Runtime and PyTorch, all from Python.

plait goes from text to finished predictions. The peers get their batches of ids ready-made, and return ids.
plait warms up on other sentences than the timed ones, since it keeps what it has worked out for a word.
The peers keep nothing but their plans for each shape, and warm up on the timed sentences themselves.
"""

import argparse
import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic

import plait
from bench.peers import atis, onnx_bilstm
from bench.peers.bilstm import EMBEDDING, HIDDEN, INITIAL_STATE
from examples import onnx_predict

Calls = Sequence[Callable[[], Any]]
Tokens = list[list[str]]
BATCH_SIZES = (32, 128)
PRECISIONS = ("float32", "int8")
CHECKED = 99  # sentences, on which the peers must give plait's tags
THREADS = len(os.sched_getaffinity(0))


def options(threads: int) -> onnxruntime.SessionOptions:
    chosen = onnxruntime.SessionOptions()
    chosen.intra_op_num_threads = threads
    return chosen


def in_batches(sentences: list[Any], size: int) -> list[list[Any]]:
    ordered = sentences if size == 1 else sorted(sentences, key=len)
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]


def exported_calls(file: Path, sentences: Tokens, size: int, threads: int) -> Calls:
    tagger = onnx_predict.Tagger(str(file), options(threads))
    outputs = [f"{target}.labels" for target in tagger.known["labels"]]
    return [partial(tagger.session.run, outputs, tagger.feed(batch)) for batch in in_batches(sentences, size)]


def lean_calls(file: Path, ids: list[list[int]], size: int, threads: int) -> Calls:
    session = onnxruntime.InferenceSession(file, options(threads))
    return [partial(session.run, None, onnx_bilstm.feed(batch)) for batch in in_batches(ids, size)]


def torch_calls(weights: onnx_bilstm.Weights, ids: list[list[int]], size: int) -> Calls:
    """On oneDNN's fused LSTM, with each sentence reversed in place for the second direction."""
    lstms = [torch.nn.LSTM(EMBEDDING, HIDDEN).eval() for _ in onnx_bilstm.DIRECTIONS]
    names = {"weight_ih_l0": "input_weight", "weight_hh_l0": "recurrent_weight", "bias_ih_l0": "bias"}
    for lstm, direction in zip(lstms, onnx_bilstm.DIRECTIONS, strict=True):
        state = {
            key: torch.tensor(onnx_bilstm.gates(weights, direction, name, "ifgo"))
            for key, name in names.items()
        }
        lstm.load_state_dict(state | {"bias_hh_l0": torch.zeros(4 * HIDDEN)})
    table, weight, bias = (torch.tensor(weights[name]) for name in ("table", "weight", "bias"))

    def call_for(batch: list[list[int]]) -> Callable[[], Any]:
        column, *steps = map(torch.from_numpy, atis.grid_places(list(map(len, batch))))
        grids = [
            torch.from_numpy(onnx_bilstm.feed([each[::way] for each in batch])["words"]) for way in (1, -1)
        ]
        start = (torch.full((1, len(batch), HIDDEN), INITIAL_STATE),) * 2

        def call() -> Any:
            with torch.inference_mode():
                passes = zip(lstms, grids, steps, strict=True)
                hidden = torch.cat(
                    [lstm(table[grid], start)[0][step, column] for lstm, grid, step in passes], 1
                )
                return torch.addmm(bias, hidden, weight).argmax(1)

        return call

    return list(map(call_for, in_batches(ids, size)))


def agreement(calls: Calls, expected: Iterable[list[int]], markers: int) -> float:
    """The share of tokens with plait's tag, for calls on one sentence each, with `markers` at each end."""
    found = (np.ravel(tags[0] if isinstance(tags := call(), list) else tags) for call in calls)
    inner = [tags[markers : len(tags) - markers] for tags in found]
    return float(np.mean(np.concatenate(inner) == np.concatenate(list(expected))))


def seconds_of(calls: Calls, warm_up: Calls) -> list[float]:
    # The last contender's threads spin for a while before they sleep.
    time.sleep(0.1)
    times = []
    for call in (*warm_up, *calls):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times[len(warm_up) :]


def plait_seconds(model: Path, precision: str, texts: list[Any], warm_up: list[Any]) -> list[float]:
    """The model is loaded anew, so that its caches hold only what warming up leaves there."""
    tagger = plait.load(model) if precision == "float32" else plait.load(model).quantize()
    return seconds_of(*([partial(tagger.predict, text) for text in some] for some in (texts, warm_up)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("warm_up", type=Path, help="a sentence on each line")
    parser.add_argument("text", type=Path, help="the same; those that are new are timed, once each")
    parser.add_argument("scratch", type=Path, help="a folder for the ONNX files")
    parser.add_argument("--bilstm", action="store_true", help="the model is that of recipes/atis/bilstm.toml")
    arguments = parser.parse_args()
    torch.set_num_threads(THREADS)
    tagger = plait.load(arguments.model)
    seen = arguments.warm_up.read_text("utf-8").splitlines()
    lines = [
        line for line in dict.fromkeys(arguments.text.read_text("utf-8").splitlines()) if line not in seen
    ]
    sentences = list(map(tagger.tokenize, lines))

    graphs: dict[str, Callable[[Path, int, int], Calls]] = {
        "export": lambda file, size, threads: exported_calls(file, sentences, size, threads)
    }
    tagger.export_onnx(arguments.scratch / "export-float32.onnx")
    reader = onnx_predict.Tagger(str(arguments.scratch / "export-float32.onnx"))
    checked = [exported_calls(arguments.scratch / "export-float32.onnx", sentences[:CHECKED], 1, 1)]
    bulk: dict[str, Calls] = {}
    if arguments.bilstm:
        ids = [reader.feed([tokens])["words"][0].tolist() for tokens in sentences]
        weights = onnx_bilstm.folded_weights(arguments.model)
        onnx_bilstm.save(weights, arguments.scratch / "lean-float32.onnx")
        graphs["lean"] = lambda file, size, threads: lean_calls(file, ids, size, threads)
        bulk = {f"float32/PyTorch, {size}": torch_calls(weights, ids, size) for size in BATCH_SIZES}
        checked = [
            torch_calls(weights, ids[:CHECKED], 1),
            lean_calls(arguments.scratch / "lean-float32.onnx", ids[:CHECKED], 1, 1),
        ]

    result: dict[str, Any] = {"tokens": sum(map(len, sentences)), "single": {}, "bulk": {}}
    plait.set_thread_count(1)
    for precision in PRECISIONS:
        result["single"][f"{precision}/plait"] = plait_seconds(arguments.model, precision, lines, seen)
        for graph, calls in graphs.items():
            file = arguments.scratch / f"{graph}-{precision}.onnx"
            if precision == "int8":
                quantize_dynamic(arguments.scratch / f"{graph}-float32.onnx", file)
            name, single = f"{precision}/ONNX Runtime, {graph}", calls(file, 1, 1)
            result["single"][name] = seconds_of(single, single)
            bulk |= {f"{name}, {size}": calls(file, size, THREADS) for size in BATCH_SIZES}
    plait.set_thread_count(THREADS)
    for precision in PRECISIONS:
        result["bulk"][f"{precision}/plait"] = plait_seconds(arguments.model, precision, [lines], [seen])
    result["bulk"] |= {name: seconds_of(batches, batches) for name, batches in bulk.items()}

    predictions = tagger.predict([" ".join(tokens) for tokens in sentences[:CHECKED]], tokenized=True)
    tags = [list(map(reader.known["labels"]["tags"].index, each["tags"])) for each in predictions]
    result["agreement"] = min(agreement(calls, tags, len(reader.begin)) for calls in checked)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
