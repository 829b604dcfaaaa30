"""Models that are written in Python, as model folders."""

import json
import pickle

import numpy as np
import onnxruntime
import pytest
from support import BINARIES, run

import plait
from plait import nn, optim, random
from plait.text import Corpus, to_tagger

TEXTS = ["fly to Oslo now", "Lima", "what is the fare to Zürich 42 x", "fare to Cape Town"]


def requests(cities):
    return [
        {
            "text": f"{words} {city}",
            "entities": [[len(words) + 1, len(f"{words} {city}"), "city"]],
            "intent": intent,
        }
        for words, intent in (("fly to", "book"), ("now fly me to", "book"), ("what is the fare to", "fare"))
        for city in cities
    ]


@pytest.fixture(scope="module")
def corpus():
    return Corpus(requests(["Oslo", "Lima", "Cape Town", "San Juan"]))


class Minimal(nn.Cell):
    state_widths = (6,)

    def __init__(self):
        self.input, self.recurrent = nn.Dense(6), nn.Dense(6)

    def prepare(self, x, context):
        return self.input(x, context)

    def step(self, x, state, context):
        return [plait.tanh(x + self.recurrent(state[0], context))]


class Joint(nn.Module):
    def __init__(self, corpus, *middle):
        self.word = nn.Embedding(len(corpus.words), 8, nn.normal(1))
        self.shape = nn.Embedding(len(corpus.shapes), 4, nn.normal(1))
        self.spelling = nn.Spelling(len(corpus.characters), 4)
        self.middle = nn.Sequential(*middle)
        self.tags, self.intents = nn.Dense(len(corpus.tags)), nn.Dense(len(corpus.intents))

    def __call__(self, batch, context):
        parts = self.word(batch.words), self.shape(batch.shapes), self.spelling(batch.characters)
        x = self.middle(batch.words.with_values(plait.concatenate([part.values for part in parts], 1)))
        return self.tags(x), self.intents(nn.MeanPool()(x).values)


MIDDLES = {
    "attention": lambda: (nn.Positions(), nn.SelfAttention(8, 2), nn.LayerNorm(), nn.Dropout(0.5)),
    "lstm": lambda: (nn.Bidirectional(nn.LSTM(5), nn.LSTM(5, peepholes=True)), nn.BatchNorm()),
    "own cell": lambda: (nn.Recurrence(Minimal(), backwards=True), nn.GRU(4)),
    "formula": lambda: (nn.Conv1d(6, 3, "gelu"), nn.Map(lambda x: plait.normalize(x) * plait.softmax(x))),
}


def built(corpus, *middle):
    return Joint(corpus, *middle).build(random.key(3), corpus.batch())


def probabilities(tagger, corpus):
    found = tagger.predict(
        [" ".join(corpus.tokenize(text)) for text in TEXTS], probabilities=True, tokenized=True
    )

    tags = [[row[tag] for tag in corpus.tags] for each in found for row in each["tag_probabilities"]]
    rankings = [{x["label"]: x["confidence"] for x in each["intents"]} for each in found]
    return tags, [[ranking[intent] for intent in corpus.intents] for ranking in rankings]


@pytest.mark.parametrize("middle", MIDDLES)
def test_every_form_of_the_tagger_gives_the_models_scores(middle, corpus, tmp_path):
    model = built(corpus, *MIDDLES[middle]())
    batch = corpus.encode(TEXTS)
    tags, intents = model(batch, nn.Context())
    tagger = to_tagger(model, corpus)
    tagger.save(tmp_path / "model")
    run(BINARIES / "plait", "quantize", tmp_path / "model", "--out", tmp_path / "int8")
    run(BINARIES / "plait", "export", tmp_path / "model", "--onnx", tmp_path / "model.onnx")
    forms = (
        tagger,
        plait.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(tagger)),
        plait.load(tmp_path / "int8"),
    )
    for form, tolerance in zip(forms, (1e-5, 1e-5, 1e-5, 0.03), strict=True):
        for found, scores in zip(probabilities(form, corpus), (tags.values, intents), strict=True):
            np.testing.assert_allclose(found, plait.softmax(scores), atol=tolerance)

    counts = batch.words.with_values(plait.asarray(batch.characters.layout.tolist()))
    spelled = batch.words.with_values(plait.to_padded(batch.characters))
    feed = {"words": batch.words, "shapes": batch.shapes, "characters": spelled, "character_counts": counts}
    feed = {name: np.asarray(plait.to_padded(rows)) for name, rows in feed.items()}
    feed["lengths"] = np.asarray(batch.words.layout.tolist())
    padded, exported = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
        ["tags.scores", "intent.scores"], feed
    )
    np.testing.assert_allclose(plait.from_padded(padded, batch.words.layout).values, tags.values, atol=1e-4)
    np.testing.assert_allclose(exported, intents, atol=1e-4)


