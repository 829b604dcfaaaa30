"""Canonical values, roles, groups, tables and patterns. The corpora are generated and model-labelled."""

import itertools
import json
import pickle
import random
import re
import subprocess
import sys

import pytest
from checkpoints import save_tiny
from support import COMMAND, ROOT, data_file, run

import plait

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RECIPE = """
layers = [
  { name = "word", type = "embedding", width = 16 },
  { name = "values", type = "known_values", width = 8 },
  { name = "encoder", type = "bilstm", width = 16, input = ["word", "values"] },
  { name = "sentence", type = "max_pool" },
  { name = "slots", type = "crf", input = "encoder", optional = true },
  { name = "intents", type = "softmax", input = "sentence", optional = true },
]
data.words = { unknown = "<unk>", normalize = true }
augment = { swap = 0.5, word_dropout = 0.5 }
training = { epochs = 30, minibatch = 60 }
optimizer = { type = "adam", learning_rate = 0.02 }
"""
CITIES = ("Oslo", "NYC", "Rome", "Lima")


def city(name, role):
    return f'[{name}]{{"entity": "city", "role": "{role}"}}'


TRIPS = {
    "fly": [
        form.format(city(start, "from"), city(end, "to"))
        for start, end in itertools.permutations(CITIES, 2)
        for form in ("fly from {} to {}", "to {1} out of {0} please")
    ],
    "weather": [f"weather in [{name}](city)" for name in CITIES] + ["rain in [Roma](city:Rome) today"],
    "track": [f"where is [AB-{number}](ticket) now" for number in (123, 907, 555)],
}
GLOSSARY = (
    ("synonym", "New York", ["NYC"]),
    ("lookup", "city", ["Cape Town"]),
    ("regex", "ticket", [r"\bAB-\d+"]),
)
QUESTION = "to nyc out of Oslo please"
ANSWER = [("city", "New York", "to"), ("city", "Oslo", "from")]


def write_rasa(file, intents, *blocks):
    blocks = [*(("intent", name, examples) for name, examples in intents.items()), *blocks]
    file.write_text(
        "nlu:\n"
        + "".join(
            f"- {kind}: {name}\n  examples: |\n" + "".join(f"    - {each}\n" for each in examples)
            for kind, name, examples in blocks
        )
    )
    return file


def found(tagger, text, key="role"):
    return [(span["label"], span["value"], span.get(key)) for span in tagger.predict(text)["spans"]]


def assert_knows_trips(tagger):
    assert found(tagger, QUESTION) == ANSWER
    assert found(tagger, "rain in roma today") == [("city", "Rome", None)]
    assert ("ticket", "ab-42", None) in found(tagger, "where is ab-42 now")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("entities")
    (folder / "small.toml").write_text(RECIPE)
    write_rasa(folder / "trips.yml", TRIPS, *GLOSSARY)
    return folder


@pytest.fixture(scope="module")
def train(scratch):
    return lambda corpus, **options: plait.train(
        corpus, **{"config": scratch / "small.toml", "verbose": False, "threads": 1} | options
    )


@pytest.fixture(scope="module")
def trips(scratch, train):
    return train(scratch / "trips.yml", out=scratch / "model")


def test_the_rasa_project_gives_the_value_credit(tmp_path):
    project = data_file("formats/rasa-project")
    subprocess.run([COMMAND, "train", "--train", project, "--out", tmp_path], check=True, capture_output=True)
    (span,) = json.loads(run(COMMAND, "predict", tmp_path, "--json", input="pay my credit card"))["spans"]
    assert (span["label"], span["text"], span["value"]) == ("account_type", "credit card", "credit")
    assert run(COMMAND, "predict", tmp_path, input="pay my credit card") == (
        "pay my [credit card](account_type:credit)\tpay_cc\n"
    )


