"""Taggers on pretrained encoders, and imported classifiers, with Transformers as the oracle."""

import json
import pickle
import shutil
import string
import subprocess

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
import torch
import transformers
from checkpoints import FAMILIES, POSITIONS, change_config, save_tiny
from support import BINARIES, SANITIZED, data_file, run

import plait

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
PLAIT = BINARIES / "plait"
TAGS = ["O", "B-x", "I-x"]


def requests(cities=("Oslo", "Li", "Ur Az", "Rom", "Bo Yu")):
    return [
        {
            "text": f"{words} {city}",
            "entities": [[len(words) + 1, len(f"{words} {city}"), "city"]],
            "intent": intent,
        }
        for words, intent in (("go to", "book"), ("I go to", "book"), ("fare of", "fare"), ("a fare", "fare"))
        for city in cities
    ]


def write(path, sentences):
    path.write_text("".join(json.dumps(each) + "\n" for each in sentences))
    return path


def weights_of(folder):
    (file,) = folder.glob("weights-*.safetensors")
    return safetensors.numpy.load_file(file)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    save_tiny(folder)
    # Random weights need a higher rate than pretrained ones.
    (folder / "fast.toml").write_text("optimizer.learning_rate = 0.003\n")
    return folder


def tuned(tiny, sentences, **options):
    return plait.train(
        sentences, **{"encoder": tiny, "config": tiny / "fast.toml", "verbose": False} | options
    )


@pytest.fixture(scope="module")
def joint(tiny, tmp_path_factory):
    """The encoder's folder is gone afterwards."""
    scratch = tmp_path_factory.mktemp("joint")
    copy = shutil.copytree(tiny, scratch / "encoder")
    tuned(copy, requests(), out=scratch / "model")
    shutil.rmtree(copy)
    return scratch / "model"


def test_slots_and_intents_are_learned_in_every_form_of_the_model(joint):
    tagger = plait.load(joint)
    for form in tagger, tagger.quantize(), tagger.quantize("float16"), pickle.loads(pickle.dumps(tagger)):
        scores = form.evaluate(requests())
        assert (scores["f1"], scores["intent_accuracy"]) == (1, 1)


def test_no_answer_depends_on_the_other_sentences(joint):
    texts = [each["text"] for each in requests()] + ["", "?", "go to " * 30, "x" * 99, "\u200b go"]
    for tagger in plait.load(joint), plait.load(joint).quantize():
        assert tagger.predict(texts) == [tagger.predict(text) for text in texts]


def test_the_export_reads_pieces_and_gives_our_answers(joint, tiny, tmp_path):
    tagger = plait.load(joint)
    tagger.export_onnx(tmp_path / "model.onnx")
    sentences = [["go", "to", "Ur", "Az"], ["fare"], ["I", "go", "to", "Oslo", "up"]]
    given = transformers.BertTokenizer.from_pretrained(tiny)(
        sentences, is_split_into_words=True, padding=True
    )
    firsts = [
        [given.word_ids(row).index(word) for word in range(len(words))] for row, words in enumerate(sentences)
    ]
    feed = {
        "pieces": np.array(given.input_ids),
        "piece_counts": np.sum(given.attention_mask, 1),
        "first_pieces": np.array([row + [99] * (5 - len(row)) for row in firsts]),
        "lengths": np.array([len(row) for row in firsts]),
    }
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    known = json.loads(session.get_modelmeta().custom_metadata_map["vocabularies"])["labels"]
    tags, intents = session.run(["tags.labels", "intent.probabilities"], feed)
    for row, ours in enumerate(tagger.predict(map(" ".join, sentences), tokenized=True)):
        assert [known["tags"][tag] for tag in tags[row] if tag >= 0] == ours["tags"]
        assert intents[row].max() == pytest.approx(ours["intents"][0]["confidence"], abs=1e-4)


