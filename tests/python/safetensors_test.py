"""safetensors against its reference library, and models in each format of the weights."""

import json
import os

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from support import COMMAND, ROOT, arrays, run

import plait

MODEL = ROOT / "tests" / "tasks" / "model-v4"
HALVES = ("float16", "bfloat16")
NAMED_ARRAYS = st.dictionaries(st.text(max_size=8), arrays(), max_size=5)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("safetensors") / "tensors.safetensors"


@pytest.fixture(scope="module")
def torch():
    module = pytest.importorskip("torch")
    pytest.importorskip("safetensors.torch")
    return module


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(np.asarray(actual[name]), array, strict=True)


@settings(max_examples=40)
@given(NAMED_ARRAYS)
def test_the_library_reads_what_plait_writes(file, tensors):
    plait.io.write_safetensors(file, tensors)
    assert_same(safetensors.numpy.load(file.read_bytes()), tensors)


@settings(max_examples=40)
@given(NAMED_ARRAYS)
def test_plait_reads_what_the_library_writes(file, tensors):
    compact = {name: array.copy(order="C") for name, array in tensors.items()}
    safetensors.numpy.save_file(compact, file, metadata={"format": "np"})
    assert_same(plait.io.read_safetensors(file), tensors)


@pytest.mark.parametrize("half", HALVES)
def test_16_bits_go_both_ways_and_round_as_pytorch_does(torch, file, half):
    rng = np.random.default_rng(1)
    wide = (rng.normal(size=(700, 901)) * 2.0 ** rng.integers(-30, 12, size=901)).astype("float32")
    wide[0, :3] = np.inf, -np.inf, np.nan
    rounded = torch.from_numpy(wide).to(getattr(torch, half))

    plait.io.write_safetensors(file, {"w": wide, "ids": np.arange(3)}, float32_as=half)
    written = safetensors.torch.load(file.read_bytes())
    torch.testing.assert_close(
        written, {"w": rounded, "ids": torch.arange(3)}, rtol=0, atol=0, equal_nan=True
    )

    safetensors.torch.save_file({"w": rounded, "levels": torch.tensor([-128, 127], dtype=torch.int8)}, file)
    expected = {"w": rounded.float().numpy(), "levels": np.float32([-128, 127])}
    plait.io.write_safetensors(file.with_name("again"), plait.io.read_safetensors(file))
    assert_same(plait.io.read_safetensors(file), expected)
    assert_same(safetensors.numpy.load_file(file.with_name("again")), expected)


@pytest.mark.parametrize("stored", ["float32", "float16"])
def test_tensors_outlast_a_file_that_is_rewritten_in_place(file, stored):
    table = np.arange(1_000_000, dtype="float32").reshape(1000, 1000) % 2048
    plait.io.write_safetensors(file, {"table": table}, float32_as=stored)
    read = plait.io.read_safetensors(file)
    os.truncate(file, 0)
    assert_same(read, {"table": table})


def test_a_value_that_float16_cannot_hold_leaves_the_old_file(file):
    plait.io.write_safetensors(file, {"w": np.float32([1e5])})
    with pytest.raises(ValueError, match=r"'w'.*too large"):
        plait.io.write_safetensors(file, plait.io.read_safetensors(file), float32_as="float16")
    assert_same(plait.io.read_safetensors(file), {"w": np.float32([1e5])})


def weights_of(folder):
    return safetensors.torch.load(next(folder.glob("weights-*")).read_bytes())


@pytest.mark.parametrize("to", ["int8", *HALVES])
def test_a_quantized_model_holds_what_the_format_says(torch, tmp_path, to):
    run(COMMAND, "quantize", MODEL, "--to", to, "--out", tmp_path / "command")
    exact, stored = weights_of(MODEL), weights_of(tmp_path / "command")
    for name, value in exact.items():
        if value.ndim != 2 or name.endswith("transitions"):
            assert torch.equal(stored[name], value), name
        elif to == "int8":
            step = value.abs().amax(1 if name.endswith("table") else 0, keepdim=True) / 127
            torch.testing.assert_close(stored[f"{name} scales"], step, rtol=1e-4, atol=1e-30)
            assert stored[name].dtype == torch.int8
            assert torch.equal(stored[name].float(), (value / stored[f"{name} scales"]).round()), name
        else:
            torch.testing.assert_close(stored[name], value.to(getattr(torch, to)), rtol=0, atol=0)
    assert json.loads(run(COMMAND, "inspect", tmp_path / "command", "--json"))["weights"] == to

    tagger, loaded = plait.load(MODEL), plait.load(tmp_path / "command")
    tagger.quantize(to).save(tmp_path / "python")
    loaded.save(tmp_path / "saved")
    loaded.quantize(to).save(tmp_path / "twice")
    assert len({manifest.read_text() for manifest in tmp_path.glob("*/plait-model.json")}) == 1
    before, after = (each.predict("fare from boston to denver") for each in (tagger, loaded))
    assert after["tags"] == before["tags"]
    assert after["intent_confidence"] == pytest.approx(before["intent_confidence"], abs=0.01)


@pytest.mark.parametrize("to", ["float32", "int4"])
def test_quantize_names_its_formats(to):
    with pytest.raises(ValueError, match=f"bfloat16.*{to}"):
        plait.load(MODEL).quantize(to)
