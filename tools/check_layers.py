"""Checks that each folder includes only the layers below it, that public headers hide our dependencies, and
that no two source files of a folder use one private name.

python tools/check_layers.py [ROOT]
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# Lowest first. The folders of one layer may not include each other.
LAYERS = [
    {"core"},
    {"kernels"},
    {"ops"},
    {"transforms"},
    {"nn", "optim", "data"},
    {"io"},
    {"corpus", "text"},
    {"train", "deploy", "pretrained"},
    {"recipe"},
    {"tasks"},
    {"serve"},
    {"apps", "python"},
]
RANKS = {folder: rank for rank, folders in enumerate(LAYERS) for folder in folders}

LIBRARY = PurePosixPath("src/plait")
PRIVATE_LIST = (Path(__file__).resolve().parents[1] / "src" / "private_headers.txt").read_text("utf-8")
PRIVATE_HEADERS = tuple(re.findall(r"^plait/.*", PRIVATE_LIST, re.MULTILINE))
EXCEPTED_HEADERS = re.findall(r"^!(plait/.*)", PRIVATE_LIST, re.MULTILINE)
DEPENDENCIES = (
    "CLI/",
    "Random123/",
    "boost/",
    "fast_float/",
    "fmt/",
    "hwy/",
    "nlohmann/",
    "protozero/",
    "re2/",
    "toml++/",
    "utf8proc.h",
    "yaml.h",
    "zlib.h",
)

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
# The name that an unindented line defines: a type, or else the first word before a bracket or a value.
DEFINITION = re.compile(
    r"(?:struct|class|enum class|enum) (\w+)(?: final)? [:{]"
    r"|(?!(?:using|namespace|template|struct|class) )\w[^(={]*? (\w+)(?:[({\[;]| =)"
)


def folder_of(file: PurePosixPath) -> str:
    return file.relative_to(LIBRARY).parts[0] if file.is_relative_to(LIBRARY) else file.parts[0]


def is_private(header: str) -> bool:
    return header.startswith(PRIVATE_HEADERS) and header not in EXCEPTED_HEADERS


def is_public_header(file: PurePosixPath) -> bool:
    if file.suffix != ".h" or not file.is_relative_to(LIBRARY):
        return False
    return not is_private(str(file.relative_to(LIBRARY.parent)))


def fault_of(file: PurePosixPath, included: str) -> str | None:
    parts = PurePosixPath(included).parts
    if ".." in parts:
        return "a relative path hides the layer"
    if is_public_header(file) and (included.startswith(DEPENDENCIES) or is_private(included)):
        return "it is private, and this header is public"
    if parts[0] in ("plait", "apps", "python") and len(parts) > 1:
        own, other = folder_of(file), parts[1] if parts[0] == "plait" else parts[0]
        if other != own and RANKS.get(other, len(LAYERS)) >= RANKS[own]:
            return f"{other} is not below {own}"
    return None


def definitions_in(path: Path) -> Iterator[tuple[str, bool]]:
    """Gives each name outside classes and functions, and whether it is in an anonymous namespace."""
    is_local = False
    for line in path.read_text(encoding="utf-8").splitlines():
        if line in ("namespace {", "}  // namespace"):
            is_local = line == "namespace {"
        elif definition := DEFINITION.match(re.sub(r"^\[\[.*?\]\] ", "", line)):
            yield definition[1] or definition[2], is_local


def find_shared_names(root: Path, sources: list[Path]) -> Iterator[str]:
    """A unity build joins a folder's files, and a call could then silently take its neighbour's overload."""
    files: dict[tuple[Path, str], dict[str, bool]] = defaultdict(dict)
    for path in sources:
        if path.suffix == ".cpp" and not path.is_relative_to(root / LIBRARY / "kernels"):
            for name, is_local in definitions_in(path):
                files[path.parent.relative_to(root), name][path.name] = is_local
    for (folder, name), owners in files.items():
        if len(owners) > 1 and any(owners.values()):
            yield f"{folder}: {' and '.join(owners)} each define {name}, but are compiled as one file"


def find_faults(root: Path) -> Iterator[str]:
    sources = [
        path
        for top in (LIBRARY, "apps", "python")
        for path in sorted((root / top).rglob("*"))
        if path.suffix in (".h", ".cpp", ".cuh", ".cu")
    ]
    if not sources:
        yield f"{root}: no source files"
    for path in sources:
        file = PurePosixPath(path.relative_to(root))
        if folder_of(file) not in RANKS:
            yield f"{file}: {folder_of(file)} belongs to no layer"
            continue
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            if (include := INCLUDE.match(line)) and (fault := fault_of(file, include[1])):
                yield f"{file}:{number}: may not include {include[1]}: {fault}"
    yield from find_shared_names(root, sources)


if __name__ == "__main__":
    project = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    sys.exit("\n".join(find_faults(project)) or None)
