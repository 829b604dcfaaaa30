"""Calls every public function, class and method with odd arguments. Any exception will do, but no crash.

It prints each call before making it, so the last line names the culprit.
"""

import contextlib
import inspect
import itertools
import os
import random
import resource
import sys
from functools import partial
from pathlib import Path

import numpy as np

import plait
from plait import nn

# A request for many gigabytes must fail, and not take the machine's memory.
MAPPED = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (MAPPED + (3 << 30),) * 2)
os.chdir(sys.argv[1])

KEY, X = plait.random.key(1), plait.ones((3, 3))
ROWS, IDS = plait.Ragged(X, [1, 0, 2]), plait.ragged([[0], [], [1, 2]])


def escaped(transform, x):
    kept = []
    transform(lambda x: kept.append(x) or plait.zeros(()))(x)
    return kept[0]


def nested(depth):
    tree = []
    for _ in range(depth):
        tree = [tree]
    return tree


def fail(*_):
    raise KeyError


class Forgetful(nn.Dense):
    def __init__(self):
        pass


class Hostile:
    __index__ = __float__ = __len__ = __getitem__ = __bool__ = __dlpack__ = __repr__ = fail


class Sum(nn.Cell):
    state_widths = (3,)

    def step(self, x, state, context):
        return x + state[0]


CYCLE, LOOP = [], nn.Sequential()
CYCLE.append(CYCLE)
LOOP.layers.append(LOOP)
DENSE = nn.Dense(3).build(KEY, X)
DENSE.save("model.safetensors")
PLAIN = {
    "x": X,
    "vector": plait.ones(3),
    "ids": plait.arange(3),
    "key": KEY,
    "rows": ROWS,
    "layout": ROWS.layout,
    "one": 1,
    "three": 3,
    "half": 0.5,
    "tensors": [X, X],
    "transitions": plait.zeros((4, 4)),
    "named": {"weight": X.copy()},
    "dense": DENSE,
    "context": nn.Context(True, KEY),
    "function": plait.sum,
    "dtype": "float32",
    "reduction": "sum",
    "subscripts": "...i",
    "variable": nn.Variable(X),
    "state": DENSE.state(),
    "path": "model.safetensors",
    "lstm": nn.LSTM(2),
    "cell": Sum(),
    "passes": [plait.LstmPass(plait.ones((3, 4)), plait.ones((1, 4)), plait.ones(4))],
    "spans": [plait.CrfSpan(2, 0, [1])],
    "mask": plait.ones((3, 3), bool),
    "sparse": plait.sparse.from_dense(X),
    "offsets": plait.arange(4),
    "square": (3, 3),
    "samples": plait.sampling.uniform(KEY, [0, 1, 2], 2, 3),
    "sampler": nn.UniformSampler(2, 3),
}
ODD = {
    **{
        repr(value): value
        for value in [None, ..., True, 0, -1, 2**31 - 1, -(2**31), 2**62, 2**63 - 1, -(2**63)]
    },
    **{
        repr(value): value
        for value in [np.nan, np.inf, -1e300, "", "\udc80", b"\0", (), {}, [None], [[], [1]]]
    },
    **{
        repr(value): value
        for value in [(-1, -1), (2**40, 2**40), (0, 2**62, 2**62), (1,) * 13, [2**62] * 3, 1j]
    },
    "huge": 10**5000,
    "cycle": CYCLE,
    "deep": nested(100000),
    "loop": LOOP,
    "hostile": Hostile(),
    "failing": fail,
    "scalar": plait.zeros(()),
    "empty": plait.zeros((0, 3)),
    "no columns": plait.zeros((3, 0)),
    "vast and empty": plait.zeros((0, 2**40)),
    "twelve axes": plait.zeros((1,) * 12),
    "wild ids": plait.asarray([2**62, -(2**63), -1]),
    "nans": X * np.nan,
    "doubles": X.astype("float64"),
    "wild bools": np.array([2, 255, 0], "u1").view(bool),
    "id batch": IDS,
    "no sequences": plait.Ragged(plait.zeros((0, 3)), []),
    "empty rows": plait.Ragged(plait.zeros((3, 0)), [3]),
    "vast layout": plait.Layout([2**62]),
    "from compile": escaped(plait.compile, X),
    "from vmap": escaped(plait.vmap, X),
    "from grad": escaped(plait.grad, X),
    "batch from compile": escaped(plait.compile, ROWS),
    "layout from compile": escaped(plait.compile, ROWS.layout),
    "blocks": plait.sparse.from_dense(X, "block_columns"),
    "vast and sparse": plait.sparse.csr([0, 0, 0, 1], [7], [1.0], (3, 2**31 - 1)),
    "sparse from compile": escaped(plait.compile, PLAIN["sparse"]),
    "forgetful": Forgetful(),
    **{
        f"new {kind.__name__}": kind.__new__(kind)
        for kind in [plait.Tensor, plait.Ragged, plait.Layout, plait.sparse.Matrix, nn.Context]
    },
}
VALUES = PLAIN | ODD
rng = random.Random(1)


def attempt(title, function, names):
    print(title, names, flush=True)
    try:
        result = function(*(VALUES[name] for name in names))
    except Exception:
        return None
    return (result,)


def exercise(result):
    """Use what a call gave, since a bad setting may show only then."""
    with contextlib.suppress(Exception):
        repr(result)
    for example in (ROWS, IDS) if isinstance(result, nn.Module) else ():
        with contextlib.suppress(Exception):
            plait.grad(lambda m, x: m(x, nn.Context(True, KEY)).values.sum())(
                result.build(KEY, example), example
            )
    with contextlib.suppress(Exception):
        if isinstance(result, plait.optim.Optimizer):
            result.step(PLAIN["named"])
        elif isinstance(result, plait.data.Minibatches):
            next(iter(result))
        elif callable(result):
            result(X)


