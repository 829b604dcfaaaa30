"""What the manual of release 0.1.0 promised: `first_release.txt` has the names of its reference."""

import ast
import pkgutil
import re
from pathlib import Path

import pytest
from pages import DOCS
from support import COMMAND, ROOT, run

import plait

PROMISED = Path(__file__).with_name("first_release.txt").read_text().splitlines()
# A width was taken for their first setting. The changelog says how to upgrade.
KEYWORDS_ONLY = {"plait.nn.BatchNorm", "plait.nn.LayerNorm"}
OPTIONS = {
    "train": """json format threads device train dev out config seed epochs minibatch window overwrite resume
        checkpoint-seconds init values vectors tensorboard profile""",
    "eval": "json format threads device mistakes confusions",
    "predict": "json threads device intent-threshold n-best probabilities columns tokenized",
    "inspect": "json format",
    "quantize": "json threads device out overwrite",
    "export": "json threads device onnx",
}


def parameters_of(entry):
    """The names that may be given by position, and each name's default, which is None if it needs a value."""
    found = ast.parse(f"def f{entry[entry.index('(') :]}: ...").body[0].args
    positional = [each.arg for each in found.args]
    defaults = [None] * (len(positional) - len(found.defaults)) + found.defaults + found.kw_defaults
    names = positional + [each.arg for each in found.kwonlyargs]
    return positional, {
        name: value and ast.unparse(value) for name, value in zip(names, defaults, strict=True)
    }


def todays_entries():
    """Another test holds that the page matches the package."""
    for section in (DOCS / "reference.md").read_text().split("\n## `")[1:]:
        module = section[: section.index("`")]
        for entry in re.findall(r"(?m)^\| `(.*?)` \|", section):
            yield f"{module}.{entry.partition('(')[0]}", entry


def test_each_python_name_exists_and_takes_the_arguments_that_it_took():
    today = dict(todays_entries())
    for entry in PROMISED:
        name = entry.partition("(")[0]
        pkgutil.resolve_name(name.replace(".", ":", 1))
        if "(" not in entry:
            continue
        (old_order, old), (order, new) = parameters_of(entry), parameters_of(today[name])
        assert order[: len(old_order)] == old_order or name in KEYWORDS_ONLY, name
        assert old.items() <= new.items(), name
        assert all(new[added] is not None for added in new.keys() - old.keys()), name


@pytest.mark.parametrize("command", OPTIONS)
def test_each_command_has_the_options_that_it_had(command):
    assert set(OPTIONS[command].split()) <= set(re.findall(r"--([\w-]+)", run(COMMAND, command, "--help")))


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_stored_model_is_saved_again_whole_and_can_be_quantized(version, tmp_path):
    old, text = (
        plait.load(ROOT / "tests" / "tasks" / f"model-v{version}"),
        "fare from boston to denver at 4:37",
    )
    old.save(tmp_path / "again")
    assert plait.load(tmp_path / "again").predict(text) == old.predict(text)
    old.quantize("float16").save(tmp_path / "half")
    assert plait.load(tmp_path / "half").predict(text)["tags"] == old.predict(text)["tags"]