def test_intents_alone_freeze_the_lower_half_and_export_without_tokens(tiny, tmp_path):
    sentences = [{"text": each["text"], "intent": each["intent"]} for each in requests()]
    tuned(tiny, sentences, out=tmp_path / "model").export_onnx(tmp_path / "model.onnx")
    after = weights_of(tmp_path / "model")
    changed = {
        name
        for name, before in plait.Encoder(tiny).state().items()
        if (after[f"encoder.{name}"] != np.asarray(before)).any()
    }
    assert {name.split(".attention")[0] for name in changed if "attention" in name} == {"layers.1"}
    assert all(name.startswith("layers.1.") for name in changed)
    inputs = onnxruntime.InferenceSession(tmp_path / "model.onnx").get_inputs()
    assert [each.name for each in inputs] == ["pieces", "piece_counts"]


def test_each_intent_starts_at_the_mean_of_its_sentences(tiny, tmp_path):
    (tmp_path / "still.toml").write_text("optimizer.learning_rate = 1e-12\ntraining.frozen = ['intents']\n")
    tagger = tuned(tiny, requests(), config=tmp_path / "still.toml", out=tmp_path / "model", epochs=1)
    model, split = (
        transformers.AutoModel.from_pretrained(tiny),
        transformers.BertTokenizer.from_pretrained(tiny),
    )
    unit = torch.nn.functional.normalize
    for intent, found in zip(
        tagger.intents, weights_of(tmp_path / "model")["intents.centroids"].T, strict=True
    ):
        texts = [each["text"] for each in requests() if each["intent"] == intent]
        rows = torch.cat(
            [model(**split(text, return_tensors="pt")).last_hidden_state.mean(1) for text in texts]
        )
        np.testing.assert_allclose(found, unit(unit(rows).sum(0), dim=0).detach(), atol=1e-5)


@pytest.mark.parametrize(("frozen_layers", "scored_on"), [(0, "held_out"), (1, "held_out"), (1, "folds")])
def test_a_stopped_run_resumes_to_the_same_model(frozen_layers, scored_on, tiny, tmp_path):
    config = tmp_path / "recipe.toml"
    config.write_text(
        f"training.frozen_layers = {frozen_layers}\noptimizer.schedule = 'constant'\n"
        f"training.one_fold_for_tags = {json.dumps(scored_on == 'folds')}\n"
    )
    sentences = requests([a + b for a in "ABCD" for b in "aeio"])
    whole = tuned(tiny, sentences, config=config, epochs=4, out=tmp_path / "whole")
    assert whole.training[scored_on] > 0
    tuned(tiny, sentences, config=config, epochs=2, out=tmp_path / "parts")
    save_tiny(tmp_path / "other", "roberta")
    for encoder, which in (None, "an"), (tmp_path / "other", "another"):
        with pytest.raises(ValueError, match=f"the run had {which} --encoder"):
            tuned(
                tiny, sentences, encoder=encoder, config=config, epochs=4, out=tmp_path / "parts", resume=True
            )
    tuned(tiny, sentences, config=config, epochs=4, out=tmp_path / "parts", resume=True)
    np.testing.assert_equal(weights_of(tmp_path / "parts"), weights_of(tmp_path / "whole"))


@pytest.mark.parametrize("to", [None, "int8"])
def test_a_saved_model_learns_a_new_intent(to, joint, tiny, tmp_path):
    (plait.load(joint).quantize(to) if to else plait.load(joint)).save(tmp_path / "base")
    more = requests() + [
        {"text": f"hi {name}", "entities": [], "intent": "greet"} for name in ("you", "all", "Al")
    ]
    assert plait.train(more, init=tmp_path / "base", verbose=False).evaluate(more)["intent_accuracy"] == 1
    assert plait.load(tmp_path / "base").intents == ["book", "fare"]
    with pytest.raises(ValueError, match="leave out --encoder or --init"):
        tuned(tiny, more, init=joint)