def test_values_and_roles_outlast_saving_pickling_and_quantizing(trips, scratch, tmp_path):
    assert_knows_trips(trips)
    expected = trips.predict(QUESTION)
    assert all(0.8 < span["role_confidence"] <= 1 for span in expected["spans"])
    for copy in plait.load(scratch / "model"), pickle.loads(pickle.dumps(trips)):
        assert copy.predict(QUESTION) == expected
    trips.quantize().save(tmp_path)
    assert_knows_trips(plait.load(tmp_path))
    best = trips.predict(QUESTION, n_best=2)["n_best"][0]["spans"]
    assert [(span["label"], span["value"], span["role"]) for span in best] == ANSWER


def test_the_command_prints_rasas_markup_also_for_records(trips, scratch):
    printed = run(COMMAND, "predict", scratch / "model", "--format", "csv", input=f"id,text\n7,{QUESTION}\n")
    record, marked, intent = printed.rstrip("\n").split("\t")
    assert (record, intent, re.sub(r"{.*?}", "", marked)) == ("7", "fly", "to [nyc] out of [Oslo] please")
    assert list(map(json.loads, re.findall(r"{.*?}", marked))) == [
        {"entity": "city", "value": "New York", "role": "to"},
        {"entity": "city", "role": "from"},
    ]


def test_a_role_is_scored_only_with_its_span(trips, tmp_path):
    gold = [
        f"fly from {city('Oslo', 'from')} to {city('Rome', 'to')}",
        f"fly from {city('Lima', 'to')} {city('to Oslo', 'to')}",
    ]
    roles = trips.evaluate(write_rasa(tmp_path / "test.yml", {"fly": gold}))["roles"]
    assert (roles["precision"], roles["recall"]) == (0.5, 0.5)
    assert roles["labels"]["city.to"] == {"precision": 0.5, "recall": 1 / 3, "f1": 0.4, "support": 3}


def test_folds_and_held_out_sentences_never_saw_their_own_roles(scratch, train, tmp_path):
    draw = random.Random(1)
    words = ["".join(draw.choices("abcdefgh", k=6)) for _ in range(120)]
    noise = [f"{word} {city('Oslo', draw.choice('xy'))}" for word in words]
    corpus = write_rasa(tmp_path / "noise.yml", {"a": noise})
    (tmp_path / "hold.toml").write_text(RECIPE.replace("minibatch = 60", "minibatch = 60, hold_out = 0.4"))
    assert plait.crossval(corpus, config=scratch / "small.toml", epochs=5, verbose=False)["roles"]["f1"] < 0.7
    tagger = train(corpus, config=tmp_path / "hold.toml", epochs=5)
    assert tagger.training["dev"]["roles"]["f1"] < 0.7
    assert tagger.evaluate(corpus)["roles"]["f1"] > 0.95


def test_groups_are_learned(train, tmp_path):
    draw = random.Random(1)

    def order():
        pizzas = [
            [("size", draw.choice(["small", "large"]))]
            + [("topping", each) for each in draw.sample(["ham", "olives", "corn"], draw.randint(1, 2))]
            for _ in range(draw.randint(1, 3))
        ]
        marked = [
            [f'[{text}]{{"entity": "{label}", "group": "{number}"}}' for label, text in pizza]
            for number, pizza in enumerate(pizzas, 1)
        ]
        return " and ".join(f"a {size} one with {' and '.join(toppings)}" for size, *toppings in marked)

    tagger = train(write_rasa(tmp_path / "nlu.yml", {"order": [order() for _ in range(30)]}), epochs=10)
    text = "a large one with ham and corn and a small one with ham and a small one with olives and corn"
    assert "".join(group for _, _, group in found(tagger, text, "group")) == "11122333"
    assert (
        tagger.evaluate(write_rasa(tmp_path / "test.yml", {"order": [order() for _ in range(30)]}))["groups"][
            "f1"
        ]
        > 0.95
    )


