"""The commands, code, outputs and links of the README and the docs, taken from the pages themselves."""

import json
import os
import pkgutil
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from pages import DOCS, README, anchors, blocks, code, code_spans, links
from support import BINARIES, ROOT, data_file, run

import plait

TUTORIAL = DOCS / "tutorial.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md")), *ROOT.glob("examples/*/README.md")]
RUN_LINE = re.compile(r"(?m)^(\./run \w+).*\n")
SERVE_LINE = re.compile(r"(?m)^plait serve .*")
# The reader's second terminal: the server runs beside the script, on a free port.
SERVE_BESIDE = (
    r"exec 3< <(exec \g<0> --port 0); trap 'kill '$! EXIT; read -r -u 3 ready; "
    r"address=$(grep -o 'http://[0-9.:]*' <<<$ready)"
)
END_OF_BLOCK = "-- end of block --"
MEASURED = re.compile(r"(\d+\.\d+%?)")

for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def checkout(tmp_path):
    """What a reader has after `./run build`."""
    (tmp_path / "build").symlink_to(BINARIES.parent)
    for name in "examples", "recipes":
        (tmp_path / name).symlink_to(ROOT / name)
    return tmp_path


def shell(script, folder):
    """The output of a script. It leaves `./run` to CI, and finds the package only where it looks itself."""
    path = f"{Path(sys.executable).parent}:{os.defpath}"
    script = SERVE_LINE.sub(SERVE_BESIDE, RUN_LINE.sub("", script)).replace("localhost:5005", "$address")
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": path, "PYTHONPATH": "", "TMPDIR": str(folder)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done.stdout


def is_shown_as(line, shown):
    """Spacing is free. Scores may be off by a tenth, since other rounding can act like another seed."""

    def parts(text):
        pieces = MEASURED.split(" ".join(text.split()))
        return pieces[::2], [float(each[:-1]) / 100 if "%" in each else float(each) for each in pieces[1::2]]

    (words, figures), (shown_words, shown_figures) = parts(line), parts(shown)
    return words == shown_words and figures == pytest.approx(shown_figures, rel=0.1)


def assert_prints(output, shown):
    lines = iter(output.splitlines())
    for wanted in filter(None, shown.splitlines()):
        assert any(is_shown_as(line, wanted) for line in lines), f"no line like {wanted!r} in\n{output}"


def has_what_is_shown(value, shown):
    """Whether JSON is a page's shortened form of it, which leaves out keys and rounds confidences."""
    if isinstance(shown, dict):
        return all(key in value and has_what_is_shown(value[key], each) for key, each in shown.items())
    if isinstance(shown, list):
        return len(value) == len(shown) and all(map(has_what_is_shown, value, shown))
    return value == (pytest.approx(shown, rel=0.1) if isinstance(shown, float) else shown)


@pytest.mark.parametrize("shown", [{"a": 0.5}, {"b": []}, {"b": [{"c": 11}]}, {"c": 10}])
def test_a_wrong_reply_is_noticed(shown):
    reply = {"a": 0.98, "b": [{"c": 10, "d": "x"}]}
    assert has_what_is_shown(reply, {"a": 0.99, "b": [{"c": 10}]})
    assert not has_what_is_shown(reply, shown)


@pytest.mark.parametrize("shown", ["F1 85.00%", "loss 0.1", "a\nloss 0.5", "error 0.5", "3 spans"])
def test_a_wrong_output_is_noticed(shown):
    output = "loss 0.5\nF1  99.10%\n2 spans\na\n"
    assert_prints(output, "loss 0.51\n\nF1 100.00%\na")
    with pytest.raises(AssertionError, match="no line like"):
        assert_prints(output, shown)


def test_ci_runs_what_the_pages_ask_of_the_run_script():
    asked = {line for page in (README, TUTORIAL) for line in RUN_LINE.findall("".join(code(page, "sh")))}
    assert {"./run demo", "./run test"} <= asked <= set(RUN_LINE.findall((ROOT / ".ci" / "run").read_text()))


def test_the_tutorial_prints_what_it_shows(checkout):
    # One shell runs the commands, and then one interpreter the code. Other blocks show what came last.
    commands = "".join(f"{text}echo {END_OF_BLOCK}\n" for text in code(TUTORIAL, "sh"))
    program = "".join(f"{text}print({END_OF_BLOCK!r})\n" for text in code(TUTORIAL, "python"))
    outputs = iter(shell(f"{commands}python3 -c {shlex.quote(program)}", checkout).split(END_OF_BLOCK))
    output = ""
    for language, text in blocks(TUTORIAL):
        if language == "text":
            assert_prints(output, text)
        elif language == "json":
            assert has_what_is_shown(json.loads(output), json.loads(text)), output
        else:
            assert language in ("sh", "python")
            output = next(outputs)


def test_the_page_on_values_prints_what_it_shows(checkout):
    page = DOCS / "values.md"
    (excerpt,) = code(page, "yaml")
    assert set(excerpt.splitlines()) <= set((ROOT / "examples/payments/nlu.yml").read_text().splitlines())
    for commands, shown in zip(code(page, "sh"), code(page, "text"), strict=True):
        assert_prints(shell(commands, checkout), shown)


def write_requests(folder):
    """The sentence of the tagger's page, and more of its form. They are generated and model-labelled."""
    (example,) = code(DOCS / "tagger.md", "json")
    lines = [example]
    for words, intent in (
        ("flights to", "search"),
        ("any flights to", "search"),
        ("what is the fare to", "fare"),
    ):
        for city in "Lima", "Cape Town", "Rome", "San Juan":
            entity = {"start": len(words) + 1, "end": len(f"{words} {city}"), "label": "city"}
            lines.append(
                json.dumps({"text": f"{words} {city}", "entities": [entity], "intent": intent}) + "\n"
            )
    (folder / "requests.jsonl").write_text("".join(lines))


