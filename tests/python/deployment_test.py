"""ONNX export, with ONNX Runtime as the oracle; int8; and the memory of a long pipe."""

import contextlib
import json
import random
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from support import COMMAND, ROOT, SANITIZED, data_file, run

import plait

sys.path.append(str(ROOT / "examples"))
import onnx_predict

WORDS = "fly from to Oslo oslo new york St. louis 7:30 Zürich\u2019s O'Brien x-ray 🙂 ? AA123 " + "long" * 9

pytestmark = pytest.mark.filterwarnings("ignore:.*no head for the intents")

# Generated and model-labelled.
SENTENCES = [
    {"tokens": [verb, "to", *city], "tags": ["O", "O", "B-to", *["I-to"] * (len(city) - 1)], "intent": verb}
    for verb in ("fly", "drive", "Go")
    for city in (["Oslo"], ["new", "york"], ["St.", "louis"], ["Zürich"], ["gate", "12"])
]

EMBEDDING = "{name='in', type='embedding', width=6, deviation=1}"
RECIPES = {
    "batch norm": "{type='batch_norm'}, {type='bilstm', width=5, initial_state=0.1}, {type='batch_norm'}",
    "peepholes": "{type='stabilizer'}, {type='lstm', width=5, peepholes=true, self_stabilize=true}",
    "shared": "{name='a', type='lstm', width=6}, {same_as='a', backwards=true}",
    "windows": "{type='batch_norm'}, {type='lookahead'}, {type='convolution', width=4, window=4}",
    "activations": ", ".join(
        f"{{type='dense', width=7, activation='{name}'}}" for name in ("gelu", "tanh", "relu", "sigmoid")
    ),
    "layer norm": "{type='layer_norm'}, {type='stabilizer'}, {type='dropout', rate=0.2}",
    "pools": ", ".join(
        f"{{type='{name}', input='in'}}" for name in ("first", "last", "max_pool", "mean_pool")
    )
    + ", {type='dropout', rate=0.1, input=['first', 'in', 'last', 'max_pool', 'mean_pool']}",
    "projection": "{type='bilstm', width=4, cell_width=6, peepholes=true, initial_state=0.3}",
    "float64": "{type='lstm', width=4, dtype='float64'}",
}


ON_EACH_ROW = [
    "type='dense', width=7, activation='gelu'",
    *(f"type='{name}'" for name in ("highway", "stabilizer", "layer_norm", "batch_norm")),
    "type='dropout', rate=0.1",
]
ALONG_TOKENS = [
    "type='lookahead'",
    "type='positions'",
    "type='positions', learned=5",
    "type='convolution', width=5, window=2, activation='tanh'",
    "type='attention', width=6, heads=3",
    "type='attention', width=4, causal=true, dropout=0.1",
    "type='gru', width=5, initial_state=0.2",
    "type='gru', width=3, backwards=true",
    "type='lstm', width=4, backwards=true, cell_width=6, initial_state=0.1",
    "type='bilstm', width=3, tied=true, peepholes=true",
]


def random_layers(seed):
    generator = random.Random(seed)
    features = ["shape", "spelling", "known_values", "vectors"]
    layers = [f"name='{name}', type='{name}', width=3" for name in features]
    inputs = ["in", *features]
    for index in range(generator.randint(1, 4)):
        layers.append(f"name='l{index}', {generator.choice(ON_EACH_ROW + ALONG_TOKENS)}, input={inputs}")
        inputs = [f"l{index}"]
        if generator.random() < 0.3:
            layers.append(f"name='r{index}', type='highway', residual='l{index}'")
            inputs = [f"r{index}"]
        if generator.random() < 0.3:
            layers.append(f"type='{generator.choice(['first', 'last', 'max_pool', 'mean_pool'])}'")
            layers.append(f"name='s{index}', {generator.choice(ON_EACH_ROW)}")
            inputs.append(f"s{index}")
    return ", ".join(f"{{{layer}}}" for layer in [*layers, f"type='softmax', input={inputs}"])