def test_a_corpus_that_streams_teaches_values_and_roles(train, tmp_path):
    def request(start, end):
        entities = [
            {"start": 5, "end": 5 + len(start), "label": "city", "role": "from", "value": start.upper()},
            {"start": 9 + len(start), "end": 9 + len(start + end), "label": "city", "role": "to"},
        ]
        return json.dumps({"text": f"from {start} to {end}", "entities": entities}) + "\n"

    (tmp_path / "in.jsonl").write_text(
        "".join(itertools.starmap(request, itertools.permutations(CITIES, 2))) * 5
    )
    tagger = train(tmp_path / "in.jsonl", window=100, epochs=5)
    assert found(tagger, "from Lima to Oslo") == [("city", "LIMA", "from"), ("city", "OSLO", "to")]


def test_further_training_keeps_what_it_does_not_replace(trips, scratch, train, tmp_path):
    more = TRIPS | {"stop": [f"change in {city(name, 'via')}" for name in CITIES]}
    corpus = write_rasa(
        tmp_path / "more.yml", more, ("synonym", "Lima, Peru", ["Lima"]), ("regex", "gate", ["G[0-9]+"])
    )
    tagger = train(corpus, init=scratch / "model", epochs=10)
    assert_knows_trips(tagger)
    assert found(tagger, "change in Lima") == [("city", "Lima, Peru", "via")]
    assert tagger.labels == ["city", "ticket", "gate"]
    plain = [{"tokens": ["weather", "in", "Oslo"], "tags": ["O", "O", "B-city"], "intent": "weather"}]
    assert_knows_trips(train(plain, init=scratch / "model", epochs=1))


def test_a_resumed_run_ends_the_same_and_refuses_other_patterns(scratch, train, tmp_path):
    options = {"out": tmp_path / "model", "values": {"city": {"Oslo": "OSL"}}}
    whole = train(scratch / "trips.yml", epochs=12, values=options["values"])
    train(scratch / "trips.yml", epochs=6, **options)
    other = write_rasa(tmp_path / "other.yml", TRIPS, *GLOSSARY, ("regex", "gate", ["G[0-9]+"]))
    with pytest.raises(ValueError, match="other look-up tables or patterns"):
        train(other, epochs=12, resume=True, **options)
    resumed = train(scratch / "trips.yml", epochs=12, resume=True, **options)
    assert resumed.predict(QUESTION) == whole.predict(QUESTION)
    assert found(resumed, QUESTION)[1] == ("city", "OSL", "from")


def test_an_encoder_and_its_student_have_them_too(scratch, tmp_path):
    save_tiny(tmp_path / "encoder")
    (tmp_path / "fast.toml").write_text("optimizer.learning_rate = 0.003\n")
    options = {"verbose": False, "threads": 1}
    teacher = plait.train(
        scratch / "trips.yml", encoder=tmp_path / "encoder", config=tmp_path / "fast.toml", folds=0, **options
    )
    student = plait.distill(
        teacher, scratch / "trips.yml", config=scratch / "small.toml", variations=200, epochs=5, **options
    )
    for tagger in teacher, student:
        assert found(tagger, "to NYC out of Oslo please") == ANSWER
        assert ("ticket", "AB-42", None) in found(tagger, "where is AB-42 now")


def test_a_look_up_table_teaches_values_that_no_sentence_has(trips):
    assert found(trips, "fly from cape town to Rome") == [
        ("city", "cape town", "from"),
        ("city", "Rome", "to"),
    ]


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("plain.txt", "NYC\tNew York, NY\nOslo\n€\tEUR\n"),
        ("windows.tsv", '\ufefftext\tvalue\r\n NYC \t"New York, NY"\t\r\n\r\nOslo\t'),
        ("comma.csv", 'NYC,"New York, NY"\nOslo,\n'),
        ("reversed.csv", 'Canonical,Synonym\n"New York, NY",NYC\nOslo,\n'),
        ("german.csv", "sep=;\nNYC;New York, NY\nOslo;\n"),
    ],
)
def test_a_second_column_gives_canonical_forms(name, contents, train, tmp_path):
    (tmp_path / name).write_bytes(contents.encode())
    corpus = write_rasa(tmp_path / "nlu.yml", TRIPS, ("synonym", "overruled", ["nyc"]))
    tagger = train(corpus, values={"city": tmp_path / name}, epochs=10)
    assert found(tagger, "to nyc out of OSLO please") == [
        ("city", "New York, NY", "to"),
        ("city", "Oslo", "from"),
    ]


