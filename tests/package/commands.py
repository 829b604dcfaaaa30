import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

SENTENCE = "show flights from boston to denver"
SPANS = [("origin", "boston"), ("destination", "denver")]

# Each would let a program find something that was not installed.
SEARCH_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH", "PLAIT_CUDA_LIBRARY")
SYSTEM_LIBRARY = re.compile(r"(libc|libm|libdl|libpthread|libstdc\+\+|libgcc_s|ld-linux[\w-]*)\.so\.\d")


def clean_environment():
    return {name: value for name, value in os.environ.items() if name not in SEARCH_PATHS}


def run(*command, stdin="", status=0, **variables):
    """What a command prints: its output, or its errors if it is meant to fail."""
    result = subprocess.run(
        command, input=stdin, env=clean_environment() | variables, capture_output=True, text=True, check=False
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stderr if status else result.stdout


def install(python, folder, *arguments):
    """Makes a virtual environment, has pip install there, and returns the folder of its programs."""
    run(python, "-m", "venv", "--without-pip", folder)
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", *arguments)
    return folder / "bin"


def exported_by(library):
    return run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()


def spans_of(prediction):
    return [(span["label"], span["text"]) for span in prediction["spans"]]


def assert_self_contained(binary):
    """It needs only the C and C++ runtimes, and looks for libraries only relative to itself."""
    dynamic = run("readelf", "--dynamic", binary, LC_ALL="C")
    needed = re.findall(r"Shared library: \[(.*)\]", dynamic)
    assert "libc.so.6" in needed
    assert [name for name in needed if not SYSTEM_LIBRARY.fullmatch(name)] == []
    (search_path,) = re.findall(r"Library r(?:un)?path: \[(.*)\]", dynamic)
    assert [folder for folder in search_path.split(":") if not folder.startswith("$ORIGIN")] == []
