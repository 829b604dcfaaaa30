"""Training and using a tagger, with seqeval and TensorBoard as oracles."""

import json
import random
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from seqeval.metrics import accuracy_score, classification_report
from support import COMMAND, run
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import plait

CITIES = ["Oslo", "Lima", "New York", "Zürich", "Rome", "Kyiv", "Cape Town", "Quito"]


def request(intent, words, *cities):
    text, entities = words, []
    for label, city in zip(["to", "from"], cities, strict=False):
        text += f" {label} {city}"
        entities.append({"start": len(text) - len(city), "end": len(text), "label": label})
    return {"text": text, "entities": entities, "intent": intent}


# Generated and model-labelled.
SENTENCES = [request("fly", "flights", a, b) for a in CITIES for b in CITIES if a != b]
SENTENCES += [request("fare", words, city) for city in CITIES for words in ("the fare", "how much")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tagger")
    (folder / "train.jsonl").write_text("".join(f"{json.dumps(sentence)}\n" for sentence in SENTENCES))
    return folder


@pytest.fixture(scope="module")
def tagger(folder):
    return plait.train(SENTENCES, out=folder / "model", epochs=12, verbose=False)


def files_of(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_lists_and_files_give_the_same_model(tagger, folder, tmp_path):
    plait.train(train=folder / "train.jsonl", out=tmp_path, epochs=12, threads=1, verbose=False)
    assert files_of(tmp_path) == files_of(folder / "model")
    assert (tagger.training["epochs"], tagger.training["folds"]) == (12, 4)


def test_results_are_those_of_the_command(tagger, folder):
    text = "🙂 Flights to Zürich from New York?"
    options = ("--json", "--n-best", 2, "--probabilities")
    printed = json.loads(run(COMMAND, "predict", folder / "model", *options, input=text, encoding="utf-8"))
    loaded = plait.load(folder / "model")
    assert loaded.predict(text, n_best=2, probabilities=True) == printed
    assert [(span["label"], text[span["start"] : span["end"]]) for span in printed["spans"]] == [
        ("to", "Zürich"),
        ("from", "New York"),
    ]
    assert [each["intent"] for each in tagger.predict(["how much to Rome", ""])] == ["fare", None]
    scores = json.loads(run(COMMAND, "eval", folder / "model", folder / "train.jsonl", "--json"))
    assert loaded.evaluate(iter(SENTENCES)) == loaded.evaluate(folder / "train.jsonl") == scores
    assert scores["f1"] == 1


def test_values_come_from_lists_or_files_and_warnings_are_pythons(tmp_path):
    (tmp_path / "cities.txt").write_text("Accra\n")
    values = {("to", "from"): {"Bern", "Doha"}, "to": tmp_path / "cities.txt"}
    sentences = [*SENTENCES, {"tokens": np.array(["hi"]), "intent": "greet"}]
    with pytest.warns(UserWarning, match="sentence 73: this sentence has no tags"):
        plait.train(sentences, values=values, epochs=1, verbose=False).save(tmp_path / "model")
    described = json.loads(run(COMMAND, "inspect", tmp_path / "model", "--json"))
    assert described["vocabularies"]["known values"] == 3


@pytest.mark.parametrize(
    ("corpus", "options", "kind", "message"),
    [
        ([], {}, ValueError, "the list is empty"),
        ([{"tokens": ["a"], "tags": []}], {}, ValueError, "sentence 1: expected 1 tag"),
        ([["a", "sentence"]], {}, ValueError, "sentence 1: expected an object"),
        (SENTENCES[0], {}, TypeError, "a path or a list of dicts"),
        ("absent.jsonl", {}, OSError, "cannot open absent.jsonl"),
        (SENTENCES, {"epochs": 0}, ValueError, "epochs"),
        (SENTENCES, {"format": "jsnl"}, ValueError, "did you mean 'jsonl'"),
        (SENTENCES, {"resume": True}, ValueError, "name its folder"),
    ],
)
def test_mistakes_name_their_cause(corpus, options, kind, message):
    with pytest.raises(kind, match=message):
        plait.train(corpus, **options)


def test_other_threads_run_during_training():
    done, turns = threading.Event(), []

    def count():
        while not done.wait(0.001):
            turns.append(1)

    thread = threading.Thread(target=count)
    thread.start()
    try:
        plait.train(SENTENCES, epochs=10, threads=1, verbose=False)
    finally:
        done.set()
        thread.join()
    assert len(turns) > 20


def test_ctrl_c_leaves_a_run_that_resumes_to_the_same_model(folder, tmp_path):
    call = (
        f"import plait; plait.train({str(folder / 'train.jsonl')!r}, out={str(tmp_path / 'a')!r}, epochs=60)"
    )
    code = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler); {call}"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True) as child:
        next(line for line in child.stderr if "minibatches 1-1" in line)
        child.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in child.stderr.read()
    assert [entry.name for entry in (tmp_path / "a").iterdir()] == ["checkpoint"]
    for out in "ab":
        plait.train(SENTENCES, out=tmp_path / out, epochs=60, resume=True, verbose=False)
    assert files_of(tmp_path / "a") == files_of(tmp_path / "b")


def test_tensorboard_reads_the_logs(folder):
    tagger = plait.train(SENTENCES, epochs=12, folds=0, tensorboard=folder / "logs", verbose=False)
    logs = EventAccumulator(str(folder / "logs")).Reload()
    train = {f"train/{name}" for name in ("loss", "error", "learning_rate", "tokens_per_second")}
    assert set(logs.Tags()["scalars"]) == train | {
        "dev/loss",
        "dev/error",
        "dev/tags_f1",
        "dev/intent_accuracy",
    }
    losses = logs.Scalars("train/loss")
    assert [point.step for point in losses[:3]] == [10, 20, 30]
    assert losses[-1].value < losses[0].value / 3
    rates = [point.value for point in logs.Scalars("train/learning_rate")]
    assert rates == sorted(rates, reverse=True)
    assert rates[0] == pytest.approx(0.01, rel=0.1)
    assert logs.Scalars("dev/tags_f1")[-1].value == pytest.approx(tagger.training["dev"]["f1"], rel=1e-5)


# seqeval's default mode follows conlleval, which knows L and U only under the names E and S.
@pytest.mark.parametrize("prefixes", ["BI", "I", "BIES", "BILU"])
@pytest.mark.parametrize("seed", range(10))
def test_scores_match_seqeval_on_random_tags(prefixes, seed):
    rng = random.Random(seed)
    tags = ["O", "O"] + [f"{prefix}-{label}" for prefix in prefixes for label in ("a", "b", "c-d")]
    gold = [rng.choices(tags, k=rng.randrange(12)) for _ in range(40)]
    predicted = [[tag if rng.random() < 0.7 else rng.choice(tags) for tag in row] for row in gold]
    ours = plait.score_tags(gold, predicted)
    renamed = [
        [[tag.replace("L-", "E-").replace("U-", "S-") for tag in row] for row in side]
        for side in (gold, predicted)
    ]
    theirs = classification_report(*renamed, output_dict=True, zero_division=0)
    assert 1 - ours["error"] == pytest.approx(accuracy_score(gold, predicted))
    assert set(ours["labels"]) == {"a", "b", "c-d"}
    for label, scores in [("micro avg", ours), *ours["labels"].items()]:
        expected = theirs[label] | {"f1": theirs[label]["f1-score"]}
        for key in scores.keys() & {"precision", "recall", "f1", "support"}:
            assert scores[key] == pytest.approx(expected[key]), (label, key)


def test_crossval_and_the_parts_of_a_tagger():
    rows = [
        {"utterance": f"{verb} at {hour}:30", "spans": [[len(verb) + 4, len(verb) + 5, "hour"]], "kind": verb}
        for verb in ("wake", "call")
        for hour in range(1, 7)
    ]
    options = {"fields": {"intent": "kind"}, "epochs": 10, "verbose": False}
    report = plait.crossval(rows, folds=2, **options)
    assert (report["sequences"], report["folds"], report["suspects"]) == (12, 2, [])
    assert report["intervals"]["intent_accuracy"] == pytest.approx([0.7575, 1], abs=1e-4)
    tagger = plait.train(rows, **options)
    assert (tagger.labels, tagger.intents) == (["hour"], ["wake", "call"])
    assert tagger.tokenize("at 9:15!") == ["at", "9", ":", "15", "!"]
    assert [each["label"] for each in tagger.predict("call at 9:15", top=1)["intents"]] == ["call"]