@pytest.mark.parametrize(
    ("name", "contents", "problem"),
    [
        ("list.tsv", "a\tb\tc", ":1: .* got 3 columns"),
        ("list.tsv", "a\tb\n\na\tc", ":3: 'a' has two canonical forms"),
        ("list.tsv", "a,b\nc,d", ": the lines have no tab, but each has a ','"),
        ("list.csv", "Oslo\nWashington, D.C.\n", ":2: this line has a ',', but line 1 has none"),
    ],
)
def test_a_doubtful_list_is_refused(name, contents, problem, scratch, train, tmp_path):
    (tmp_path / name).write_text(contents)
    with pytest.raises(OSError, match=name + problem):
        train(scratch / "trips.yml", values={"city": tmp_path / name})


def test_a_list_of_one_column_changes_no_value(scratch, train, tmp_path):
    (tmp_path / "list.txt").write_text("Oslo\nRome, Italy\n")
    tagger = train(scratch / "trips.yml", values={"city": tmp_path / "list.txt"}, epochs=10)
    assert found(tagger, "weather in OSLO") == [("city", "OSLO", None)]


@pytest.mark.parametrize("title", ["City", "name", '"Value"'])
def test_a_spreadsheets_title_is_no_value(title, scratch, train, tmp_path):
    (tmp_path / "list.csv").write_text(f"{title}\nOslo\nRome\n")
    answers = [
        train(scratch / "trips.yml", values={"city": values}, epochs=1).predict("which city name has value")
        for values in (tmp_path / "list.csv", ["Oslo", "Rome"])
    ]
    assert answers[0] == answers[1]


def test_without_entities_no_pattern_finds_any(scratch, train):
    tagger = train(scratch / "trips.yml", fields={"entities": "none"}, epochs=1)
    assert found(tagger, "where is AB-42 now") == []


def test_a_label_keeps_its_own_value_and_the_commonest_wins(train, tmp_path):
    examples = ["the [second](rank:2) one", "wait a [second](unit:s)"] * 3 + ["the [second](rank:II) one"]
    tagger = train(write_rasa(tmp_path / "nlu.yml", {"a": examples}))
    assert found(tagger, "the second one") + found(tagger, "wait a second") == [
        ("rank", "2", None),
        ("unit", "s", None),
    ]
    assert any("'second' stands for both 'II' and '2'" in each for each in tagger.training["warnings"])


def test_a_pattern_finds_entities_unless_the_sentences_say_otherwise(train, tmp_path):
    intents = {
        "greet": ["hello you", "good day"],
        "go": ["fly to [OSL](airport) at 9", "[2](count) for [JFK](airport)", "call me"] * 2,
    }
    patterns = {"greet": r"hey\S*", "airport": r"\b[A-Z]{3}\b", "count": r"\d+", "mail": r"\w+@\w+\.\w+"}
    tagger = train(
        write_rasa(
            tmp_path / "nlu.yml", intents, *(("regex", name, [each]) for name, each in patterns.items())
        )
    )
    prediction = tagger.predict("heyo fly to LHR at 7 call me jörg@bücher.example")
    spans = [(span["label"], span["text"], span["confidence"]) for span in prediction["spans"]]
    assert spans == [("airport", "LHR", 1), ("mail", "jörg@bücher.example", 1)]
    assert prediction["tags"][:4] == ["O", "O", "O", "B-airport"]
    # Neither corpus marks an address, so none counts as a mistake.
    test = write_rasa(tmp_path / "test.yml", {"go": ["fly to [LHR](airport) call me a@b.example"]})
    assert tagger.evaluate(test)["f1"] == 1


