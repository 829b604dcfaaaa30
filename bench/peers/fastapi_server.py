"""Answers Rasa's /model/parse with an exported tagger, in ONNX Runtime behind FastAPI and uvicorn.

It has uvloop, httptools and orjson, no validation and no log. It remembers each word's ids and n-grams, and
may batch the requests that arrive together. Two things are cheaper than in plait: it splits text at spaces
alone, and a span's confidence comes from a softmax, since the export does not give the CRF's.
"""

import argparse
import asyncio
import json
import os
import re
import socket
import zlib
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any

import numpy as np
import onnxruntime
import orjson
import uvicorn
from fastapi import FastAPI, Request, Response
from numpy.typing import NDArray

from examples import onnx_predict

UNKNOWN = onnx_predict.UNKNOWN
MOST_LETTERS = 24
BATCH = 8  # faster than 16 or 32
RANKED_INTENTS = 10
WORD = re.compile(r"\S+")
Offsets = list[tuple[int, int]]


class Parser(onnx_predict.Tagger):
    def __init__(self, file: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        super().__init__(file, options)
        self.tags, self.intents = (self.known["labels"][target] for target in ("tags", "intent"))
        self.word_row = lru_cache(100_000)(self.find_word_row)
        self.word_ngrams = lru_cache(100_000)(self.find_word_ngrams)
        self.weights = np.array(self.known["ngram_weights"], np.float32)

    def find_word_row(self, word: str) -> NDArray[np.int64]:
        """Its id, its shape, its length and its characters."""
        spelling = (
            self.in_lower_case(word) if self.known["lower_case"] else onnx_predict.plain(word)
        ) or word
        letters = [self.characters.get(each, UNKNOWN) for each in spelling[:12] + spelling[12:][-12:]]
        ids = [self.word_id(word), self.shapes.get(onnx_predict.shape_of(spelling), UNKNOWN), len(letters)]
        return np.array(ids + letters + [0] * (MOST_LETTERS - len(letters)))

    def row_of(self, ngram: str) -> int:
        """An unknown n-gram gets a negative number of its own, since each one counts in the norm."""
        key = zlib.crc32(ngram.encode())
        return self.ngrams.get(key, -1 - key)

    def find_word_ngrams(self, token: str) -> tuple[str, int, frozenset[int]]:
        word = re.sub(r"\d", "0", self.in_lower_case(token))
        spaced = f" {onnx_predict.first_64_bytes(word)} "
        pieces = (spaced[at : at + size] for size in (3, 4, 5) for at in range(len(spaced) - size + 1))
        return word, self.row_of(f"w {word}"), frozenset(map(self.row_of, pieces))

    def ngram_inputs(self, sentences: list[list[str]]) -> dict[str, NDArray[Any]]:
        groups = []
        for tokens in sentences:
            words, word_rows, piece_rows = zip(*map(self.word_ngrams, tokens), strict=True)
            pair_rows = (self.row_of(f"p {first} {second}") for first, second in pairwise(("", *words, "")))
            groups += [{*word_rows, *pair_rows}, set().union(*piece_rows)]
        sizes = np.array(list(map(len, groups)))
        found = np.fromiter(chain.from_iterable(groups), np.int64).clip(UNKNOWN)
        weights = self.weights[found]
        weights /= np.sqrt(np.add.reduceat(weights**2, sizes.cumsum() - sizes)).repeat(sizes)
        counts = sizes[::2] + sizes[1::2]
        is_used = np.arange(counts.max()) < counts[:, None]
        rows, values = np.full(is_used.shape, UNKNOWN), np.zeros(is_used.shape, np.float32)
        rows[is_used], values[is_used] = found, weights * (found >= 0)
        return {"ngrams": rows, "ngram_values": values}

    def feed(self, sentences: list[list[str]]) -> dict[str, NDArray[Any]]:
        lengths = np.array(list(map(len, sentences)))
        grid = np.zeros((len(sentences), lengths.max(), 3 + MOST_LETTERS), np.int64)
        for place, words in enumerate(sentences):
            grid[place, : len(words)] = list(map(self.word_row, words))
        counts = grid[:, :, 2]
        inputs = {
            "words": grid[:, :, 0],
            "shapes": grid[:, :, 1],
            "characters": grid[:, :, 3 : 3 + counts.max()],
        }
        return inputs | {"lengths": lengths, "character_counts": counts} | self.ngram_inputs(sentences)

    def entities(self, text: str, offsets: Offsets, tags: list[int], confidences: list[float]) -> list[Any]:
        found: list[dict[str, Any]] = []
        for (start, end), tag, confidence in zip(offsets, tags, confidences, strict=False):
            prefix, _, label = self.tags[tag].partition("-")
            if prefix == "O":
                continue
            if prefix in "BSU" or not found:
                found.append(
                    {"entity": label, "start": start, "confidence_entity": 1.0, "extractor": "plait"}
                )
            last = found[-1]
            last["end"], last["value"] = end, text[last["start"] : end]
            last["confidence_entity"] *= confidence
        return found

    def parse(self, texts: list[str]) -> list[bytes]:
        places = [[match.span() for match in WORD.finditer(text)] for text in texts]
        outputs = ["tags.labels", "tags.scores", "intent.probabilities"]
        tags, scores, intents = self.session.run(outputs, self.feed([text.split() for text in texts]))
        confidences = 1 / np.exp(scores - scores.max(-1, keepdims=True)).sum(-1)
        orders = np.argsort(-intents)[:, :RANKED_INTENTS]
        columns = (each.tolist() for each in (tags, confidences, intents, orders))
        replies = []
        for text, offsets, tag_ids, sureness, shares, order in zip(texts, places, *columns, strict=True):
            ranking = [{"name": self.intents[intent], "confidence": shares[intent]} for intent in order]
            entities = self.entities(text, offsets, tag_ids, sureness)
            reply = {"text": text, "intent": ranking[0], "entities": entities, "text_tokens": offsets}
            replies.append(orjson.dumps(reply | {"intent_ranking": ranking}))
        return replies


def make_app(parser: Parser, batches: bool) -> FastAPI:
    app = FastAPI()
    waiting: list[tuple[str, asyncio.Future[bytes]]] = []

    def answer_waiting() -> None:
        # Sentences of like length need little padding.
        waiting.sort(key=lambda each: each[0].count(" "))
        for start in range(0, len(waiting), BATCH):
            texts, futures = zip(*waiting[start : start + BATCH], strict=True)
            for future, reply in zip(futures, parser.parse(list(texts)), strict=True):
                future.set_result(reply)
        waiting.clear()

    def in_batch(text: str) -> asyncio.Future[bytes]:
        loop = asyncio.get_running_loop()
        # It runs after the other requests of this turn of the loop, so it waits for nothing.
        if not waiting:
            loop.call_soon(answer_waiting)
        waiting.append((text, loop.create_future()))
        return waiting[-1][1]

    async def parse(request: Request) -> Response:
        text = orjson.loads(await request.body())["text"]
        reply = await in_batch(text) if batches else parser.parse([text])[0]
        return Response(reply, media_type="application/json")

    app.post("/model/parse")(parse)
    return app


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("model", help="a default tagger that `plait export` wrote")
    options.add_argument("--workers", type=int, default=1)
    options.add_argument("--batches", action="store_true")
    arguments = options.parse_args()
    app = make_app(Parser(arguments.model), arguments.batches)
    # With a socket for each worker the kernel shares the connections out. Else one worker may get all.
    listener = socket.create_server(("127.0.0.1", 0), reuse_port=True)
    address = listener.getsockname()
    for _ in range(arguments.workers - 1):
        another = socket.create_server(address, reuse_port=True)
        if os.fork() == 0:
            break
        listener = another
    else:
        print(json.dumps({"url": "http://{}:{}".format(*address)}), flush=True)
    config = uvicorn.Config(
        app, loop="uvloop", http="httptools", log_level="warning", access_log=False, proxy_headers=False
    )
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main()
