"""Writes the type stubs and docs/reference.md from the package. With --check, fails if they are stale."""

import inspect
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import plait

ROOT = Path(__file__).resolve().parents[1]
MODULES = (
    plait,
    plait.random,
    plait.sparse,
    plait.sampling,
    plait.nn,
    plait.optim,
    plait.data,
    plait.text,
    plait.io,
    plait.distributed,
)
HEADER = "| Name | What it is |\n| --- | --- |\n"
INTRODUCTION = """# Reference

Every public name of the Python package. [library.md](library.md) shows how they work together, and their
spelling in C++. `help(name)` gives the types. `./run stubs` writes this page from the docstrings.
"""


def stubs() -> dict[Path, str]:
    with tempfile.TemporaryDirectory() as folder:
        options = ("--quiet", "--recursive", "--include-private", "--exclude-values", "--output-dir", folder)
        subprocess.run([sys.executable, "-m", "nanobind.stubgen", "-m", "plait._core", *options], check=True)
        return {
            ROOT / "python" / "plait" / file.relative_to(folder): "# Written by ./run stubs.\n\n"
            + file.read_text()
            for file in Path(folder).rglob("*.pyi")
        }


def parameters(function: Any) -> str:
    """As in "(x, axis=None)"."""
    if hasattr(function, "__nb_signature__"):
        scope: dict[str, Any] = {}
        source = f"from __future__ import annotations\n{function.__nb_signature__[0][0]}: ..."
        exec(source, {}, scope)
        (function,) = (value for name, value in scope.items() if name != "annotations")
    signature = inspect.signature(function)
    plain = [
        each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"
    ]
    return str(inspect.Signature(plain))


def row(name: str, value: Any) -> str:
    if isinstance(value, plait.DType):
        return f"| `{name}` | An element type. |\n"
    text = inspect.getdoc(value) or ""
    if hasattr(value, "__nb_signature__"):
        text = value.__nb_signature__[0][1] or ""
    if not text:
        sys.exit(f"{name} has no docstring")
    if inspect.isclass(value):
        is_record = issubclass(value, tuple)
        has_init = "__init__" in vars(value) and value is not plait.DType
        name += parameters(value if is_record else value.__init__) if is_record or has_init else ""
    elif callable(value):
        name += parameters(value)
    return f"| `{name}` | {' '.join(text.split())} |\n"


def public_names(module: ModuleType) -> list[str]:
    names = getattr(module, "__all__", None) or [name for name in vars(module) if not name.startswith("_")]
    return sorted((name for name in names if not inspect.ismodule(getattr(module, name))), key=str.lower)


def rows(module: ModuleType) -> Iterator[str]:
    for name in public_names(module):
        value = getattr(module, name)
        yield row(name, value)
        if inspect.isclass(value) and not issubclass(value, tuple | plait.DType):
            members = sorted(member for member in vars(value) if not member.startswith("_"))
            yield from (row(f"{name}.{member}", getattr(value, member)) for member in members)


def reference() -> str:
    sections = (
        f"\n## `{module.__name__}`\n\n{module.__doc__}\n\n{HEADER}{''.join(rows(module))}"
        for module in MODULES
    )
    return INTRODUCTION + "".join(sections)


def main() -> None:
    files = stubs() | {ROOT / "docs" / "reference.md": reference()}
    stale = [file for file, text in files.items() if not file.exists() or file.read_text("utf-8") != text]
    if "--check" in sys.argv and stale:
        sys.exit(f"{', '.join(map(str, stale))} no longer match the package; run ./run stubs")
    for file in stale:
        file.parent.mkdir(exist_ok=True)
        file.write_text(files[file], "utf-8")


if __name__ == "__main__":
    main()