def test_known_values_folds_streams_and_long_sentences(tiny, tmp_path):
    long = {"tokens": ["go", "to", "Li"] * 20, "tags": ["O", "O", "B-city"] * 20, "intent": "book"}
    tagger = tuned(tiny, [*requests(), long], values={"city": ["Oslo", "Xy"]})
    assert tagger.predict(" ".join(long["tokens"]), tokenized=True)["tags"] == long["tags"]
    assert [span["text"] for span in tagger.predict("go to Xy")["spans"]] == ["Xy"]
    scores = plait.crossval(requests(), encoder=tiny, config=tiny / "fast.toml", folds=2, verbose=False)
    assert scores["intent_accuracy"] > 0.7
    corpus = write(tmp_path / "train.jsonl", requests())
    assert tuned(tiny, corpus, window=30).evaluate(corpus)["intent_accuracy"] == 1


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ("{type='embedding', width=4}, {type='softmax'}", "needs a layer of type 'encoder'"),
        ("{type='encoder'}, {type='crf'}", "put 'first_piece' or a pooling layer before it"),
        ("{type='embedding', width=4}, {type='first_piece'}, {type='crf'}", "needs the rows of an encoder"),
        ("{type='encoder'}, {type='encoder'}", "only one encoder"),
    ],
)
def test_a_recipe_that_does_not_fit_an_encoder(layers, message, tiny, tmp_path):
    (tmp_path / "recipe.toml").write_text(f"layers = [{layers}]")
    with pytest.raises((OSError, ValueError), match=message):
        tuned(tiny, requests(), config=tmp_path / "recipe.toml")


def test_the_printed_recipe_needs_an_encoder_and_takes_further_layers(tiny, tmp_path):
    recipe = run(PLAIT, "recipe", "--encoder").replace("0.0002", "0.003")
    config = tmp_path / "recipe.toml"
    config.write_text(recipe.replace('{ name = "tokens",', '{ type = "highway" },\n{ name = "tokens",'))
    with pytest.raises(OSError, match="needs --encoder"):
        plait.train(requests(), config=config, verbose=False)
    assert tuned(tiny, requests(), config=config).evaluate(requests())["f1"] > 0.9


def word_tags(model, split, words):
    given = split(words, is_split_into_words=True, return_tensors="pt")
    firsts = [given.word_ids().index(word) for word in range(len(words))]
    return model(given.input_ids).logits[0, firsts].softmax(1).detach().numpy()


def tag_table(prediction, labels):
    return [[row[label] for label in labels] for row in prediction["tag_probabilities"]]


@pytest.mark.parametrize("family", FAMILIES)
def test_imported_classifiers_give_the_probabilities_of_transformers(family, tmp_path):
    names = {"id2label": dict(enumerate(TAGS))}
    of_tokens = save_tiny(tmp_path / "tokens", family, "AutoModelForTokenClassification", **names)
    of_texts = save_tiny(tmp_path / "texts", family, "AutoModelForSequenceClassification", **names)
    split = transformers.BertTokenizer.from_pretrained(tmp_path / "tokens")
    for kind in "tokens", "texts":
        run(PLAIT, "import", tmp_path / kind, "--out", tmp_path / f"{kind}-model")
    text = "Go, to Oslo. Or?"
    found = plait.load(tmp_path / "tokens-model").predict(text, probabilities=True)
    np.testing.assert_allclose(
        tag_table(found, TAGS), word_tags(of_tokens, split, found["tokens"]), atol=1e-5
    )
    ranking = {
        x["label"]: x["confidence"] for x in plait.load(tmp_path / "texts-model").predict(text)["intents"]
    }
    expected = of_texts(split(text, return_tensors="pt").input_ids).logits[0].softmax(0).detach()
    np.testing.assert_allclose([ranking[label] for label in TAGS], expected, atol=1e-5)


def test_a_long_text_is_tagged_in_overlapping_windows(tmp_path):
    model = save_tiny(tmp_path, "bert", "AutoModelForTokenClassification", id2label=dict(enumerate(TAGS)))
    split = transformers.BertTokenizer.from_pretrained(tmp_path)
    words = list("abcdefghijklmnopqrstuvwxyzABCD")
    assert POSITIONS == 20  # so a window has 18 words, and shares 4 with the next
    expected = [*word_tags(model, split, words[:18])[:16], *word_tags(model, split, words[14:])[2:]]
    found = plait.import_tagger(tmp_path).predict(" ".join(words), probabilities=True)
    np.testing.assert_allclose(tag_table(found, TAGS), expected, atol=1e-5)


