"""Sentences as the dicts of JSON Lines, and the commands on them."""

import json
import subprocess
from pathlib import Path
from typing import Any

from bench.programs import BINARIES, Outcome, data_file, run_plait

Sentence = dict[str, Any]


def read(name: str) -> list[Sentence]:
    return [json.loads(line) for line in data_file(name).read_text("utf-8").splitlines()]


def read_folder(name: str) -> list[Sentence]:
    files = (data_file(f"{name}/{file}").read_text("utf-8") for file in ("seq.in", "seq.out", "label"))
    return [
        {"tokens": tokens.split(), "tags": tags.split(), "intent": intent}
        for tokens, tags, intent in zip(*map(str.splitlines, files), strict=True)
    ]


def text_of(sentence: Sentence) -> str:
    return sentence.get("text") or " ".join(sentence["tokens"])


def written(sentences: list[Sentence], file: Path) -> Path:
    file.write_text("".join(json.dumps(sentence) + "\n" for sentence in sentences))
    return file


def train(sentences: list[Sentence], model: Path, *options: object) -> Outcome:
    file = written(sentences, model.with_suffix(".jsonl"))
    return run_plait("train", "--train", file, "--out", model, "--overwrite", *options)


def evaluate(model: Path, sentences: list[Sentence]) -> dict[str, Any]:
    return run_plait("eval", model, written(sentences, model.with_suffix(".jsonl"))).output


def predict(model: Path, texts: list[str]) -> list[dict[str, Any]]:
    file = written([{"text": text} for text in texts], model.with_suffix(".jsonl"))
    output = subprocess.check_output([BINARIES / "plait", "predict", model, file, "--json", "--top", "1"])
    return [json.loads(line) for line in output.splitlines()]
