"""Students of tiny teachers. NumPy, Transformers' tokenizer and ONNX Runtime are the oracles."""

import json
import pickle
import re
import shutil
import subprocess

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
import transformers
from checkpoints import PIECES, WIDTH, save_tiny
from support import COMMAND, ROOT

import plait

SUBWORD_WIDTH = 8
RECIPE = f"""
layers = [
  {{ name = "word", type = "embedding", width = 16 }},
  {{ name = "values", type = "known_values", width = 4 }},
  {{ name = "subwords", type = "subwords", width = {SUBWORD_WIDTH} }},
  {{ name = "encoder", type = "bilstm", width = 16, input = ["word", "values", "subwords"] }},
  {{ name = "sentence", type = "max_pool" }},
  {{ name = "slots", type = "crf", input = "encoder", optional = true }},
  {{ name = "intents", type = "softmax", input = "sentence", optional = true }},
]
data.words.unknown = "<unk>"
training = {{ epochs = 20, minibatch = 50, calibrate = true }}
optimizer = {{ type = "adam", learning_rate = 0.02 }}
"""
OPENINGS = {"go to": "book", "I go to": "book", "fare of": "fare", "a fare": "fare"}
CITIES = ("Oslo", "Li", "Ur Az", "Rom", "Bo Yu")
REQUESTS = [
    {
        "text": f"{words} {city}",
        "entities": [[len(words) + 1, len(f"{words} {city}"), "city"]],
        "intent": intent,
    }
    for words, intent in OPENINGS.items()
    for city in CITIES
]
TEXTS = [each["text"] for each in REQUESTS]


def weights_of(folder):
    (file,) = folder.glob("weights-*.safetensors")
    return safetensors.numpy.load_file(file)