def test_an_imported_model_is_trained_further(tmp_path):
    save_tiny(tmp_path, "bert", "AutoModelForSequenceClassification", id2label={0: "book", 1: "fare"})
    plait.import_tagger(tmp_path).save(tmp_path / "model")
    (tmp_path / "fast.toml").write_text("optimizer.learning_rate = 0.003\n")
    sentences = [{"text": each["text"], "intent": each["intent"]} for each in requests()]
    tagger = plait.train(
        sentences, init=tmp_path / "model", config=tmp_path / "fast.toml", epochs=20, verbose=False
    )
    assert tagger.evaluate(sentences)["intent_accuracy"] == 1


def test_what_is_no_classifier_of_one_label_is_refused(tiny, tmp_path):
    with pytest.raises(OSError, match="without a classifier"):
        plait.import_tagger(tiny)
    save_tiny(tmp_path, "bert", "AutoModelForSequenceClassification", id2label={0: "a", 1: "a"})
    with pytest.raises(OSError, match="stands twice"):
        plait.import_tagger(tmp_path)
    change_config(tmp_path, problem_type="multi_label_classification")
    with pytest.raises(OSError, match="several labels at once"):
        plait.import_tagger(tmp_path)


def test_options_that_cannot_work_say_why(joint, tiny):
    with pytest.raises(OSError, match="pass it to --init"):
        tuned(joint, requests())
    sentences = [{"text": each["text"], "intent": each["intent"]} for each in requests()]
    with pytest.raises(ValueError, match="the training data marks none"):
        tuned(tiny, sentences, values={"city": ["Oslo"]})


def test_a_bad_encoder_harms_no_model(joint, tiny, tmp_path):
    out = shutil.copytree(joint, tmp_path / "model")
    encoder = shutil.copytree(tiny, tmp_path / "encoder")
    (encoder / "model.safetensors").write_bytes((tiny / "model.safetensors").read_bytes()[:-9])
    before = {file: file.read_bytes() for file in out.rglob("*") if file.is_file()}
    with pytest.raises(OSError, match=r"model\.safetensors"):
        tuned(encoder, requests(), out=out, overwrite=True)
    assert {file: file.read_bytes() for file in out.rglob("*") if file.is_file()} == before


def test_bert_base_ner_gives_the_word_tags_of_transformers():
    name = "dslim/bert-base-NER"
    model = transformers.AutoModelForTokenClassification.from_pretrained(name)
    split = transformers.AutoTokenizer.from_pretrained(name)
    lines = data_file("nlu/web/test.jsonl").read_text().splitlines()[:20]
    sentences = [json.loads(line)["text"].split() for line in lines]
    found = plait.import_tagger(name).predict(map(" ".join, sentences), tokenized=True)
    expected = [
        [model.config.id2label[tag] for tag in word_tags(model, split, words).argmax(1)]
        for words in sentences
    ]
    assert [each["tags"] for each in found] == expected
    assert any(each["spans"] for each in found)


def test_bert_base_ner_finds_names_inside_joined_words():
    texts = [
        "Merkel's visit to the London-based firm",
        "An anti-Trump rally",
        "Google\N{RIGHT SINGLE QUOTATION MARK}s office moved to Oslo",
    ]
    found = plait.import_tagger("dslim/bert-base-NER").predict(texts)
    oracle = transformers.pipeline("ner", "dslim/bert-base-NER", aggregation_strategy="first")
    assert [[(span["start"], span["end"], span["label"]) for span in each["spans"]] for each in found] == [
        [(span["start"], span["end"], span["entity_group"]) for span in oracle(text)] for text in texts
    ]
    assert found[0]["spans"][0]["text"] == "Merkel"


