"""Roles, on ATIS with its cities of departure and arrival rewritten as one label with two roles."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.programs import progress
from bench.recipes import SEEDS, mean_row
from bench.report import Row, Target
from bench.sentences import Sentence, predict, read_folder, train, written

ROLES = {"fromloc.city_name": "fromloc", "toloc.city_name": "toloc"}
LEAST_F1 = 0.95
FEW = 200

Found = set[tuple[int, int, int, str]]


def as_raw_text(sentence: Sentence, *, with_roles: bool) -> Sentence:
    """With roles, every city has the label `city`, and those of other uses have no role."""
    entities: list[dict[str, Any]] = []
    start = 0
    for token, tag in zip(sentence["tokens"], sentence["tags"], strict=True):
        if tag.startswith("B-"):
            entities.append({"start": start, "label": tag[2:]})
        if tag != "O":
            entities[-1]["end"] = start + len(token)
        start += len(token) + 1
    for entity in entities:
        if with_roles and entity["label"].endswith("city_name"):
            entity.update(label="city", role=ROLES.get(entity["label"]))
    return {"text": " ".join(sentence["tokens"]), "entities": entities, "intent": sentence["intent"]}


def cities_with_roles(sentences: list[list[dict[str, Any]]]) -> Found:
    return {
        (place, span["start"], span["end"], role)
        for place, spans in enumerate(sentences)
        for span in spans
        if (role := span.get("role") if span["label"] == "city" else ROLES.get(span["label"]))
    }


def role_f1(model: Path, test: list[Sentence]) -> float:
    """Counted here from what `predict` prints. A city is right if both its ends and its role are."""
    gold = cities_with_roles([each["entities"] for each in test])
    found = cities_with_roles([each["spans"] for each in predict(model, [each["text"] for each in test])])
    return 2 * len(gold & found) / (len(gold) + len(found))


def f1_of_each_seed(folder: Path, count: int | None, *, with_roles: bool) -> list[float]:
    learned, dev, test = (
        [as_raw_text(sentence, with_roles=with_roles) for sentence in read_folder(f"slu/atis/{part}")]
        for part in ("train", "dev", "test")
    )
    options = ("--folds", 0) if count else ("--dev", written(dev, folder / "dev.jsonl"))
    scores = []
    for seed in SEEDS:
        train(
            learned[(seed - 1) * count : seed * count] if count else learned,
            folder / "model",
            "--seed",
            seed,
            *options,
        )
        scores.append(role_f1(folder / "model", test))
    return scores


def measure(_rounds: int) -> Iterator[Row]:
    cases = (
        ("ATIS: F1 of the cities with roles", None, True, Target(low=LEAST_F1)),
        (f"{FEW} sentences: the same", FEW, True, None),
        (f"{FEW} sentences: with a label for each role", FEW, False, None),
    )
    with tempfile.TemporaryDirectory() as folder:
        for what, count, with_roles, target in cases:
            progress(what)
            yield mean_row(what, f1_of_each_seed(Path(folder), count, with_roles=with_roles), target)
