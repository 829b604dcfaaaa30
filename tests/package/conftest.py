"""Tries what `./run dist` made, as a user would: outside the checkout, with nothing else installed."""

import sys

import pytest
from commands import ROOT, install


def pytest_addoption(parser):
    parser.addoption(
        "--install",
        metavar="SOURCE",
        help="what pip installs in place of the wheel: an sdist, or git+file://...",
    )
    parser.addoption(
        "--python",
        action="append",
        default=[],
        metavar="PROGRAM",
        help="a Python that the wheel must serve too",
    )


def pytest_generate_tests(metafunc):
    if "other_python" in metafunc.fixturenames:
        metafunc.parametrize("other_python", metafunc.config.getoption("--python"))


@pytest.fixture(scope="session")
def wheel():
    (path,) = (ROOT / "dist").glob("*.whl")
    return path


@pytest.fixture(scope="session")
def scripts(request, tmp_path_factory):
    """The programs of a new virtual environment that holds plait alone."""
    source = request.config.getoption("--install")
    arguments = [source] if source else ["--no-index", request.getfixturevalue("wheel")]
    return install(sys.executable, tmp_path_factory.mktemp("environment"), *arguments)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Few enough travel requests to learn in a moment."""
    sentences = (ROOT / "examples/travel/train.tsv").read_text(encoding="utf-8").split("\n\n")
    path = tmp_path_factory.mktemp("corpus") / "travel.tsv"
    path.write_text("\n\n".join(sentences[:150]) + "\n", encoding="utf-8")
    return path


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