def test_words_of_many_pieces_take_little_memory_in_bulk(tmp_path):
    tagger = plait.train(requests(["Oslo"]), encoder=MINILM, epochs=1, verbose=False).quantize()
    tagger.save(tmp_path / "model")
    # Each is one token, and up to 90 pieces.
    hashes = ["".join(f"{'qxz'[line % 3]}{digit}" for digit in f"{7**line:045}"[-45:]) for line in range(100)]
    assert tagger.predict(hashes[:30], probabilities=True) == [
        tagger.predict(text, probabilities=True) for text in hashes[:30]
    ]

    def peak_kilobytes(lines):
        command = ["time", "-f", "%M", PLAIT, "predict", tmp_path / "model", "--threads", "1"]
        return int(
            subprocess.run(command, input="\n".join(lines).encode(), capture_output=True, check=True).stderr
        )

    # All at once would take 13 kB for each piece.
    assert SANITIZED or peak_kilobytes(hashes) < peak_kilobytes(hashes[:1]) + 50_000


def test_turning_away_from_random_strings_changes_no_ranking(tiny, tmp_path):
    sentences = [each | {"intent": each["text"][:3]} for each in requests()]
    texts = [f"{each['text']} {other}" for each in sentences for other in ("", "Zed Qux", "fare go")]
    answers = []
    # Frozen centroids are not turned.
    for frozen in "", "training.frozen = ['intents']":
        (tmp_path / "still.toml").write_text(f"optimizer.learning_rate = 1e-12\n{frozen}")
        answers.append(tuned(tiny, sentences, config=tmp_path / "still.toml", epochs=1).predict(texts))
    for turned, still in zip(*answers, strict=True):
        assert [each["label"] for each in turned["intents"]] == [each["label"] for each in still["intents"]]
    assert answers[0][0]["intent_confidence"] != pytest.approx(answers[1][0]["intent_confidence"], abs=1e-3)


def test_sentences_that_look_like_random_strings_keep_their_confidence(tmp_path):
    examples = {
        "weather": ("jaka jest pogoda", "czy jutro bedzie padac", "prognoza pogody", "czy dzis jest zimno"),
        "music": ("wlacz muzyke", "zagraj piosenke", "pusc jakas muzyke", "odtworz moja playliste"),
    }
    sentences = [{"text": text, "intent": intent} for intent, texts in examples.items() for text in texts]
    confidences = []
    # Frozen centroids are not turned.
    for frozen in "", "training.frozen = ['intents']":
        (tmp_path / "recipe.toml").write_text(frozen)
        tagger = plait.train(sentences, encoder=MINILM, config=tmp_path / "recipe.toml", verbose=False)
        confidences.append([tagger.predict(each["text"])["intent_confidence"] for each in sentences])
    assert confidences[0] == pytest.approx(confidences[1], abs=0.15)


def test_minilm_knows_words_that_no_sentence_held():
    sentences = [
        {"text": text, "intent": intent}
        for intent, texts in {
            "music": ("play some jazz", "put on my playlist", "I want to hear a song"),
            "weather": ("will it rain today", "how cold is it outside", "what is the forecast"),
        }.items()
        for text in texts
    ]
    tagger = plait.train(sentences, encoder=MINILM, verbose=False)
    for form in tagger, tagger.quantize():
        assert [each["intent"] for each in form.predict(["Beatles album", "any snow tomorrow?"])] == [
            "music",
            "weather",
        ]
        unlike = form.predict(["xqzt wvk", "transfer money to my account", "who is the president"])
        assert max(each["intents"][0]["confidence"] for each in unlike) < 0.7


def test_among_few_intents_random_strings_are_not_taken_for_a_greeting():
    examples = {
        "greet": ("hi", "hello there", "hey", "good morning", "yo", "hiya, how are you"),
        "balance": ("what is my balance", "how much money do I have", "show my account balance"),
    }
    sentences = [{"text": text, "intent": intent} for intent, texts in examples.items() for text in texts]
    tagger = plait.train(sentences, encoder=MINILM, verbose=False)
    generator = np.random.default_rng(0)
    strings = [
        "".join(generator.choice(list(f"{string.ascii_lowercase}     "), size)) for size in range(5, 45)
    ]
    assert np.mean([each["intent_confidence"] >= 0.7 for each in tagger.predict(strings)]) <= 0.05
    real = tagger.predict(["hello", "how much is left in my account?"], intent_threshold=0.7)
    assert [each["intent"] for each in real] == list(examples)
