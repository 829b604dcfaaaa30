"""What `cmake --install` wrote, used by projects of their own."""

import ctypes
import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from commands import ROOT, SENTENCE, SPANS, assert_self_contained, exported_by, run

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wno-missing-field-initializers", "-Werror"]
DEPENDENCY = re.compile(
    r"CLI|Random123|fast_float|fmt|hwy|nlohmann|protozero|toml|utf8proc|yaml\.h|zlib|mpi\b|cuda_runtime"
)
LOAD_ON_CUDA = """
import ctypes, sys
error = ctypes.c_char_p()
ctypes.CDLL(sys.argv[1]).plait_load(sys.argv[2].encode(), b"cuda", ctypes.byref(error))
print(error.value.decode())
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """A copy, which shows that the installation may be moved."""
    return shutil.copytree(
        ROOT / "build/staged/prefix", tmp_path_factory.mktemp("moved") / "usr", symlinks=True
    )


@pytest.fixture(scope="module")
def libraries(prefix):
    (library,) = prefix.rglob("libplait.so")
    return library.parent


@pytest.fixture(scope="module")
def model(prefix, corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "model"
    run(prefix / "bin/plait", "train", "--train", corpus, "--out", folder, "--epochs", "10")
    return folder


def build_example(name, prefix):
    shutil.copytree(ROOT / "examples" / name, "project")
    run("cmake", "-S", "project", "-B", "built", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "built")


def assert_tags_as_the_command(program, prefix, model, **variables):
    expected = json.loads(run(prefix / "bin/plait", "predict", model, "--json", stdin=SENTENCE))
    spans = [f"  {span['label']}: {span['text']} ({span['confidence']:.2f})" for span in expected["spans"]]
    assert len(spans) == len(SPANS)
    assert run(program, model, SENTENCE, **variables).splitlines() == [SENTENCE, *spans]
    assert "no-model" in run(program, "no-model", SENTENCE, status=1, **variables)


def test_a_cpp_project_trains_saves_loads_and_predicts(prefix, corpus):
    build_example("cmake", prefix)
    printed = run("built/train_and_tag", corpus, "model", SENTENCE)
    assert printed.splitlines() == [f"{label}: {text}" for label, text in SPANS]
    # The program catches plait::Error, so this shows that exceptions cross the library's edge.
    assert "no-corpus.tsv" in run("built/train_and_tag", "no-corpus.tsv", "other", SENTENCE, status=1)


def test_a_c_project_predicts(prefix, model):
    build_example("c", prefix)
    assert_tags_as_the_command("built/tag", prefix, model)


def test_pkg_config_serves_a_strict_c99_program(prefix, libraries, model):
    flags = run("pkg-config", "--cflags", "--libs", "plait_c", PKG_CONFIG_PATH=libraries / "pkgconfig")
    run("cc", "-std=c99", *STRICT, ROOT / "examples/c/tag.c", *shlex.split(flags), "-o", "tag")
    assert_tags_as_the_command("./tag", prefix, model, LD_LIBRARY_PATH=libraries)


def test_another_minor_version_is_refused(prefix):
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(old C)\nfind_package(plait 0.0 REQUIRED)\n"
    )
    complaint = run("cmake", "-B", "built", f"-DCMAKE_PREFIX_PATH={prefix}", status=1)
    assert "considered but not accepted" in complaint


def test_the_headers_compile_without_any_dependency(prefix):
    include = prefix / "include"
    source = "".join(f"#include <{header.relative_to(include)}>\n" for header in sorted(include.rglob("*.h")))
    assert "<plait/ops/matmul.h>" in source
    options = ["-std=c++20", *STRICT, "-fsyntax-only", "-MD", "-MF", "read", f"-I{include}"]
    run("c++", *options, "-x", "c++", "-", stdin=source)
    # This machine has the dependencies, so merely compiling proves too little.
    others = [name for name in Path("read").read_text().split() if not name.startswith(str(include))]
    assert [name for name in others if DEPENDENCY.search(name)] == []


def test_the_headers_that_the_manual_names_are_installed_and_the_internals_are_not(prefix):
    library = prefix / "include/plait"
    installed = {str(header.relative_to(library)) for header in library.rglob("*.h")}
    for_contributors = {"adding-a-layer", "adding-an-operation", "architecture", "cuda", "testing"}
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md") if page.stem not in for_contributors)
    named = set(re.findall(r"[`<\"](?:plait/)?(\w+/[\w/]+\.h)\b", manual))
    assert {"tasks/tagger.h", "ops/sparse.h"} <= named <= installed
    assert not installed & {"kernels/backends.h", "transforms/tape.h", "deploy/engine.h", "recipe/network.h"}


def test_the_cpp_of_the_first_release_compiles(prefix):
    source = ROOT / "tests/package/first_release.cpp"
    run("c++", "-std=c++20", "-fsyntax-only", f"-I{prefix / 'include'}", source)


def test_the_binaries_need_only_the_runtimes(prefix, libraries):
    for binary in (prefix / "bin/plait", libraries / "libplait.so", libraries / "libplait_c.so"):
        assert_self_contained(binary)


def test_the_cpp_library_keeps_its_dependencies_inside(libraries):
    assert [name for name in exported_by(libraries / "libplait.so") if "5plait" not in name] == []


def test_the_c_library_exports_just_what_its_header_declares(prefix, libraries):
    declared = set(re.findall(r"\b(plait_\w+)\(", (prefix / "include/plait.h").read_text()))
    assert set(exported_by(libraries / "libplait_c.so")) == declared


def test_another_language_loads_the_c_library(prefix, libraries):
    version = ctypes.CDLL(libraries / "libplait_c.so").plait_version
    version.restype = ctypes.c_char_p
    assert version().decode() == run(prefix / "bin/plait", "--version").split()[-1]


def test_the_command_and_the_c_library_find_the_cuda_module(prefix, libraries, model):
    """A module that does not belong stands in, so that this needs neither the toolkit nor a card."""
    (libraries / "plait").mkdir(exist_ok=True)
    impostor = "void* plait_cuda_runtime(int interface) { return 0; }"
    run("cc", "-shared", "-x", "c", "-", "-o", libraries / "plait/libplait_cuda.so", stdin=impostor)
    complaint = "belongs to another build"
    assert complaint in run(prefix / "bin/plait", "predict", model, "--device", "cuda", status=1)
    assert complaint in run(sys.executable, "-c", LOAD_ON_CUDA, libraries / "libplait_c.so", model)