def lessons_of(distil, folder, *teacher, **options):
    """A finished run removes them, so this one fails before its first step."""
    (folder / "failing.toml").write_text('training.frozen = ["absent"]')
    with pytest.raises(OSError, match="absent"):
        distil(*teacher, out=folder / "failed", config=folder / "failing.toml", **options)
    lines = (folder / "failed" / "checkpoint" / "lessons" / "sentences.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("distillation")
    save_tiny(folder / "encoder")
    (folder / "fast.toml").write_text("optimizer.learning_rate = 0.003\n")
    (folder / "small.toml").write_text(RECIPE)
    (folder / "pool.txt").write_text("".join(f"{text}\n" for text in 5 * TEXTS))
    options = {"encoder": folder / "encoder", "config": folder / "fast.toml", "verbose": False}
    plait.train(REQUESTS, out=folder / "teacher", **options)
    return folder


@pytest.fixture(scope="module")
def distil(scratch):
    def distil(teacher=scratch / "teacher", **options):
        usual = {"config": scratch / "small.toml", "variations": 0, "verbose": False}
        return plait.distill(teacher, **usual | options)

    return distil


@pytest.fixture(scope="module")
def student(scratch, distil):
    return distil(unlabelled=scratch / "pool.txt", out=scratch / "student")


def test_unlabelled_text_alone_teaches_every_form_of_the_student(student, scratch):
    loaded = plait.load(scratch / "student")
    assert loaded.predict(TEXTS) == student.predict(TEXTS)
    for form in loaded, loaded.quantize(), loaded.quantize("float16"), pickle.loads(pickle.dumps(loaded)):
        scores = form.evaluate(REQUESTS)
        assert (scores["f1"], scores["intent_accuracy"]) == (1, 1)
    assert student.training["agreement"] == {"sentences": 2, "tags": 1, "intents": 1}
    files = [file for file in (scratch / "student").rglob("*") if file.is_file()]
    assert not [file for file in files if re.search(rb"go\W+to\W+(Oslo|Li|Rom)|fare\W+of", file.read_bytes())]
    stored = sum(file.stat().st_size for file in (scratch / "student").glob("*-????????????????.*"))
    assert student.training["student"]["bytes"] == stored


def test_a_stored_student_still_gives_the_answers_that_it_gave():
    tagger = plait.load(ROOT / "tests" / "tasks" / "model-v6-student")
    # Only their subwords tell the last two apart.
    known, city, other = tagger.predict(["a fare Ur Az", "go to Zed", "go to Qux"])
    assert (known["intent"], known["tags"]) == ("fare", ["O", "O", "B-city", "I-city"])
    assert known["intent_confidence"] == pytest.approx(0.99789, abs=1e-4)
    assert city["spans"][0]["confidence"] == pytest.approx(0.70999, abs=1e-4)
    assert other["spans"] == []


def test_no_answer_depends_on_the_other_sentences(student):
    texts = [*TEXTS, "", "?", "go to Zed", "go to zed", "go to Qux", "x" * 999, "\u200b go"]
    assert student.predict(texts) == [student.predict(text) for text in texts]
    known_by_pieces_alone = student.predict(["Zed", "Qux"])
    assert known_by_pieces_alone[0]["intents"] != known_by_pieces_alone[1]["intents"]


@pytest.mark.usefixtures("student")
def test_the_table_holds_the_principal_components_of_the_teachers(scratch):
    full = weights_of(scratch / "teacher")["encoder.pieces.table"].astype(float)
    table = weights_of(scratch / "student")["subwords.pieces.table"]
    assert (full.shape, table.shape) == ((len(PIECES), WIDTH), (len(PIECES), SUBWORD_WIDTH))
    # Random rows have axes of nearly equal weight, so what counts is how much of the variance is kept.
    centred = full - full.mean(0)
    axes = np.linalg.lstsq(centred, table)[0]
    axes /= np.linalg.norm(axes[:, 0])
    np.testing.assert_allclose(axes.T @ axes, np.eye(SUBWORD_WIDTH), atol=1e-4)
    most = (np.linalg.svd(centred, compute_uv=False)[:SUBWORD_WIDTH] ** 2).sum()
    assert ((centred @ axes) ** 2).sum() > 0.99 * most


def test_the_export_reads_subwords_and_gives_our_answers(student, scratch, tmp_path):
    student.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    known = json.loads(session.get_modelmeta().custom_metadata_map["vocabularies"])
    assert known["subwords"] == PIECES
    words = ["go", "to", "Zed", "Oslo"]
    split = transformers.BertTokenizer.from_pretrained(scratch / "encoder")
    pieces = split(words, add_special_tokens=False).input_ids
    feed = {
        "words": [known["words"].index(word if word in known["words"] else "<unk>") for word in words],
        "subwords": [ids + [0] * (4 - len(ids)) for ids in pieces],
        "subword_counts": list(map(len, pieces)),
        "lengths": len(words),
    }
    feed = {name: np.array([value]) for name, value in feed.items()}
    tags, intents = session.run(["tags.labels", "intent.probabilities"], feed)
    ours = student.predict(" ".join(words))
    assert [known["labels"]["tags"][tag] for tag in tags[0]] == ours["tags"]
    assert intents.max() == pytest.approx(ours["intents"][0]["confidence"], abs=1e-4)


def test_the_student_of_an_imported_classifier_has_its_probabilities(distil, tmp_path):
    save_tiny(tmp_path, head="AutoModelForSequenceClassification", num_labels=3)
    teacher = plait.import_tagger(tmp_path)
    student = distil(teacher, unlabelled=5 * TEXTS)
    assert (student.intents, student.labels) == (teacher.intents, [])
    for text in TEXTS:
        taught, learned = (
            {each["label"]: each["confidence"] for each in model.predict(text)["intents"]}
            for model in (teacher, student)
        )
        assert max(taught.values()) < 0.85
        assert learned == pytest.approx(taught, abs=0.06)


def test_a_student_is_surer_than_its_variations_warrant_if_no_real_text_is_held_out(distil, tmp_path):
    save_tiny(tmp_path, head="AutoModelForSequenceClassification", num_labels=3)
    teacher = plait.import_tagger(tmp_path)
    student = distil(teacher, unlabelled=TEXTS, variations=300)
    taught, learned = (
        np.mean([each["intent_confidence"] for each in model.predict(TEXTS)]) for model in (teacher, student)
    )
    assert 0.02 < learned - taught < 0.12


def test_the_student_of_an_imported_token_classifier_has_its_tags(distil, tmp_path):
    save_tiny(
        tmp_path, head="AutoModelForTokenClassification", id2label=dict(enumerate(["DET", "NOUN", "VERB"]))
    )
    teacher = plait.import_tagger(tmp_path)
    student = distil(teacher, unlabelled=5 * TEXTS, variations=10)
    taught, learned = ([each["tags"] for each in model.predict(TEXTS)] for model in (teacher, student))
    assert len({tag for tags in taught for tag in tags}) > 1
    assert learned == taught


def test_gold_labels_overrule_the_teacher(distil, tmp_path):
    other = {"text": "go to Li", "entities": [], "intent": "fare"}
    with pytest.warns(UserWarning, match="no tags or entities"):
        distil(train=[other, {"text": "go to Oslo", "intent": "book"}], epochs=1)
    assert lessons_of(distil, tmp_path, train=[other, {"text": "go to Oslo", "intent": "book"}]) == [
        {"tokens": ["go", "to", "Li"], "tags": ["O", "O", "O"], "intent": "fare"},
        {"tokens": ["go", "to", "Oslo"], "tags": ["O", "O", "B-city"], "intent": "book"},
    ]


def test_a_teacher_without_an_encoder_passes_on_its_values_and_labels_variations(distil, tmp_path):
    teacher = plait.train(REQUESTS, values={"city": ["Kos"]}, epochs=10, verbose=False)
    missing = "a fare Bo Yu"
    train = [each for each in REQUESTS if each["text"] != missing]
    student = distil(teacher, train=train, variations=300, epochs=4, out=tmp_path)
    lessons = lessons_of(distil, tmp_path, teacher, train=train, variations=300)
    assert missing.split() in [lesson["tokens"] for lesson in lessons]
    assert student.evaluate(REQUESTS)["f1"] == 1
    assert not list(tmp_path.glob("subwords-*"))
    assert "Kos" in next(tmp_path.glob("features-*.json")).read_text()


def test_a_stopped_run_resumes_to_the_same_model_without_asking_again(distil, tmp_path):
    options = {"train": REQUESTS, "unlabelled": TEXTS, "variations": 20}
    whole = distil(epochs=4, **options)
    distil(epochs=2, out=tmp_path, **options)
    # As if it had been stopped, and not ended.
    lessons_of(distil, tmp_path, **options)
    shutil.copytree(tmp_path / "failed" / "checkpoint", tmp_path / "checkpoint", dirs_exist_ok=True)
    for other in {"unlabelled": TEXTS[1:]}, {"train": REQUESTS[1:]}, {"variations": 21}, {"seed": 5}:
        with pytest.raises(ValueError, match="cannot resume with other settings"):
            distil(epochs=4, out=tmp_path, resume=True, **options | other)
    (tmp_path / "checkpoint" / "lessons" / "lessons.json").write_text(
        json.dumps(
            json.loads((tmp_path / "checkpoint" / "lessons" / "lessons.json").read_text()) | {"labelled": 7}
        )
    )
    # Only the second asks again, and so counts again.
    for labelled in 7, len(REQUESTS):
        resumed = distil(epochs=4, out=tmp_path, resume=True, **options)
        assert (resumed.predict(TEXTS), resumed.training["labelled"]) == (whole.predict(TEXTS), labelled)


@pytest.mark.usefixtures("student")
def test_a_student_can_be_trained_further_and_keeps_its_table(scratch, tmp_path):
    plait.train(REQUESTS, init=scratch / "student", out=tmp_path, epochs=1, verbose=False)
    before, after = weights_of(scratch / "student"), weights_of(tmp_path)
    assert (before["subwords.pieces.table"] == after["subwords.pieces.table"]).all()
    assert (before["intents.weight"] != after["intents.weight"]).any()


def test_the_vocabulary_does_not_grow_with_the_pool(distil, tmp_path):
    distil(
        unlabelled=[f"go to {' '.join(str(8 * i + j) for j in range(8))}" for i in range(900)],
        epochs=1,
        out=tmp_path,
    )
    words = json.loads(next(tmp_path.glob("vocabularies-*.json")).read_text())["words"]
    assert len(words) == 6001
    assert {"go", "to"} <= set(words)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "there is no text"),
        (b"\n \n", "there is no text"),
        (b"go \xff\n", "pool.txt:1:"),
        (None, "pool.txt"),
    ],
)
def test_a_bad_pool_is_an_error_that_leaves_nothing(content, message, distil, tmp_path):
    if content is not None:
        (tmp_path / "pool.txt").write_bytes(content)
    with pytest.raises(OSError, match=message):
        distil(train=REQUESTS, unlabelled=tmp_path / "pool.txt", out=tmp_path / "student")
    assert not (tmp_path / "student").exists()


