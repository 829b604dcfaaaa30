"""Programs whose mistakes would be silent: each does what it says, or is an error."""

import collections
import ctypes
import dataclasses
import math
import os
import pickle
import shutil
import types
from pathlib import Path

import numpy as np
import pytest
import torch
from support import SANITIZED, assert_same, normal, run, run_code

import plait
from plait import nn

KEY = plait.random.key(1)
ONES = plait.Ragged(plait.ones((8, 8), "float64"), [5, 3])


def numbered(**options):
    return plait.data.Minibatches(plait.ragged([[number] for number in range(6)]), size=2, **options)


def numbers(batches):
    return [number for (batch,) in batches for number in batch.values.tolist()]


def test_each_loop_over_minibatches_is_a_whole_epoch():
    straight, stopped, peeked = (numbered(key=KEY) for _ in range(3))
    epochs = [numbers(straight) for _ in range(4)]
    assert [sorted(epoch) for epoch in epochs] == [list(range(6))] * 4
    assert [numbers(batch for _, batch in zip(range(3), stopped, strict=False)) for _ in range(4)] == epochs
    next(iter(peeked))
    assert numbers(peeked) == epochs[1]
    assert [numbers(side) for side in zip(*zip(peeked, peeked, strict=True), strict=True)] == epochs[2:]


def test_an_epoch_of_tokens_is_whole_and_goes_on_where_the_last_loop_stopped():
    minibatches = numbered(epoch_tokens=4)
    next(iter(minibatches))
    assert [numbers(minibatches), numbers(minibatches)] == [[2, 3, 4, 5], [0, 1, 2, 3]]


@dataclasses.dataclass
class Settings:
    gain: float


@dataclasses.dataclass(slots=True)
class Slotted:
    gain: float


class Plain:
    def __init__(self, gain):
        self.gain = gain


def set_gain(held):
    held.gain = 3.0


def set_first(held):
    held[0] = 3.0


def gain_of(held):
    return held.gain


def first_of(held):
    return float(held[0])


# How to make something that holds a 2, to read that, and to make it a 3.
HOLDERS = {
    "dataclass": (lambda: Settings(2.0), gain_of, set_gain),
    "slots": (lambda: Slotted(2.0), gain_of, set_gain),
    "object": (lambda: Plain(2.0), gain_of, set_gain),
    "namespace": (lambda: types.SimpleNamespace(gain=2.0), gain_of, set_gain),
    "nested": (
        lambda: [Settings({0: 2.0})],
        lambda held: held[0].gain[0],
        lambda held: set_first(held[0].gain),
    ),
    "set": (lambda: {"a", "b"}, len, lambda held: held.add("c")),
    "array": (lambda: np.full(3, 2.0), first_of, set_first),
    "strided array": (lambda: np.full(6, 2, "uint8")[::-2], first_of, set_first),
    "torch": (lambda: torch.full((3,), 2.0), first_of, set_first),
    "long list": (lambda: [2.0] * 100, first_of, set_first),
    "long dict": (lambda: dict.fromkeys(range(100), 2), first_of, set_first),
    "deque": (lambda: collections.deque([2.0]), first_of, set_first),
    "key": (lambda: {2: None}, lambda held: next(iter(held)), lambda held: held.update({3: held.pop(2)})),
}


class Scaling(nn.Cell):
    state_widths = (8,)

    def __init__(self, held, read, runs):
        self.held, self.read, self.count = held, read, lambda: runs.append(1)

    def __call__(self, x):
        self.count()
        return x * self.read(self.held)

    def step(self, x, state, context):
        return self(x)


def as_argument(module):
    compiled = plait.compile(lambda module, x: module(x))
    return lambda x: compiled(module, x)


def within_another(module):
    inner = plait.compile(lambda x: module(x))
    inner(ONES)
    return plait.compile(lambda x: inner(x) + inner(x) * 0)


@pytest.mark.parametrize(
    "recorded",
    [
        as_argument,
        plait.compile,
        lambda module: plait.compile(lambda x: module(x)),
        within_another,
        nn.Recurrence,
    ],
)
@pytest.mark.parametrize("holder", HOLDERS)
def test_a_recording_follows_what_a_module_holds(holder, recorded):
    (make, read, change), runs = HOLDERS[holder], []
    held = make()
    function = recorded(Scaling(held, read, runs))
    assert_same(function(ONES).values, np.full((8, 8), 2.0))
    change(held)
    assert_same(function(ONES).values, np.full((8, 8), 3.0))
    runs.clear()
    function(ONES)
    assert runs == []


