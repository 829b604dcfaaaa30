"""What each route of `plait serve` answers, and `plait.Server`."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from assistants import MARKUP_NAME, PATTERNS
from servers import Client, assert_refused, last_reply, offline, raw_request, serving
from support import COMMAND, data_file, run, run_code

import plait

TEXTS = [
    "fly from Oslo to NYC",
    "soup for me and rice for her",
    "",
    " \t ",
    "🛫 to Lima, s'il vous plaît",
    'a "quote", a \\, a \0 and a\nsecond line',
    # Too long for the thread that reads it, so it queues.
    "fly to Rome. " * 400,
]


def parse(server, text, query=""):
    return server.answer(f"/model/parse{query}", {"text": text})


def without_confidences(entities):
    assert all(0 < each[key] <= 1 for each in entities for key in each if key.startswith("confidence"))
    return [{key: ... if key.startswith("confidence") else each[key] for key in each} for each in entities]


def test_a_rasa_project_is_served_with_two_commands(tmp_path):
    # Fewer epochs than the default, only to save time.
    options = ["--train", data_file("formats/rasa-project"), "--out", tmp_path / "model", "--epochs", "12"]
    subprocess.run([COMMAND, "train", *options], check=True)
    with serving(tmp_path / "model") as server:
        body = '{"text": "pay my credit card", "message_id": "b2831e73"}'
        reply = json.loads(run("curl", "-s", "--noproxy", "*", f"{server.url}/model/parse", "-d", body))
    assert list(reply) == ["text", "intent", "entities", "text_tokens", "intent_ranking"]
    assert (reply["text"], reply["intent"]["name"]) == ("pay my credit card", "pay_cc")
    assert reply["text_tokens"] == [[0, 3], [4, 6], [7, 13], [14, 18]]
    assert [(each["entity"], each["start"], each["end"], each["value"]) for each in reply["entities"]] == [
        ("account_type", 7, 18, "credit")
    ]


def test_rasas_entities_have_values_roles_and_groups(server):
    usual = {"confidence_entity": ..., "extractor": "plait"}
    city = usual | {"entity": "city", "confidence_role": ...}
    assert without_confidences(parse(server, "fly from Oslo to NYC")["entities"]) == [
        city | {"start": 9, "end": 13, "value": "Oslo", "role": "origin"},
        city | {"start": 17, "end": 20, "value": "New York", "role": "destination"},
    ]
    dish = usual | {"entity": "dish", "confidence_group": ...}
    assert without_confidences(parse(server, "soup for me and rice for her")["entities"]) == [
        dish | {"start": 0, "end": 4, "value": "soup", "group": "1"},
        dish | {"start": 16, "end": 20, "value": "rice", "group": "2"},
    ]


def test_rasas_ranking_has_the_best_ten_intents(server, served_models):
    (expected,) = offline(served_models["assistant"], ["good morning"])
    ranking = [{"name": each["label"], "confidence": each["confidence"]} for each in expected["intents"]]
    reply = parse(server, "good morning")
    assert len(ranking) > 10
    assert (reply["intent"], reply["intent_ranking"]) == (ranking[0], ranking[:10])


def test_rasas_offsets_count_code_points(server):
    text = "  🛫 cafe\u0301  fly\tto Lima "
    reply = parse(server, text)
    assert reply["text"] == text
    assert [text[start:end] for start, end in reply["text_tokens"]] == text.split()
    assert text[reply["entities"][-1]["start"] : reply["entities"][-1]["end"]] == "Lima"


@pytest.mark.parametrize(("text", "query"), [("", ""), (" ", ""), ("to Lima", "?model=only-spans")])
def test_rasa_gets_its_empty_intent_where_there_is_none(server, text, query):
    reply = parse(server, text, query)
    assert (reply["intent"], reply["intent_ranking"]) == ({"name": None, "confidence": 0}, [])


def test_below_the_threshold_rasa_gets_its_fallback(server, served_models):
    unsure, sure = parse(server, "zzz"), parse(server, "fly from Oslo to Lima")
    threshold = (unsure["intent"]["confidence"] + sure["intent"]["confidence"]) / 2
    with serving(served_models["assistant"], "--intent-threshold", threshold) as strict:
        assert parse(strict, sure["text"]) == sure
        fallback = {"name": "nlu_fallback", "confidence": threshold}
        ranking = [fallback, *unsure["intent_ranking"][:9]]
        assert parse(strict, "zzz") == unsure | {"intent": fallback, "intent_ranking": ranking}
        assert strict.predict("zzz")["intent"] is None
        assert strict.predict("zzz", intent_threshold=0)["intent"] == unsure["intent"]["name"]


def test_a_buttons_payload_names_its_own_intent_and_entities(server):
    reply = parse(server, '/inform{"city": "Lima", "seats": 2}')
    assert reply["intent"] == {"name": "inform", "confidence": 1}
    assert [(each["entity"], each["value"]) for each in reply["entities"]] == [("city", "Lima"), ("seats", 2)]
    assert parse(server, "/ fly to Lima")["intent"]["name"] == "book"


def test_another_reply_format_is_refused(server):
    assert_refused(
        server.ask("POST", "/model/parse?emulation_mode=LUIS", {"text": "hi"}), 400, "emulation_mode"
    )


@pytest.mark.parametrize(
    ("keys", "options"),
    [
        ({}, ""),
        ({"top": 2, "n_best": 3.0}, "--top 2 --n-best 3"),
        ({"probabilities": True, "tokenized": True}, "--probabilities --tokenized"),
        ({"intent_threshold": 0.9}, "--intent-threshold 0.9"),
    ],
)
def test_predictions_are_those_of_the_command(server, served_models, keys, options):
    expected = offline(served_models["assistant"], TEXTS, *options.split())
    assert [server.predict(text, **keys) for text in TEXTS] == expected
    assert server.answer("/v1/predict", {"texts": TEXTS, **keys}) == expected
    assert server.answer("/v1/predict", {"texts": [], **keys}) == []


def test_requests_that_arrive_together_share_batches_and_get_their_own_answers(server, served_models):
    bodies = [
        {"text": f"fly to Oslo {number}", "model": ("assistant", "only-spans")[number % 2], "top": number % 3}
        for number in range(120)
    ]
    expected = [server.answer("/v1/predict", body) for body in bodies]
    batches = server.metric("plait_batches_total")
    with server.paused():
        connections = [server.send(raw_request(body)) for body in bodies]
    assert [last_reply(connection).json for connection in connections] == expected
    assert server.metric("plait_batches_total") - batches < len(bodies)


def test_a_request_chooses_its_model_by_name(server, served_models):
    assert server.greeting["models"] == list(served_models)
    for name, folder in served_models.items():
        (expected,) = offline(folder, ["fly to Oslo"])
        assert server.predict("fly to Oslo", model=name) == expected
        assert server.answer(f"/v1/predict?model={quote(name)}", {"text": "fly to Oslo"}) == expected
    for name in "assistent", str(served_models["assistant"]), "../assistant":
        assert_refused(server.ask("POST", "/v1/predict", {"text": "hi", "model": name}), 404, "assistant")


def test_it_describes_itself_and_its_models(server, served_models):
    assert server.answer("/health") == {"status": "ok"}
    assert server.answer("/version") == {"version": plait.__version__, "minimum_compatible_version": "0.1.0"}
    models = server.answer("/v1/models")["models"]
    assert [model["name"] for model in models] == list(served_models)
    assert len({model["id"] for model in models}) == len(models)
    assert (set(models[0]["labels"]), set(models[0]["intents"])) == ({"city", "day", "dish"}, set(PATTERNS))
    for query, model in ("", models[0]), (f"?model={quote(MARKUP_NAME)}", models[1]):
        status = {"model_file": model["name"], "model_id": model["id"], "num_active_training_jobs": 0}
        assert server.answer(f"/status{query}") == status


def test_the_page_takes_nothing_from_elsewhere(server):
    page = server.ask("GET", "/")
    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    sources = {
        each for rule in page.headers["Content-Security-Policy"].split(";") for each in rule.split()[1:]
    }
    assert sources == {"'none'", "'self'", "data:"}
    links = re.findall(r'(?:href|src)="(?!data:)(.*?)"', page.body.decode())
    assert [server.ask("GET", f"/{link}").status for link in links] == [200] * 3
    head = server.ask("HEAD", "/")
    assert (head.status, head.body, head.headers["Content-Length"]) == (200, b"", str(len(page.body)))


@pytest.mark.parametrize(
    ("method", "route"),
    [("PUT", "/model"), ("DELETE", "/model"), ("POST", "/model/train"), ("GET", "/../plait-model.json")],
)
def test_no_route_changes_a_model_or_names_a_file(server, method, route):
    assert_refused(server.ask(method, route, {"model_file": "other"}), 404, "/openapi.json")


def test_a_wrong_method_is_told_the_right_one(server):
    reply = server.ask("GET", "/model/parse")
    assert_refused(reply, 405, "POST")
    assert reply.headers["Allow"] == "POST"


def test_prometheus_reads_what_was_served(served_models):
    with serving(served_models[MARKUP_NAME]) as server:
        server.answer("/v1/predict", {"texts": ["a", "b", "c"]})
        server.predict("d")
        server.ask("POST", "/v1/predict", b"{")
        for number in range(3):
            server.ask("GET", f"/unknown-{number}")
        samples = server.samples()
        model_id = server.answer("/status")["model_id"]

    def values(name, *labels):
        return {tuple(x.labels[label] for label in labels): x.value for x in samples if x.name == name}

    requests = {("/v1/predict", "200"): 2, ("/v1/predict", "400"): 1, ("other", "404"): 3}
    assert values("plait_requests_total", "route", "status") == requests
    assert values("plait_texts_total", "model") == {(MARKUP_NAME,): 4}
    assert values("plait_model_info", "model", "id") == {(MARKUP_NAME, model_id): 1}
    buckets = values("plait_request_duration_seconds_bucket", "route", "le")
    counts = [count for (route, _), count in buckets.items() if route == "/v1/predict"]
    assert counts == sorted(counts)
    assert (
        buckets["/v1/predict", "+Inf"]
        == values("plait_request_duration_seconds_count", "route")["/v1/predict",]
        == 3
    )


def test_python_serves_while_it_goes_on_working(served_models, monkeypatch):
    monkeypatch.delenv("PLAIT_TOKEN", raising=False)
    folders = [served_models["assistant"], str(served_models["only-spans"])]
    tagger = plait.load(folders[0])
    with plait.Server(folders, port=0) as server, ThreadPoolExecutor(4) as pool:
        assert server.models == ["assistant", "only-spans"]
        client = Client(server.url)
        replies = pool.map(client.predict, TEXTS)
        assert tagger.predict(TEXTS) == list(replies)
        with pytest.raises(OSError, match=f"cannot listen on 127.0.0.1:{client.port}"):
            plait.Server(folders, port=client.port)
    server.stop()

    monkeypatch.setenv("PLAIT_TOKEN", "from-the-environment")
    with plait.Server(folders[0], port=client.port, max_body_bytes=5):
        assert_refused(client.ask("GET", "/status"), 401)
        assert client.answer("/status?token=from-the-environment")["model_file"] == "assistant"
        assert_refused(client.ask("POST", "/v1/predict", {"text": ""}), 413)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"models": []}, ValueError, "at least one model"),
        ({"models": 3}, TypeError, "models"),
        ({"models": "absent"}, OSError, "absent"),
        ({"port": 65536}, ValueError, "port"),
        ({"port": "0"}, TypeError, "port"),
        ({"max_waiting": 0}, ValueError, "max_waiting"),
        ({"intent_threshold": float("nan")}, ValueError, "threshold"),
        ({"token": ""}, ValueError, "empty"),
    ],
)
def test_python_names_a_wrong_option(served_models, options, error, words):
    with pytest.raises(error, match=words):
        plait.Server(**{"models": served_models["assistant"], "port": 0} | options)


def test_python_may_end_with_a_server_running(served_models):
    output = run_code(f"""
        import http.client, plait
        url = plait.Server({str(served_models["assistant"])!r}, port=0).url
        connection = http.client.HTTPConnection(url.removeprefix("http://"))
        connection.request("GET", "/health")
        print(connection.getresponse().read().decode())
        connection.close()
    """)
    assert json.loads(output) == {"status": "ok"}
