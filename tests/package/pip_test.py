"""The command and the Python package, in a new virtual environment."""

import http.client
import json
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from commands import SENTENCE, SPANS, clean_environment, install, run, spans_of
from tiny_encoder import write_encoder

TRAIN_AND_SAVE = "import plait, sys; plait.train(sys.argv[1], epochs=10, verbose=False).save('model')"
LOAD_AND_PREDICT = "import json, plait, sys; print(json.dumps(plait.load(sys.argv[1]).predict(sys.argv[2])))"
FINE_TUNE_AND_DISTIL = """
import plait, sys
corpus, encoder, recipe = sys.argv[1:]
plait.train(corpus, encoder=encoder, config=recipe, out="teacher", verbose=False)
plait.distill("teacher", corpus, variations=100, epochs=10, out="model", verbose=False)
"""
SERVE_UNTIL_INPUT_ENDS = """
import json, plait, sys
with plait.Server(sys.argv[1], port=0) as server:
    print(json.dumps({"url": server.url}), flush=True)
    sys.stdin.read()
"""
NEIGHBOUR = """
#include <sstream>
#include <stdexcept>
extern "C" int parse(const char* text) try {
  int number = 0;
  if (!(std::istringstream(text) >> number)) throw std::invalid_argument(text);
  return number;
} catch (const std::exception&) {
  return -1;
}
"""
USE_WITH_NEIGHBOUR = """
import ctypes, os, sys
for name in sys.argv[1:]:
    if name == "plait":
        import plait
    else:
        neighbour = ctypes.CDLL("./neighbour.so", os.RTLD_GLOBAL)
assert (neighbour.parse(b"12"), neighbour.parse(b"twelve")) == (12, -1)
try:
    plait.load("absent")
except OSError:
    print(*{line.split()[-1] for line in open("/proc/self/maps") if "libstdc++" in line})
"""


@pytest.fixture(scope="module")
def encoder(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    write_encoder(folder, corpus.read_text(encoding="utf-8"))
    return folder


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    """Random weights need a higher rate and more epochs than pretrained ones."""
    path = tmp_path_factory.mktemp("recipe") / "quick.toml"
    path.write_text("optimizer.learning_rate = 0.01\ntraining.epochs = 40\n")
    return path


@pytest.fixture(scope="module")
def teacher(scripts, corpus, encoder, recipe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fine-tuned") / "teacher"
    run(
        scripts / "plait",
        "train",
        "--train",
        corpus,
        "--encoder",
        encoder,
        "--config",
        recipe,
        "--out",
        folder,
    )
    return folder


def ask(url):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    connection.request("POST", "/v1/predict", json.dumps({"text": SENTENCE}))
    prediction = json.load(connection.getresponse())
    connection.request("GET", "/")
    page = connection.getresponse().read()
    connection.close()
    return prediction, page


def predict_both_ways(scripts, model="model"):
    by_command = json.loads(run(scripts / "plait", "predict", model, "--json", stdin=SENTENCE))
    assert json.loads(run(scripts / "python", "-c", LOAD_AND_PREDICT, model, SENTENCE)) == by_command
    return by_command


def assert_both_predict_the_spans(scripts):
    assert spans_of(predict_both_ways(scripts)) == SPANS


def test_the_command_trains(scripts, corpus):
    run(scripts / "plait", "train", "--train", corpus, "--out", "model", "--epochs", "10")
    assert_both_predict_the_spans(scripts)


def test_python_trains(scripts, corpus):
    run(scripts / "python", "-c", TRAIN_AND_SAVE, corpus)
    assert_both_predict_the_spans(scripts)


def test_the_command_fine_tunes_an_encoder(scripts, corpus, teacher):
    """With random weights it learns its corpus, but tells origin from destination only there."""
    assert json.loads(run(scripts / "plait", "eval", teacher, corpus, "--json"))["f1"] > 0.9
    assert [text for _, text in spans_of(predict_both_ways(scripts, teacher))] == [text for _, text in SPANS]


def test_the_command_distils(scripts, corpus, teacher):
    options = ("--train", corpus, "--variations", "100", "--epochs", "10", "--out", "model")
    run(scripts / "plait", "distill", teacher, *options)
    assert_both_predict_the_spans(scripts)


def test_python_fine_tunes_an_encoder_and_distils_it(scripts, corpus, encoder, recipe):
    run(scripts / "python", "-c", FINE_TUNE_AND_DISTIL, corpus, encoder, recipe)
    assert_both_predict_the_spans(scripts)


@pytest.mark.parametrize(
    "command",
    [("plait", "serve", "--port", "0", "--json"), ("python", "-c", SERVE_UNTIL_INPUT_ENDS)],
    ids=["command", "python"],
)
def test_a_server_answers_and_has_its_page(scripts, teacher, command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [scripts / command[0], *command[1:], teacher], env=clean_environment(), **pipes
    ) as server:
        try:
            prediction, page = ask(json.loads(server.stdout.readline())["url"])
        finally:
            server.terminate()
    assert prediction == predict_both_ways(scripts, teacher)
    assert page.lower().startswith(b"<!doctype html")


def test_the_one_wheel_serves_another_python(other_python, wheel, corpus, tmp_path):
    scripts = install(other_python, tmp_path / "environment", "--no-index", wheel)
    run(scripts / "python", "-c", TRAIN_AND_SAVE, corpus)
    assert_both_predict_the_spans(scripts)


@pytest.mark.parametrize("order", [("plait", "neighbour"), ("neighbour", "plait")], ids="-then-".join)
def test_another_library_gets_the_cpp_runtime_that_it_would_get_alone(scripts, order):
    """The neighbour brings its own libstdc++, as the packages of a conda environment do."""
    shutil.copy(run("c++", "-print-file-name=libstdc++.so.6").strip(), "libstdc++.so.6")
    run(
        "c++",
        "-shared",
        "-fPIC",
        "-Wl,-rpath,$ORIGIN,--disable-new-dtags",
        "-x",
        "c++",
        "-",
        "-o",
        "neighbour.so",
        stdin=NEIGHBOUR,
    )
    assert run(scripts / "python", "-c", USE_WITH_NEIGHBOUR, *order).strip() == str(
        Path("libstdc++.so.6").resolve()
    )


def test_the_command_is_the_binary_and_no_launcher(scripts):
    assert (scripts / "plait").read_bytes().startswith(b"\x7fELF")


def test_all_name_one_version(scripts):
    script = "import importlib.metadata as m, plait; print(m.version('plait'), plait.__version__)"
    distribution, package = run(scripts / "python", "-c", script).split()
    assert distribution == package == run(scripts / "plait", "--version").split()[-1]