def test_a_recording_follows_an_object_among_its_arguments_and_a_choice_between_parts():
    scaled, held = plait.compile(lambda x, held: x * held.gain), Plain(2)
    assert [scaled(plait.ones(()), held).item() for held.gain in (2, 3)] == [2, 3]
    model = nn.Module()
    model.parts = nn.Map(plait.negative), nn.Map(plait.square)
    call = plait.compile(lambda model, x: model.chosen(x))
    assert [call(model, plait.asarray(3)).item() for model.chosen in model.parts] == [-3, 9]


def test_a_large_array_in_a_module_draws_a_warning():
    module = Scaling(np.zeros(1 << 21), first_of, [])
    with pytest.warns(UserWarning, match=r"16 MB.*plait\.asarray"):
        as_argument(module)(ONES)


@pytest.mark.parametrize("transform", [lambda model: model, plait.compile])
def test_a_layers_setting_can_be_changed(transform):
    dropout, context = nn.Dropout(0.5), nn.Context(True, KEY)
    call = transform(nn.Sequential(dropout))
    assert set(call(ONES, context).values.ravel().tolist()) == {0, 2}
    dropout.rate = 0
    assert_same(call(ONES, context).values, ONES.values)
    with pytest.raises(ValueError, match="from 0 to 1"):
        dropout.rate = 2
    assert (dropout.rate, repr(dropout)) == (0, "Dropout(rate=0)")


def test_a_changed_layer_keeps_its_variables_and_its_optimizer():
    x = normal(5, 3)
    layer = nn.Dense(2).build(KEY, x, dtype="float64")
    optimizer, before = plait.optim.SGD(layer, 1), np.array(layer(x))
    layer.activation = "tanh"
    optimizer.step({"weight": np.zeros((3, 2)), "bias": np.ones(2)})
    assert_same(layer(x), np.tanh(before - 1))


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: nn.Dense(2), "width"),
        (lambda: nn.Dense(2), "weight"),
        (lambda: nn.Dropout(0.5), "p"),
        (lambda: nn.LSTM(2), "backwards"),
        (lambda: nn.UniformSampler(2, 9), "num_sampled"),
        (lambda: plait.optim.SGD({"w": plait.ones(1)}), "momentum"),
        (numbered, "size"),
        (nn.Context, "key"),
    ],
)
def test_a_setting_that_cannot_change_says_so(make, name):
    owner = make()
    with pytest.raises(AttributeError, match=name):
        setattr(owner, name, 1)


@pytest.mark.parametrize("norm", [nn.LayerNorm, nn.BatchNorm])
def test_a_width_is_not_taken_for_a_norms_setting(norm):
    with pytest.raises(TypeError, match="positional"):
        norm(128)


class Forgetful(nn.Module):
    """Passes no context to its layer."""

    def __init__(self, layer):
        self.layer = layer

    def __call__(self, x, context):
        return self.layer(x)

    def loss(self, x, *, context):
        return self.layer(x)


@pytest.mark.parametrize(
    "wrap",
    [
        Forgetful,
        lambda layer: Forgetful(nn.Sequential(layer)),
        lambda layer: Forgetful(plait.compile(layer)),
        lambda layer: plait.compile(Forgetful(layer)),
        lambda layer: lambda x, context: Forgetful(layer).loss(x, context=context),
        lambda layer: nn.Sequential(lambda x, _: layer(x)),
    ],
)
def test_a_layer_without_a_context_takes_that_of_its_caller(wrap):
    dropout = nn.Dropout(0.5)
    model, ours, theirs = wrap(dropout), nn.Context(True, KEY), nn.Context(True, KEY)
    for _ in range(2):
        assert_same(model(ONES, nn.Context()).values, ONES.values)
        assert_same(model(ONES, ours).values, dropout(ONES, theirs).values)
    assert_same(dropout(ONES).values, ONES.values)


def test_a_forgotten_context_still_builds_and_observes_but_a_given_one_wins():
    model, context = Forgetful(nn.BatchNorm()).build(KEY, ONES, dtype="float64"), nn.Context(True, KEY)
    model(ONES, context)
    context.update_statistics()
    assert model.state()["layer.tokens_seen"].item() == 8
    teacher = Forgetful(lambda x: nn.Dropout(0.5)(x, nn.Context()))
    assert_same(teacher(ONES, context).values, ONES.values)


@pytest.mark.parametrize(
    "read",
    [
        math.exp,
        float,
        plait.Tensor.item,
        plait.Tensor.tolist,
        np.float64,
        lambda x: np.array([x, x]).sum(),
        lambda x: plait.Ragged(x[None], [1]).tolist()[0][0],
        lambda x: pickle.loads(pickle.dumps(x)),
        lambda x: plait.grad(lambda y: y * x.item())(1.0),
    ],
)
def test_reading_a_followed_value_cannot_drop_its_gradient(read):
    with pytest.raises(ValueError, match="stop_gradient"):
        plait.grad(lambda x: x * read(x))(3.0)