def arity(function):
    if hasattr(function, "__nb_signature__"):
        text = function.__nb_signature__[0][0]
        return text.count(": ") - text.count(" = "), text.count(": ")
    if inspect.isclass(function) and hasattr(function.__init__, "__nb_signature__"):
        return arity(function.__init__)
    if function is plait.sparse.Matrix:  # it has no constructor, and so no signature
        return 0, 1
    parameters = inspect.signature(function).parameters.values()
    positional = [each for each in parameters if each.kind not in (each.KEYWORD_ONLY, each.VAR_KEYWORD)]
    return sum(each.default is each.empty for each in positional), len(positional)


def keywords(function):
    with contextlib.suppress(ValueError):  # compiled functions have no signature, and no such parameters
        return [
            each.name
            for each in inspect.signature(function).parameters.values()
            if each.kind is each.KEYWORD_ONLY
        ]
    return []


def sweep(title, function):
    """Find plain arguments that work, so that an odd one gets past the checks of the others."""
    least, most = arity(function)
    guesses = [[rng.choice(list(PLAIN)) for _ in range(least)] for _ in range(300)]
    if least <= 2:
        guesses = map(list, itertools.product(PLAIN, repeat=least))
    known = KNOWN.get(title) or KNOWN.get(title.rpartition(".")[2])
    base = known or next((names for names in guesses if attempt(title, function, names)), ["x"] * least)
    while len(base) < most:
        base = [
            *base,
            next((name for name in ["one", *VALUES] if attempt(title, function, [*base, name])), "one"),
        ]
    calls = [[*base[:place], name, *base[place + 1 :]] for place in range(most) for name in VALUES]
    calls += [[rng.choice([own, rng.choice(list(VALUES))]) for own in base] for _ in range(20 * most)]
    for names in calls or [[]]:
        if result := attempt(title, function, names):
            exercise(result[0])
    for keyword, name in itertools.product(keywords(function), VALUES):
        if result := attempt(
            f"{title} with {keyword}={name}", partial(function, **{keyword: VALUES[name]}), base[:least]
        ):
            exercise(result[0])


KNOWN = {
    "attention": ["x", "x", "x", "layout", "three"],
    "cross_attention": ["x", "x", "x", "layout", "layout", "three"],
    "batch_norm": ["x", "vector", "vector"],
    "layer_norm": ["x", "vector", "vector"],
    "crf_loss": ["rows", "transitions", "ids"],
    "crf_best_paths": ["rows", "transitions", "three"],
    "crf_span_probabilities": ["rows", "transitions", "spans"],
    "cross_entropy": ["x", "ids", "vector", "None"],
    "softmax_cross_entropy": ["x", "ids", "vector", "None"],
    "einsum": ["subscripts", "x"],
    "moveaxis": ["x", "0", "one"],
    "swapaxes": ["x", "0", "one"],
    "index_add": ["x", "ids", "x"],
    "scatter_add": ["vector", "ids", "vector"],
    "spread_rows": ["x", "ids", "three"],
    "integers": ["key", "three", "one", "three"],
    "window_rows": ["rows", "one", "three"],
    "dropout": ["key", "rows", "half"],
    "addmm": ["x", "sparse", "sparse"],
    "from_coordinates": ["ids", "ids", "vector", "square"],
    "csr": ["offsets", "ids", "vector", "square"],
    "csc": ["offsets", "ids", "vector", "square"],
    "block_rows": ["ids", "x", "square"],
    "block_columns": ["ids", "x", "square"],
    "plait.sampling.uniform": ["key", "ids", "one", "three"],
    "log_uniform": ["key", "ids", "one", "three"],
    "unigram": ["key", "ids", "one", "vector"],
    "sampled_softmax": ["x", "x", "ids", "samples", "vector"],
    "nce": ["x", "x", "ids", "samples", "vector"],
    "full_softmax": ["x", "x", "ids", "vector"],
    "top_classes": ["x", "x", "one", "vector"],
    "from_padded": ["x", "layout", "None"],
}
OBJECTS = [X, ROWS, ROWS.layout, DENSE, PLAIN["context"], plait.optim.Adam(PLAIN["named"])]
OBJECTS += [nn.CRF(3).build(KEY, ROWS), nn.Recurrence(Sum()), plait.optim.linear_schedule(3)]
OBJECTS += [
    ODD[name] for name in ["new Tensor", "new Ragged", "new Layout", "from compile", "layout from compile"]
]
OBJECTS += [PLAIN["sparse"], ODD["blocks"], ODD["new Matrix"], ODD["sparse from compile"], PLAIN["sampler"]]
OBJECTS += [nn.NCE(PLAIN["sampler"]).build(KEY, X)]
# These would start real work: threads by the thousand, or a whole training run.
LEFT_OUT = {"set_thread_count", "train"}

PUBLIC = [value for name, value in vars(plait).items() if not name.startswith("_")]
for module in plait, *filter(inspect.ismodule, PUBLIC):
    for name in getattr(module, "__all__", None) or dir(module):
        value = getattr(module, name)
        if callable(value) and not name.startswith("_") and name not in LEFT_OUT:
            sweep(f"{module.__name__}.{name}", value)
for owner in OBJECTS:
    for name in dir(type(owner)):
        member = inspect.getattr_static(type(owner), name)
        title = f"{type(owner).__name__}.{name}"
        if name == "__init__":
            continue
        if isinstance(member, property):
            attempt(title, lambda owner=owner, name=name: getattr(owner, name), [])
        elif (
            hasattr(member, "__nb_signature__")
            or (inspect.isfunction(member) and name[0] != "_")
            or name == "__call__"
        ):
            sweep(title, getattr(owner, name))
print("done")