def test_the_corpus_numbers_what_it_read(corpus):
    batch = corpus.batch([2])
    assert len(corpus) == 12
    assert [corpus.words[i] for i in batch.words.values.tolist()] == ["fly", "to", "cape", "town"]
    assert [corpus.shapes[i] for i in batch.shapes.values.tolist()] == ["a", "a", "Aa", "Aa"]
    assert "".join(corpus.characters[i] for i in batch.characters.values.tolist()) == "flytoCapeTown"
    assert [corpus.tags[i] for i in batch.tags.tolist()] == ["O", "O", "B-city", "I-city"]
    assert [corpus.intents[i] for i in batch.intents.tolist()] == ["book"]
    assert sum(len(each.intents) for each in corpus.minibatches(10, random.key(1))) == 12

    dev = Corpus(
        [{"text": "fly to Bern", "entities": [[7, 11, "town"]], "intent": "other"}], like=corpus
    ).batch()
    assert dev.words.values.tolist()[2] == corpus.unknown_word
    assert (dev.tags.tolist()[2], dev.intents.tolist()) == (-1, [-1])
    with pytest.raises(IndexError, match="no sentence 12"):
        corpus.batch([12])


def test_a_model_of_words_alone_needs_no_other_input_and_is_calibrated(corpus, tmp_path):
    layers = nn.Sequential(nn.Embedding(len(corpus.words), 8), nn.MeanPool(), nn.Dense(2))
    batch = corpus.batch()
    layers.build(random.key(1), batch.words)
    optimizer = optim.Adam(layers, learning_rate=0.02)
    for _ in range(8):
        optimizer.step(
            plait.grad(lambda m: plait.softmax_cross_entropy(m(batch.words).values, batch.intents))(layers)
        )

    def model(batch, context):
        return layers(batch.words, context).values

    plain, calibrated = (
        to_tagger(model, corpus, dev=dev) for dev in (None, requests(["Bern", "Rome", "Riga"]))
    )
    before = plain.predict("fly to Oslo")["intents"][0]
    assert (plain.labels, before["label"]) == ([], "book")
    assert calibrated.predict("fly to Oslo")["intents"][0]["confidence"] > before["confidence"] + 0.01
    layers.load_state({name: value * 0 for name, value in layers.state().items()})
    assert plain.predict("fly to Oslo")["intents"][0] == before
    plain.export_onnx(tmp_path / "model.onnx")
    inputs = onnxruntime.InferenceSession(tmp_path / "model.onnx").get_inputs()
    assert [each.name for each in inputs] == ["words", "lengths"]


def test_the_transitions_decide_the_tags(corpus):
    model = built(corpus)
    moves = np.full((4, 4), -np.inf, np.float32)
    outside, begin, inside = map(corpus.tags.index, ("O", "B-city", "I-city"))
    moves[3, outside] = moves[outside, begin] = moves[begin, inside] = moves[inside, 3] = 0
    assert to_tagger(model, corpus, transitions=moves).predict("fly to Oslo")["tags"] == [
        "O",
        "B-city",
        "I-city",
    ]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: plait.cumsum(x, 1), "cannot serve the operation 'cumsum'"),
        (lambda x: x - x.sum(0), "'sum' along the rows"),
        (lambda x: x / x.shape[0], "depends on the number of rows"),
    ],
)
def test_what_cannot_be_served_is_named(function, message, corpus):
    with pytest.raises(ValueError, match=message):
        to_tagger(built(corpus, nn.Map(function)), corpus)


def test_wrong_scores_are_refused(corpus):
    model = built(corpus)
    with pytest.raises(ValueError, match="a row for each token and 3 columns"):
        to_tagger(lambda batch, _: model.word(batch.words), corpus)
    with pytest.raises(TypeError, match="got list"):
        to_tagger(lambda *_: [], corpus)
    with pytest.raises(ValueError, match="transitions with a row and a column more"):
        to_tagger(model, corpus, transitions=np.zeros((3, 3)))


def test_the_folder_has_named_weights_and_cannot_be_trained_further(corpus, tmp_path):
    to_tagger(built(corpus), corpus).save(tmp_path / "model")
    (graph,) = (tmp_path / "model").glob("graph-*.json")
    assert {"word.table", "tags.weight"} <= set(json.loads(graph.read_text())["names"])
    with pytest.raises(ValueError, match="only that code can train it"):
        plait.train(requests(["Bern"]), init=tmp_path / "model", verbose=False)
