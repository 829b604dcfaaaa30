"""One round of tagging with the same fine-tuned encoder in plait, ONNX Runtime and OpenVINO, from Python.

Each goes from text to tags, spans and an intent. The peers read the files that `encoder_graphs` wrote.
"""

import argparse
import json
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
import onnxruntime
import openvino
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

import plait

Answer = dict[str, Any]
Scores = NDArray[np.float32]
# From a batch of pieces to the scores of tags and of intents. Several threads may call it.
Runtime = Callable[[NDArray[np.int64]], Any]

BATCH_SIZES = (32, 128)
THREADS = len(os.sched_getaffinity(0))


def in_onnxruntime(files: Path, precision: str, threads: int, _callers: int) -> Runtime:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(files / f"{precision}.onnx", options)
    return lambda pieces: session.run(None, {"pieces": pieces})


def in_openvino(files: Path, precision: str, threads: int, callers: int) -> Runtime:
    # Without the hint, a processor that has bfloat16 would compute in that.
    options = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads * callers,
        "NUM_STREAMS": callers,
    }
    model, own = openvino.Core().compile_model(files / f"{precision}.xml", "CPU", options), threading.local()

    def run(pieces: NDArray[np.int64]) -> Any:
        if not hasattr(own, "request"):
            own.request = model.create_infer_request()
        return own.request.infer(pieces, share_inputs=True, share_outputs=True).to_tuple()

    return run


RUNTIMES = {"ONNX Runtime": in_onnxruntime, "OpenVINO": in_openvino}


def spans_of(tags: list[str]) -> list[list[Any]]:
    spans: list[list[Any]] = []
    for place, tag in enumerate(tags):
        if tag[0] == "B":
            spans.append([tag[2:], place, place + 1])
        elif tag[0] == "I":
            spans[-1][2] = place + 1
    return spans


class Tagger:
    def __init__(self, files: Path, runtime: Runtime) -> None:
        self.runtime, self.runtime_seconds = runtime, 0.0
        self.tokenizer = Tokenizer.from_file(str(files / "tokenizer.json"))
        labels = json.loads((files / "labels.json").read_text("utf-8"))
        self.tags, self.intents = labels["tags"], labels["intent"]
        # From, to. The edge of the sentence is the last tag.
        moves, tags = np.load(files / "transitions.npy"), [*self.tags, "O"]
        moves[np.array([[to[0] == "I" and tag[2:] != to[2:] for to in tags] for tag in tags])] = -np.inf
        self.first, self.last, self.moves = moves[-1, :-1], moves[:-1, -1], moves[:-1, :-1].copy()
        self.arrivals = self.moves.T.copy()

    def viterbi(self, scores: Scores) -> list[str]:
        """It keeps no pointers, since finding one again on the way back costs less than finding all."""
        best = [self.first + scores[0]]
        for row in scores[1:]:
            best.append(np.maximum.reduce(best[-1][:, None] + self.moves) + row)
        path = [(best.pop() + self.last).argmax()]
        while best:
            path.append((best.pop() + self.arrivals[path[-1]]).argmax())
        return [self.tags[tag] for tag in reversed(path)]

    def answers(self, texts: list[str], encodings: list[Encoding]) -> list[Answer]:
        pieces = np.array([each.ids for each in encodings])
        start = time.perf_counter()
        tag_scores, intent_scores = self.runtime(pieces)
        self.runtime_seconds = time.perf_counter() - start
        answers = []
        for text, encoding, scores, intent in zip(
            texts, encodings, tag_scores, intent_scores.argmax(1), strict=True
        ):
            offsets = enumerate(encoding.offsets[1:-1], 1)
            firsts = [piece for piece, (start, _) in offsets if start == 0 or text[start - 1] == " "]
            tags = self.viterbi(scores[firsts])
            answers.append({"tags": tags, "spans": spans_of(tags), "intent": self.intents[intent]})
        return answers

    def one(self, text: str) -> Answer:
        return self.answers([text], [self.tokenizer.encode(text)])[0]

    def many(self, texts: list[str], size: int, callers: ThreadPoolExecutor) -> list[Answer]:
        encodings = self.tokenizer.encode_batch(texts)
        by_length = defaultdict(list)
        for place, encoding in enumerate(encodings):
            by_length[len(encoding)].append(place)
        batches = [some[at : at + size] for some in by_length.values() for at in range(0, len(some), size)]
        # The largest come first, so that the callers end together.
        batches.sort(key=lambda batch: -len(batch) * len(encodings[batch[0]]))

        def answer(batch: list[int]) -> list[Answer]:
            return self.answers([texts[place] for place in batch], [encodings[place] for place in batch])

        found: dict[int, Answer] = {}
        for batch, answers in zip(batches, callers.map(answer, batches), strict=True):
            found.update(zip(batch, answers, strict=True))
        return [found[place] for place in range(len(texts))]