def test_other_bad_input(distil, scratch):
    with pytest.raises(ValueError, match="expected train, unlabelled or both"):
        distil()
    with pytest.raises(ValueError, match="unlabelled is empty"):
        distil(train=REQUESTS, unlabelled=[])
    with pytest.raises(OSError, match="the teacher does not know the label 'cancel'"):
        distil(train=[*REQUESTS, {"text": "stop", "intent": "cancel"}])
    with pytest.warns(UserWarning, match="skipped 1 text; the first is unlabelled:21: "):
        distil(unlabelled=[*TEXTS, "go " * 4000], epochs=1)
    with pytest.raises(OSError, match="already"):
        distil(unlabelled=TEXTS, out=scratch / "teacher")


def test_the_command_ends_with_both_models_side_by_side(scratch, tmp_path):
    dev = tmp_path / "dev.jsonl"
    dev.write_text("".join(json.dumps(each) + "\n" for each in REQUESTS))
    command = [COMMAND, "distill", scratch / "teacher", "--out", tmp_path / "student"]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 2
    command += ["--unlabelled", scratch / "pool.txt", "--dev", dev, "--variations", "0", "--epochs", "6"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    lines = [" ".join(line.split()) for line in output.splitlines()]
    assert lines[:3] == [
        "teacher student",
        "dev: tags F1 100.00% 100.00%",
        "dev: intent accuracy 100.00% 100.00%",
    ]
    assert [line.split()[0] for line in lines[3:]] == ["parameters", "size", "one", "agreement"]
