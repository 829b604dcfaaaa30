"""Memory that is shared with other libraries."""

import array
import gc
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given
from support import DTYPES, arrays, assert_same, run_code

import plait


class OnlyDLPack:
    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)


@given(arrays())
def test_numpy_both_ways_without_a_copy(x):
    for tensor in plait.asarray(x, device="cpu"), plait.asarray(OnlyDLPack(x)):
        assert_same(tensor, x)
        assert_same(tensor, np.from_dlpack(tensor))
        if x.size:
            assert np.shares_memory(np.asarray(tensor), x)
            assert np.asarray(tensor).flags.writeable == x.flags.writeable
            assert np.shares_memory(np.from_dlpack(tensor), x) or min(x.strides) < 0


def test_any_byte_but_zero_is_true():
    wild = np.array([[2, 255, 0], [1, 0, 4]], "u1").view(bool)
    for tensor in plait.asarray(wild), plait.asarray(OnlyDLPack(wild)), plait.asarray(wild.T).T:
        assert tensor.astype("int64").tolist() == [[1, 1, 0], [1, 0, 1]]
    assert plait.asarray(wild[0, 1, ...]).astype("int64").item() == 1


@pytest.mark.parametrize("dtype", DTYPES)
def test_torch_both_ways_without_a_copy(dtype):
    theirs = torch.zeros(3, 4, dtype=getattr(torch, dtype))[:, 1::2].T
    ours = plait.asarray(theirs)
    theirs[1, 2] = 1
    assert_same(ours, theirs)
    assert torch.from_dlpack(ours).data_ptr() == theirs.data_ptr()
    assert_same(ours[::-1], torch.from_dlpack(ours[::-1]))
    assert plait.zeros(1, theirs.dtype).dtype == dtype


def test_writes_from_outside_reach_packed_weights():
    weights, x = plait.ones((40, 40)), plait.ones((2, 40))
    assert (x @ weights + x @ weights).max().item() == 80
    outside = np.asarray(weights)
    for value in 2, 3:
        outside[:] = value
        assert (x @ weights).max().item() == 40 * value


def test_read_only_memory_stays_so():
    source = np.ones(3)
    source.flags.writeable = False
    for tensor in plait.asarray(source), plait.broadcast_to(plait.ones(1), (3,)):
        assert not np.asarray(tensor).flags.writeable
        assert not np.from_dlpack(tensor).flags.writeable
        with pytest.raises(BufferError):
            tensor.__dlpack__(copy=False)
    with pytest.raises(ValueError, match="read-only"):
        plait.optim.SGD({"w": plait.asarray(source)}).step({"w": np.ones(3)})
    assert source.tolist() == [1, 1, 1]


def test_memory_that_cannot_be_shared_is_copied():
    records = np.zeros(3, [("flag", "u1"), ("value", "f8")])
    records["value"] = 1, 2, 3
    misaligned = np.frombuffer(b"\0" + np.arange(1.0, 4).tobytes(), offset=1)
    for source in records["value"], misaligned, np.arange(3.0, 0, -1).astype(">f8")[::-1]:
        assert_same(plait.asarray(source), [1.0, 2, 3])


def test_a_copy_on_request():
    x = np.ones(2)
    assert not np.shares_memory(np.asarray(plait.asarray(x, copy=True)), x)
    assert not np.shares_memory(np.from_dlpack(plait.asarray(x), copy=True), x)


@pytest.mark.parametrize(
    "dtype", ["uint8", "int16", "uint64", "float16", "complex64", "object", "U1", "M8[s]", "g"]
)
def test_other_types_are_refused_by_name(dtype):
    with pytest.raises(TypeError, match=r"asarray: expected values to hold bool, int32.* convert it first"):
        plait.asarray(np.zeros(2, dtype))


def test_other_producers():
    assert_same(plait.asarray(array.array("i", [1, 2])), np.array([1, 2], "int32"))
    with pytest.raises(TypeError, match="bfloat16"):
        plait.asarray(torch.ones(1, dtype=torch.bfloat16))
    with pytest.raises(BufferError, match="detach"):
        plait.asarray(torch.ones(1, requires_grad=True))


def test_each_side_keeps_the_other_alive_and_no_longer():
    for wrap in (lambda x: x), OnlyDLPack:
        source = np.arange(3.0)
        alive, back = weakref.ref(source), np.from_dlpack(plait.asarray(wrap(source))[1:])
        del source
        gc.collect()
        assert back.tolist() == [1, 2]
        assert alive() is not None
        del back
        assert alive() is None


def test_numpy_cannot_hide_work_from_a_transform():
    for transform in plait.grad, plait.compile, plait.vmap:
        with pytest.raises(ValueError, match=r"transform|compile or vmap"):
            transform(lambda x: plait.sum(np.sin(x)))(plait.ones(2))
    assert plait.grad(lambda x: x * np.asarray(plait.stop_gradient(x)))(3.0).item() == 3


def test_numpys_functions_take_tensors():
    x = plait.asarray([[1.0, 3.0]])
    assert (np.sum(x), np.var(x, axis=1), np.argmax(a=x), np.exp(x - x).tolist()) == (4, 1, 1, [[1, 1]])
    assert np.concatenate([x, x]).tolist() == [[1, 3], [1, 3]]


def test_overwriting_indices_never_reaches_the_backward_pass():
    def picked(x):
        ids = np.arange(2)
        top, places = plait.top_k(x, 1)
        total = top.sum() + x[ids].sum() + plait.take_along_axis(x, ids[None]).sum()
        ids[:] = np.asarray(places)[:] = 2**40
        return total

    assert plait.grad(picked)(plait.asarray([[1.0, 2.0], [4.0, 3.0]])).tolist() == [[2, 3], [3, 2]]


def test_numpy_is_not_needed():
    code = (
        "import sys; sys.modules['numpy'] = None; import plait; print(plait.grad(plait.sum)(plait.ones(2)))"
    )
    assert run_code(code) == "Tensor([1., 1.], dtype=float32)\n"