def test_a_pattern_is_a_feature_also_in_onnx(train, tmp_path):
    draw = random.Random(1)
    # Every digit is 0 in the vocabulary, so only the pattern tells the two intents apart.
    intents = {
        name: [f"it is {first}{draw.randrange(100, 999)}" for _ in range(10)]
        for name, first in (("visa", 4), ("other", 5))
    }
    tagger = train(write_rasa(tmp_path / "nlu.yml", intents, ("regex", "visa", [r"is 4\d+"])))
    texts = ["it is 4000", "it is 5000"]
    assert [(each["intent"], each["spans"]) for each in tagger.predict(texts)] == [
        ("visa", []),
        ("other", []),
    ]
    assert [each["intent"] for each in tagger.predict(texts, tokenized=True)] == ["visa", "other"]
    tagger.export_onnx(tmp_path / "model.onnx")
    lines = run(
        sys.executable, ROOT / "examples/onnx_predict.py", tmp_path / "model.onnx", input="\n".join(texts)
    )
    assert [json.loads(line)["intent"] for line in lines.splitlines()] == ["visa", "other"]


def test_a_pattern_that_needs_backtracking_is_refused_by_name(train, tmp_path):
    corpus = write_rasa(
        tmp_path / "nlu.yml", {"a": ["hi"], "b": ["bye"]}, ("regex", "zip", [r"\d{4}", r"(?<!\d)\d{5}"])
    )
    problem = r"nlu.yml:11: cannot use the pattern 'zip', .*: it has a look-behind, .* linear time"
    with pytest.raises(OSError, match=problem):
        train(corpus, out=tmp_path / "model")
    assert not (tmp_path / "model").exists()
    assert re.search(problem, run(COMMAND, "inspect", corpus))


def test_the_lists_of_luis_find_entities_that_no_utterance_marks(train, tmp_path):
    lists = {"large": ["big", "extra large"], "C++": ["cpp"]}
    application = {
        "luis_schema_version": "7.0.0",
        "closedLists": [
            {
                "name": "kind",
                "subLists": [{"canonicalForm": name, "list": each} for name, each in lists.items()],
            }
        ],
        "phraselists": [{"name": "drinks", "words": "tea,coffee"}],
        "utterances": [{"text": text, "intent": text[0], "entities": []} for text in ("a big tea", "bye")],
    }
    (tmp_path / "app.json").write_text(json.dumps(application))
    tagger = train(tmp_path / "app.json", out=tmp_path / "model")
    assert run(COMMAND, "predict", tmp_path / "model", input="an Extra-Large tea, c or c++").split("\t")[
        0
    ] == ("an [Extra-Large](kind:large) tea, c or [c++](kind:C++)")
    assert tagger.labels == ["kind"]


def test_the_values_of_snips_serve_the_slots_of_their_entity(train, tmp_path):
    def utterance(opening, text, entity, slot):
        return {"data": [{"text": opening}, {"text": text, "entity": entity, "slot_name": slot}]}

    utterances = [utterance("go to ", name, "place", "goal") for name in ("NY", "Rome")]
    utterances += [utterance("play ", name, "song", "track") for name in ("NY", "Help")]
    dataset = {
        "entities": {"place": {"data": [{"value": "New York", "synonyms": ["NY", "Big Apple"]}]}},
        "intents": {"any": {"utterances": utterances * 3}},
    }
    (tmp_path / "dataset.json").write_text(json.dumps(dataset))
    tagger = train(tmp_path / "dataset.json", epochs=60)
    assert found(tagger, "go to big apple") + found(tagger, "play NY") == [
        ("goal", "New York", None),
        ("track", "NY", None),
    ]
