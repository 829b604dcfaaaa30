"""Strategies, comparisons and child processes that the tests share."""

import math
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

import plait

ROOT = Path(__file__).resolve().parents[2]
BINARIES = Path(plait.__file__).parents[2] / "bin"
COMMAND = BINARIES / "plait"
# A sanitizer slows a process, and holds its freed memory back.
SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")
FLOATS = ("float32", "float64")
INTEGERS = ("int32", "int64")
NUMBERS = INTEGERS + FLOATS
DTYPES = ("bool", *NUMBERS)
SPECIAL = (np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, 2.5, 100.0, -100.0, 1e-20)


def shapes(min_rank=0, max_rank=4, empty=True):
    # The long extents cross the ends of vectors.
    extents = st.sampled_from([2, 3, 1, 4, 5, 17, 35, 2, 3, 1] + [0] * empty)
    return (
        st.lists(extents, min_size=min_rank, max_size=max_rank)
        .map(tuple)
        .filter(lambda s: math.prod(s) < 4000)
    )


def laid_out(array, layout):
    """The same values in other memory."""
    if array.ndim == 0 or layout == "C":
        return array
    if layout == "Fortran":
        return np.asfortranarray(array)
    if layout == "reversed":
        return np.flip(np.flip(array).copy())
    if layout == "stepped":
        return np.repeat(array, 2, -1)[..., ::2]
    if layout == "transposed":
        return np.moveaxis(np.moveaxis(array, 0, -1).copy(), -1, 0)
    return np.broadcast_to(array[:1], array.shape)


@st.composite
def arrays(draw, shape=None, dtypes=DTYPES, special=True):
    """With `special`, floats may hold NaN, infinities and ties. Without, none is broadcast."""
    shape = draw(shapes()) if shape is None else shape
    dtype = draw(st.sampled_from(dtypes))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    if dtype in FLOATS:
        array = 2 * rng.standard_normal(shape)
        share = draw(st.sampled_from([0.1, 0, 0.7])) if special else 0
        array = np.where(rng.random(shape) < share, rng.choice(SPECIAL, shape), array)
    else:
        array = rng.integers(0, 2, shape) if dtype == "bool" else rng.integers(-9, 10, shape)
    layouts = ["C", "Fortran", "reversed", "stepped", "transposed"] + ["broadcast"] * special
    return laid_out(np.array(array, dtype), draw(st.sampled_from(layouts)))


@st.composite
def broadcastable(draw, count, **options):
    shape = draw(shapes())
    parts = [shape[draw(st.integers(0, len(shape))) :] if index else shape for index in range(count)]
    parts = [tuple(1 if draw(st.integers(0, 4)) == 4 else extent for extent in part) for part in parts]
    return draw(st.permutations([draw(arrays(part, **options)) for part in parts]))


def axis_of(array):
    return st.integers(-array.ndim, array.ndim - 1)


def axes_of(array):
    if array.ndim == 0:
        return st.none()
    several = st.lists(axis_of(array), unique_by=lambda axis: axis % array.ndim).map(tuple)
    return axis_of(array) | st.none() | several


def assert_same(actual, expected, slack=1):
    """Shapes and types must be equal, and values within rounding."""
    assert isinstance(actual, plait.Tensor)
    expected = np.asarray(expected.detach() if hasattr(expected, "detach") else expected)
    tolerance = slack * {"float32": 2e-5, "float64": 1e-11}.get(expected.dtype.name, 0)
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=tolerance, atol=tolerance, strict=True)


def assert_same_trees(actual, expected, slack=1):
    compared = []
    plait.tree_map(lambda a, b: compared.append(assert_same(a, b, slack)), actual, expected)
    plait.tree_map(lambda *_: None, expected, actual)
    assert compared


def normal(*shape, seed=0):
    return plait.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape))


def require(available, lack):
    """Skips a test that cannot run, but fails it in CI."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(lack)


def data_file(name):
    file = Path(os.environ.get("PLAIT_DATA", ROOT.parent / "shared" / "data"), name)
    require(file.exists(), f"{file} is missing")
    return file


def run(*command, **options):
    """The output of a program that must succeed, with nothing on standard error."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)
    # A sanitizer mentions each request for more memory than there is, which the program sees fail as usual.
    complaints = re.sub(r"==\d+==WARNING: AddressSanitizer failed to allocate \w+ bytes\n", "", done.stderr)
    assert (done.returncode, complaints) == (0, ""), done.stdout[-2000:] + done.stderr[-4000:]
    return done.stdout


def run_code(code, dev_mode=True):
    """In development mode, nanobind reports what has leaked at exit."""
    return run(sys.executable, "-X", "dev" if dev_mode else "faulthandler", "-c", textwrap.dedent(code))
