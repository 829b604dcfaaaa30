"""The default tagger on data as projects have it: lopsided, growing, mislabelled, or in whole documents."""

import itertools
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from bench.programs import progress, run_plait
from bench.report import Row, Target
from bench.sentences import Sentence, evaluate, predict, read, read_folder, train, written


def with_intent(sentences: list[Sentence], intent: str) -> list[Sentence]:
    return [each for each in sentences if each["intent"] == intent]


def lopsided_row(
    name: str, even: list[Sentence], more: list[Sentence], test: list[Sentence], model: Path
) -> Row:
    """`even` has ten sentences of each intent, and `more` brings one of them to a thousand."""
    progress(f"{name}, with one intent 100 times as frequent")
    recalls = []
    for sentences in even, even + list(itertools.islice(itertools.cycle(more), 990)):
        train(sentences, model)
        scores = evaluate(model, test)
        labels = scores.get("other_heads", {"intent": scores})["intent"]["labels"]
        recalls.append(fmean(each["recall"] for label, each in labels.items() if label != more[0]["intent"]))
    what = f"{name}: recall lost beside an intent 100 times as frequent"
    return Row(what, recalls[0] - recalls[1], "{:.4f}", Target(high=0.05), f"from {recalls[0]:.4f}")


def lopsided_rows(model: Path, split: str) -> Iterator[Row]:
    snips = read_folder("slu/snips/train")
    intents = sorted({each["intent"] for each in snips})
    even = [each for intent in intents for each in with_intent(snips, intent)[:10]]
    yield lopsided_row(
        "SNIPS", even, with_intent(snips, "PlayMusic")[10:], read_folder(f"slu/snips/{split}"), model
    )
    more = with_intent(read("nlu/banking/train.jsonl"), "card_arrival")
    test = read(f"nlu/banking-10/{split}.jsonl")
    yield lopsided_row("banking-10", read("nlu/banking-10/train.jsonl"), more, test, model)


def new_label_rows(folder: Path, split: str) -> Iterator[Row]:
    progress("a new intent with its slots, after --init and from scratch")
    snips = read_folder("slu/snips/train")
    old = [each for each in snips if each["intent"] != "RateBook"][:4000]
    both = old + with_intent(snips, "RateBook")[:60]
    test = with_intent(read_folder(f"slu/snips/{split}"), "RateBook")
    train(old, folder / "base")
    train(both, folder / "further", "--init", folder / "base")
    train(both, folder / "anew")
    further, anew = (evaluate(folder / name, test) for name in ("further", "anew"))
    for key in "f1", "intent_accuracy":
        yield Row(f"a new label after --init: {key}", further[key], "{:.4f}", Target(low=anew[key] - 0.05))


def suspects_row(folder: Path) -> Row:
    progress("banking-10 with 3% of its labels swapped")
    sentences = read("nlu/banking-10/train.jsonl")
    generator = random.Random(1)
    intents = sorted({each["intent"] for each in sentences})
    swapped = generator.sample(range(len(sentences)), round(0.03 * len(sentences)))
    for place in swapped:
        sentences[place]["intent"] = generator.choice(
            [each for each in intents if each != sentences[place]["intent"]]
        )
    suspects = run_plait("crossval", "--train", written(sentences, folder / "swapped.jsonl")).output[
        "suspects"
    ]
    lines = {each["line"] for each in suspects[: round(0.06 * len(sentences))]}
    found = fmean(place + 1 in lines for place in swapped)
    return Row("swapped labels among crossval's top 6% of suspects", found, "{:.4f}", Target(low=0.7))


def as_documents(sentences: list[Sentence]) -> Iterator[Sentence]:
    for _, group in itertools.groupby(sentences, lambda each: each["doc"]):
        text, entities = "", []
        for each in group:
            entities += [
                [start + len(text), end + len(text), label] for start, end, label in each["entities"]
            ]
            text += each["text"] + "\n"
        yield {"text": text, "entities": entities}


def raw_text_rows(model: Path, split: str) -> Iterator[Row]:
    progress("web documents and typed handles")
    train(read("nlu/web/train.jsonl"), model)
    test = read("nlu/web/test.jsonl")
    by_sentence, by_document = (evaluate(model, each)["recall"] for each in (test, list(as_documents(test))))
    yield Row(
        "web: recall by document",
        by_document,
        "{:.4f}",
        Target(low=by_sentence - 0.02),
        f"{by_sentence:.4f} by sentence",
    )

    train(read("nlu/tweets-500/train.jsonl"), model)
    tweets = [
        " ".join(each["tokens"]) for each in read(f"nlu/tweets-500/{split}.jsonl") if "@" in each["tokens"]
    ]
    apart, typed = (
        sum("@" in span["text"] for each in predict(model, texts) for span in each["spans"])
        for texts in (tweets, [tweet.replace("@ ", "@") for tweet in tweets])
    )
    yield Row(
        "tweets-500: handles found as @name, over those as @ name",
        typed / apart,
        "{:.4f}",
        Target(0.99, 1.01),
        f"of {apart}",
    )


def measure(_rounds: int, split: str = "test") -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from lopsided_rows(folder / "model", split)
        yield from new_label_rows(folder, split)
        yield suspects_row(folder)
        yield from raw_text_rows(folder / "model", split)