def timed(call: Callable[[Any], Any], argument: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call(argument)
    return time.perf_counter() - start, result


def agreement(found: list[Answer], expected: list[Answer]) -> float:
    """The share of tags or that of intents, whichever is lower."""
    pairs = list(zip(found, expected, strict=True))
    tags = fmean(x == y for a, b in pairs for x, y in zip(a["tags"], b["tags"], strict=True))
    return min(tags, fmean(a["intent"] == b["intent"] for a, b in pairs))


def plait_turn(model: Path, texts: list[str], others: list[str]) -> tuple[dict[str, Any], list[Answer]]:
    """It warms up on other sentences, and is loaded anew for bulk, so it has seen none that is timed."""
    plait.set_thread_count(1)
    tagger = plait.load(model)
    for text in others:
        tagger.predict(text)
    seconds, alone = zip(*(timed(tagger.predict, text) for text in texts), strict=True)
    plait.set_thread_count(THREADS)
    tagger = plait.load(model)
    tagger.predict(others)
    bulk, together = timed(tagger.predict, texts)
    changed = sum(a != b for a, b in zip(alone, together, strict=True))
    return {"single": median(seconds), "bulk": {"": bulk}, "changed_by_batch": changed}, together


def peer_turn(
    load: Callable[[int, int], Runtime], files: Path, texts: list[str], expected: list[Answer]
) -> dict[str, Any]:
    """It warms up on the timed sentences, since a runtime may prepare itself for each new shape."""
    tagger = Tagger(files, load(1, 1))
    alone = list(map(tagger.one, texts))
    seconds, bare = zip(
        *((timed(tagger.one, text)[0], tagger.runtime_seconds) for text in texts), strict=True
    )
    bulk, agreements = {}, [agreement(alone, expected)]
    for callers, size in product((1, THREADS), BATCH_SIZES):
        with ThreadPoolExecutor(callers) as pool:
            call = partial(Tagger(files, load(THREADS // callers, callers)).many, size=size, callers=pool)
            call(texts)
            bulk[f"batches of up to {size}, {callers} at a time"], together = timed(call, texts)
        agreements.append(agreement(together, expected))
    return {"single": median(seconds), "bare": median(bare), "bulk": bulk, "agreement": min(agreements)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("float32", type=Path, help="plait's model")
    parser.add_argument("int8", type=Path, help="the same, quantized")
    parser.add_argument("files", type=Path, help="the peers' folder")
    parser.add_argument("text", type=Path, help="a sentence on each line")
    parser.add_argument("others", type=Path, help="the sentences that plait warms up on")
    arguments = parser.parse_args()
    lines, others = (file.read_text("utf-8").splitlines() for file in (arguments.text, arguments.others))
    # The peers split words at spaces alone and read them all, where plait hides unknown punctuation from the
    # model. Any such difference in the input shows in the confidences.
    tagger = plait.load(arguments.float32)
    both = zip(lines, tagger.predict(lines), tagger.predict(lines, tokenized=True), strict=True)
    alike = {line: answer for line, answer, at_spaces in both if answer == at_spaces}
    texts, expected = list(alike), list(alike.values())
    encodings = Tokenizer.from_file(str(arguments.files / "tokenizer.json")).encode_batch(texts)
    result: dict[str, Any] = {"sentences": len(texts), "pieces": sum(map(len, encodings))}
    for precision in ("float32", "int8"):
        ours, answers = plait_turn(getattr(arguments, precision), texts, others)
        result[precision] = {"plait": ours | {"agreement": agreement(answers, expected)}}
        for name, load in RUNTIMES.items():
            loader = partial(load, arguments.files, precision)
            result[precision][name] = peer_turn(loader, arguments.files, texts, expected)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
