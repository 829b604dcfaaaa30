"""One round of single sentences in int8: plait's three kinds of model, and the encoder in the peers."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import plait
from bench.peers.encoder_runtimes import RUNTIMES, Answer, Tagger, timed

MODELS = ("default", "student", "encoder")


def turn(predict: Callable[[str], Answer], gold: dict[str, list[str]], warm_up: list[str]) -> dict[str, Any]:
    for text in warm_up:
        predict(text)
    seconds, answers = zip(*(timed(predict, text) for text in gold), strict=True)
    scores = plait.score_tags(list(gold.values()), [answer["tags"] for answer in answers])
    return {"single": median(seconds), "f1": scores["f1"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in MODELS:
        parser.add_argument(name, type=Path)
    parser.add_argument("files", type=Path, help="the peers' folder")
    parser.add_argument("test", type=Path, help="JSON Lines with tokens and tags")
    parser.add_argument("others", type=Path, help="the sentences that plait warms up on")
    arguments = parser.parse_args()
    plait.set_thread_count(1)
    models = {name: plait.load(getattr(arguments, name)) for name in MODELS}
    # The peers split words at spaces alone.
    gold = {
        text: sentence["tags"]
        for sentence in map(json.loads, arguments.test.read_text("utf-8").splitlines())
        for text in [" ".join(sentence["tokens"])]
        if all(model.tokenize(text) == sentence["tokens"] for model in models.values())
    }
    others = arguments.others.read_text("utf-8").splitlines()
    result = {name: turn(model.predict, gold, others) for name, model in models.items()}
    for name, load in RUNTIMES.items():
        # A runtime may prepare itself for each new shape, so it warms up on the timed sentences.
        result[name] = turn(
            Tagger(arguments.files, load(arguments.files, "int8", 1, 1)).one, gold, list(gold)
        )
    print(json.dumps(result))


if __name__ == "__main__":
    main()