def test_a_loss_can_still_be_logged_and_branched_on():
    log, earlier = [], []

    def loss(x):
        value = x * x
        log.append((f"{value:.1f}", str(value), plait.stop_gradient(value).item(), list(map(float, earlier))))
        earlier.append(value)
        return (value * int(x) if x > 0 and x else -value), value

    results = [plait.grad(loss, has_aux=True)(3.0) for _ in range(2)]
    assert [(float(gradient), float(value)) for gradient, value in results] == [(18, 9)] * 2
    assert log[1] == ("9.0", repr(plait.asarray(9.0)), 9, [9])


@pytest.mark.parametrize("multiply", [plait.multiply, plait.compile(plait.multiply), plait.matmul])
@pytest.mark.parametrize("share", ["each time", "once", "exported"])
def test_a_gradient_has_the_values_that_a_reused_buffer_had(share, multiply):
    own = plait.zeros(1, "float64")
    buffer = np.asarray(own) if share == "exported" else np.zeros(1)
    operand = {"each time": buffer, "once": plait.asarray(buffer), "exported": own}[share]

    def total(w):
        return sum(multiply(w, operand).sum() for buffer[0] in (1, 2, 3))

    assert plait.grad(total)(np.ones(1)).tolist() == [6]
    assert plait.grad(lambda w: plait.grad(lambda v: total(v * v))(w).sum())(np.ones(1)).tolist() == [12]


def test_a_gradient_has_the_masks_that_a_reused_buffer_had():
    mask = np.zeros(2, bool)
    total = lambda w: sum(plait.where(mask, w, 0).sum() for mask[:] in ([1, 0], [1, 1], [0, 0]))  # noqa: E731
    assert plait.grad(total)(np.ones(2)).tolist() == [2, 1]


def test_a_buffer_that_stays_the_same_is_kept_once():
    buffer, held = np.ones(1 << 14), []

    def total(w):
        before = plait.live_bytes()
        result = sum((w * buffer).sum() for _ in range(20))
        held.append(plait.live_bytes() - before)
        return result

    assert plait.grad(total)(plait.ones(1 << 14, "float64"))[0].item() == 20
    # The pool may hand out a block that is larger than the request.
    assert buffer.nbytes <= held[0] < 5 * buffer.nbytes


@pytest.mark.parametrize(
    "code",
    [
        "x.flatten()",
        "x.astype(x.dtype)",
        "+x",
        "x.clip(None, None)",
        "x.sum(())",
        "x.max(())",
        "x[[0]]",
        "library.concatenate([x])",
        "library.stack([x])",
        "library.floor(x)",
        "library.sort(x)",
        "x.ravel()",
        "x.reshape(1, -1).T[::2]",
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_a_result_is_a_copy_where_numpys_is(code, dtype):
    array = np.ones(3, dtype)
    ours, theirs = (eval(code, {"library": each, "x": each.asarray(array)}) for each in (plait, np))
    assert np.shares_memory(np.asarray(ours), array) == np.shares_memory(theirs, array)


def test_flattened_weights_stay_as_they_were():
    weights = {"w": plait.ones((1, 2))}
    before = weights["w"].flatten()
    plait.optim.SGD(weights, 1).step({"w": plait.ones((1, 2))})
    assert (before.tolist(), weights["w"].tolist()) == ([1, 1], [[0, 0]])


def test_dlpack_says_when_it_copied():
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )

    def flags(x, **options):
        capsule = x.__dlpack__(max_version=(1, 0), **options)
        return ctypes.c_uint64.from_address(pointer(capsule, b"dltensor_versioned") + 24).value

    x, array = plait.ones(3), np.ones(3)
    assert (flags(x), flags(x, copy=True)) == (flags(array), flags(array, copy=True)) == (0, 2)
    assert flags(x[::-1]) == 2


@pytest.mark.skipif(SANITIZED, reason="the sanitizer loads a C++ runtime first")
def test_the_package_takes_the_cpp_runtime_of_its_environment(tmp_path):
    # conda's Python names its own, newer runtime by an RPATH that its modules inherit, as this host does.
    compiler, host = os.environ.get("CXX", "c++"), tmp_path / "host.so"
    runtime = Path(shutil.copy(run(compiler, "-print-file-name=libstdc++.so.6").strip(), tmp_path)).resolve()
    linking = f"-Wl,--no-as-needed,--disable-new-dtags,-rpath,{tmp_path}"
    run(compiler, "-shared", "-nostdlib", linking, plait._core.__file__, "-o", host)
    code = f"""
        import ctypes, pathlib
        ctypes.CDLL({str(host)!r})
        import plait
        print(plait.ones(2).sum().item(), pathlib.Path("/proc/self/maps").read_text())
    """
    total, *maps = run_code(code).split()
    assert (total, {word for word in maps if "libstdc++" in word}) == ("2.0", {str(runtime)})