def test_the_readme_trains_and_serves_a_model(checkout, monkeypatch):
    assert {block.language for block in blocks(README)} == {"sh", "yaml", "json"}
    (excerpt,), (shown,) = code(README, "yaml"), code(README, "json")
    assert_prints((ROOT / "examples/restaurant/nlu.yml").read_text(), excerpt)
    reply = json.loads(shell("".join(code(README, "sh")), checkout).splitlines()[-1])
    assert has_what_is_shown(reply, json.loads(shown)), reply

    monkeypatch.chdir(checkout)
    (call,) = (span for span in code_spans(README) if re.match(r"plait\.\w+\(", span))
    assert eval(call, {"plait": plait, "text": "Got a table for 3 on Friday?"}) == reply


def test_the_recipes_page_trains_on_atis(checkout):
    (checkout / "atis").symlink_to(data_file("atis"))
    (commands,) = code(DOCS / "recipes.md", "sh")
    *_, scores, prediction = shell(commands, checkout).splitlines()
    # The same recipe in PyTorch has a test error of about 3%.
    assert float(re.search(r"error ([\d.]+)%", scores)[1]) < 4
    assert prediction == "show flights from [boston](fromloc.city_name) to [denver](toloc.city_name)"


def test_the_taggers_page_runs(checkout):
    write_requests(checkout)
    (program,) = code(DOCS / "tagger.md", "python")
    script = f"PYTHONPATH=build/python python3 -c {shlex.quote(program)}"
    assert "'label': 'city', 'text': 'Oslo'" in shell(script, checkout)


@pytest.mark.parametrize("name", ["library.md", "sparse.md", "coming-from.md"])
def test_the_guides_code_runs(name, tmp_path):
    run(sys.executable, "-c", "\n".join(code(DOCS / name, "python")), cwd=tmp_path)


def test_the_own_model_is_trained_and_shipped(checkout):
    program = "\n".join(code(DOCS / "own-models.md", "python"))
    assert "'text': 'Lima'" in shell(f"PYTHONPATH=build/python python3 -c {shlex.quote(program)}", checkout)
    assert plait.load(checkout / "gated").evaluate(ROOT / "examples/travel/dev.tsv")["f1"] > 0.9


def test_the_recipes_train(tmp_path):
    (tmp_path / "text.tsv").write_text("to O\nOslo B-city\n")
    (tmp_path / "atis.ctf").write_text("0 |S0 0:1 |S1 0:1 |S2 0:1\n0 |S0 2:1 |S2 1:1\n0 |S0 1:1 |S2 0:1\n")
    (tmp_path / "numbers.ctf").write_text("0 |features 17:1 40211:0.5 |prosody 0.3 -1.2 |tags 1:1\n")
    lists = {"query": "BOS EOS oslo", "intent": "flight fare", "slots": "O B-city", "tags": "O B-city"}
    for name, words in lists.items():
        (tmp_path / f"{name}.wl").write_text(words.replace(" ", "\n"))
    corpora = "text.tsv", "atis.ctf", "numbers.ctf", "text.tsv"
    for recipe, corpus in zip(code(DOCS / "recipes.md", "toml"), corpora, strict=True):
        # A table of a million rows would take a gigabyte.
        (tmp_path / "recipe.toml").write_text(recipe.replace("1000000", "50000"))
        tagger = plait.train(tmp_path / corpus, config=tmp_path / "recipe.toml", epochs=30, verbose=False)
        assert tagger.evaluate(tmp_path / corpus)["error"] == 0


def test_the_stubs_and_the_reference_match_the_package():
    run(sys.executable, ROOT / "tools" / "describe_package.py", "--check")


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in DOCS.glob("*.md")} <= set(links(README))


@for_each_page
def test_links_lead_somewhere(page):
    def resolves(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if "://" not in link and not resolves(link)] == []


@for_each_page
def test_the_python_names_exist(page):
    dotted = re.compile(r"(?<![\w./-])(?:plait\.(?!h\b)|(?=(?:nn|optim|sampling|sparse)\.))([\w.]*\w)")
    for span in code_spans(page):
        for name in dotted.findall(span):
            pkgutil.resolve_name(f"plait:{name}")


def test_the_layer_of_the_guide_is_the_real_one_and_needs_no_further_code(checkout):
    page = DOCS / "adding-a-layer.md"
    layer, row = code(page, "cpp")
    assert layer in (ROOT / "src/plait/nn/highway.h").read_text()
    assert row in (ROOT / "src/plait/recipe/layer_types.cpp").read_text()
    naming = {file.name for file in (ROOT / "src").rglob("*.*") if "nn::Highway" in file.read_text()}
    assert naming == {"layer_types.cpp"}

    (checkout / "highway.toml").write_text(code(page, "toml")[0])
    shell(code(page, "sh")[0], checkout)
    corpus = ROOT / "examples/travel/dev.tsv"
    assert plait.load(checkout / "highway-int8").evaluate(corpus)["f1"] > 0.9
    assert (checkout / "highway.onnx").stat().st_size > 0


def test_the_architecture_page_names_only_what_the_source_has():
    library = ROOT / "src" / "plait"
    source = "".join(file.read_text() for file in library.rglob("*.*"))
    for name in code_spans(DOCS / "architecture.md"):
        if re.fullmatch(r"[\w/]+/\w+\.(h|cpp)", name):
            assert (library / name).exists(), name
        elif re.fullmatch(r"(\w+::)*\w+", name):
            assert name.split("::")[-1] in source or (ROOT / name).exists(), name