def train(folder, layers, more="", **options):
    (folder / "recipe.toml").write_text(
        f"layers = [{EMBEDDING}, {layers}]\n[optimizer]\nlearning_rate=0.05\n{more}"
    )
    return plait.train(SENTENCES, config=folder / "recipe.toml", epochs=5, verbose=False, **options)


def exported(tagger, folder):
    tagger.export_onnx(folder / "model.onnx")
    model = onnx.load(folder / "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert [each.domain for each in model.opset_import] == [""]
    return onnx_predict.Tagger(str(folder / "model.onnx"))


def random_sentences(lengths, seed=1):
    generator = random.Random(seed)
    return [generator.choices(WORDS.split(), k=length) for length in lengths]


def assert_same_labels(tagger, theirs, sentences):
    ours = tagger.predict(map(" ".join, sentences), tokenized=True)
    found = [
        each
        for start in range(0, len(sentences), 64)
        for each in theirs.predict(sentences[start : start + 64])
    ]
    assert [each["tags"] for each in found] == [each["tags"] for each in ours]
    if "intent" in found[0]:
        pairs = [(a["intent"], b["intent"]) for a, b in zip(found, ours, strict=True) if b["tokens"]]
        assert [a for a, _ in pairs] == [b for _, b in pairs]


@pytest.mark.parametrize("name", RECIPES)
def test_one_export_gives_our_probabilities_at_any_lengths(name, tmp_path):
    tagger = train(tmp_path, RECIPES[name] + ", {type='softmax'}")
    assert_same_probabilities(tagger, exported(tagger, tmp_path))


@pytest.mark.parametrize("seed", range(40))
def test_a_random_recipe_exports_with_our_probabilities(seed, tmp_path):
    (tmp_path / "vectors.txt").write_text("oslo 1 2 3\nSt. -1 0 2\nx-ray 0 3 1\n")
    extras = {"values": {"to": ["New York", "Oslo"]}, "vectors": tmp_path / "vectors.txt"}
    tagger = train(tmp_path, random_layers(seed), **extras)
    assert_same_probabilities(tagger, exported(tagger, tmp_path))


def test_the_random_recipes_hold_every_type_that_reads_text():
    table = (ROOT / "src/plait/recipe/layer_types.cpp").read_text()
    types = set(re.findall(r'\{"(\w+)",\s+(?:embeds|maps|scans|pools),', table))
    used = set(re.findall(r"type='(\w+)'", EMBEDDING + "".join(map(random_layers, range(40)))))
    assert len(types) > 20
    # These need a checkpoint. The tests of fine-tuning and of distillation export them.
    assert types - used == {"encoder", "subwords"}


def assert_same_probabilities(tagger, theirs):
    for lengths in ([1], [7, 2, 30], [0], [0, 3]):
        sentences = random_sentences(lengths)
        feed = theirs.feed(sentences)
        feed["words"][np.arange(feed["words"].shape[1]) >= feed["lengths"][:, None]] = 999
        (table,) = theirs.session.run(["tags.probabilities"], feed)
        ours = tagger.predict(map(" ".join, sentences), tokenized=True, probabilities=True)
        for rows, prediction in zip(table, ours, strict=True):
            for row, expected in zip(rows, prediction["tag_probabilities"], strict=False):
                assert dict(zip(theirs.known["labels"]["tags"], row, strict=True)) == pytest.approx(
                    expected, abs=1e-4
                )


@pytest.mark.parametrize("markers", ["", "begin='BOS'", "begin='BOS'\nend='EOS'"])
def test_the_crf_decodes_between_the_markers(markers, tmp_path):
    tagger = train(tmp_path, "{type='bilstm', width=4}, {type='crf'}", f"[data.words]\n{markers}")
    assert_same_labels(tagger, exported(tagger, tmp_path), random_sentences([0, 1, 2, 40, *range(20)]))


def test_the_default_model_with_values_and_vectors(tmp_path):
    (tmp_path / "vectors.txt").write_text("oslo 1 2 3\nSt. -1 0 2\nx-ray 0 3 1\n")
    values = {"to": ["New York", "st louis", "Oslo", "o'brien x ray"]}
    tagger = plait.train(SENTENCES, values=values, vectors=tmp_path / "vectors.txt", epochs=8, verbose=False)
    theirs = exported(tagger, tmp_path)
    sentences = [*random_sentences(range(1, 25)), ["fly", "to", "new", "york"], ["St.", "?", "louis"]]
    assert_same_labels(tagger, theirs, [[], *sentences])
    (table,) = theirs.session.run(["intent.probabilities"], theirs.feed(sentences))
    ours = tagger.predict(map(" ".join, sentences), tokenized=True)
    np.testing.assert_allclose(table.max(axis=1), [each["intent_confidence"] for each in ours], atol=1e-4)


@pytest.fixture(scope="module")
def atis_sentences():
    return [line.split() for line in data_file("slu/atis/test/seq.in").read_text().splitlines()]


def test_bilstm_on_the_whole_test_set(atis_sentences, tmp_path):
    recipe = ROOT / "recipes" / "atis" / "bilstm.toml"
    tagger = plait.train(
        data_file("atis/atis.train.ctf"), config=recipe, out=tmp_path / "model", verbose=False
    )
    assert_same_labels(tagger, exported(tagger, tmp_path), atis_sentences)

    report = json.loads(run(COMMAND, "quantize", tmp_path / "model", "--out", tmp_path / "small", "--json"))
    assert 3 * report["bytes"] < sum(file.stat().st_size for file in (tmp_path / "model").glob("*.*"))
    test = data_file("atis/atis.test.ctf")
    assert plait.load(tmp_path / "small").evaluate(test)["f1"] > tagger.evaluate(test)["f1"] - 0.005


def test_the_default_model_on_the_whole_test_set(atis_sentences, tmp_path):
    tagger = plait.train(data_file("slu/atis/train"), epochs=2, verbose=False)
    assert_same_labels(tagger, exported(tagger, tmp_path), atis_sentences)


def test_the_example_runs_on_what_the_command_exports(tmp_path):
    run(COMMAND, "export", ROOT / "tests" / "tasks" / "model-v2", "--onnx", tmp_path / "model.onnx")
    output = run(sys.executable, onnx_predict.__file__, tmp_path / "model.onnx", input="Fare to Oslo\n")
    assert json.loads(output) == {"tags": ["O", "O", "B-to"], "intent": "fare"}


def test_the_example_gives_our_tags_or_refuses_the_text(tmp_path):
    tagger = plait.train(SENTENCES, epochs=20, verbose=False)
    theirs = exported(tagger, tmp_path)
    words = [*WORDS.split(), "Oslo,", "Oslo.", "-18", "(Oslo)", "北京", "12", ".", "new-york", "12kg"]
    generator = random.Random(1)
    accepted = 0
    for line in (" ".join(generator.choices(words, k=3)) for _ in range(300)):
        with contextlib.suppress(ValueError):
            tokens = theirs.split(line)
            ours = tagger.predict(line)
            assert (tokens, theirs.predict([tokens])[0]["tags"]) == (ours["tokens"], ours["tags"])
            accepted += 1
    assert 10 < accepted < 100
    command = [sys.executable, onnx_predict.__file__, tmp_path / "model.onnx"]
    refused = subprocess.run(command, input="fly to Oslo!\n", capture_output=True, text=True)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "line 1: 'Oslo!' is not a plain word" in refused.stderr
    assert json.loads(run(*command, "--tokenized", input="fly to Oslo !\n"))["tags"][2] == "B-to"


def test_the_export_mixes_in_the_ngrams_as_we_do(tmp_path):
    tagger = plait.train(SENTENCES, epochs=5, verbose=False)
    for model in tagger, tagger.quantize():
        theirs = exported(model, tmp_path)
        sentences = [*random_sentences([1, 3, 9, 2]), ["xyzzy"], ["é" * 40]]
        (table,) = theirs.session.run(["intent.probabilities"], theirs.feed(sentences))
        for row, ours in zip(table, model.predict(map(" ".join, sentences), tokenized=True), strict=True):
            expected = {each["label"]: each["confidence"] for each in ours["intents"]}
            found = dict(zip(theirs.known["labels"]["intent"], row, strict=True))
            assert found == pytest.approx(expected, abs=1e-4 if model is tagger else 0.01)


def test_the_export_raises_the_gaps_of_many_intents_as_we_do(tmp_path):
    dev = data_file("nlu/banking-10/dev.jsonl")
    corpus = data_file("nlu/banking-10/train.jsonl")
    tagger = plait.train(corpus, dev=dev, out=tmp_path / "model", epochs=2, verbose=False)
    (config,) = (tmp_path / "model").glob("config-*.json")
    assert json.loads(config.read_text())["mix"]["power"] < 0.9
    theirs = exported(tagger, tmp_path)
    sentences = [text.split() for text in ("where is my card", "top up", "xyzzy", "card qzxv wkjq pfft")]
    (table,) = theirs.session.run(["intent.probabilities"], theirs.feed(sentences))
    for row, ours in zip(table, tagger.predict(map(" ".join, sentences), tokenized=True), strict=True):
        expected = {each["label"]: each["confidence"] for each in ours["intents"]}
        assert dict(zip(theirs.known["labels"]["intent"], row, strict=True)) == pytest.approx(
            expected, abs=1e-4
        )


def test_a_layer_that_cannot_be_exported_is_named_and_the_old_file_stays(tmp_path):
    (tmp_path / "numbers.ctf").write_text("0 |x 0.5 |tags 1:1\n0 |x -1 |tags 0:1\n")
    (tmp_path / "tags.wl").write_text("low\nhigh\n")
    (tmp_path / "recipe.toml").write_text(
        "layers = [{name='sound', type='dense_stream', stream='x', size=1}, {type='softmax'}]\n"
        "data.tags = {stream='tags', vocabulary='tags.wl'}"
    )
    tagger = plait.train(tmp_path / "numbers.ctf", config=tmp_path / "recipe.toml", verbose=False)
    (tmp_path / "model.onnx").write_text("old")
    with pytest.raises(ValueError, match="cannot export the layer 'sound'"):
        tagger.export_onnx(tmp_path / "model.onnx", overwrite=True)
    assert (tmp_path / "model.onnx").read_text() == "old"


@pytest.mark.parametrize(("name", "message"), [("absent/model.onnx", "no folder"), (".", "not a plain file")])
def test_a_place_that_cannot_be_written(name, message, tmp_path):
    with pytest.raises(OSError, match=message):
        plait.load(ROOT / "tests" / "tasks" / "model-v2").export_onnx(tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def peak_kilobytes(lines, threads):
    """Of the command, while it tags so many lines of ten tokens, each with a word that it has never seen."""
    source = subprocess.Popen(
        ["seq", "-f", "what is the fare from boston to gate%.0f today please", str(lines)],
        stdout=subprocess.PIPE,
    )
    model = ROOT / "tests" / "tasks" / "model-v3"
    command = ["time", "-f", "%M", COMMAND, "predict", model, "--threads", str(threads)]
    with source:
        return int(
            subprocess.run(
                command, stdin=source.stdout, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
            ).stderr
        )


@pytest.mark.skipif(SANITIZED, reason="a sanitizer holds freed memory back")
@pytest.mark.parametrize(("threads", "margin"), [(1, 3000), (2, 8000)])
def test_a_long_pipe_takes_no_more_memory_than_a_short_one(threads, margin):
    # One thread may keep ten bytes a line. The peak of two moves by two huge pages with how they overlap, and
    # their margin is still less than the smallest allocation for each line.
    assert peak_kilobytes(340_000, threads) < peak_kilobytes(40_000, threads) + margin
