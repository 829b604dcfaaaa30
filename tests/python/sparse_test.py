"""Sparse matrices, against SciPy."""

import itertools
import pickle

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SANITIZED, data_file, normal, run_code

import plait
from plait import nn, sparse

FORMATS = ("dense", "csr", "csc", "block_rows", "block_columns")
EXTENTS = st.sampled_from([5, 1, 0, 2, 17, 70])
SCALES = st.sampled_from([1.0, 0.0, -1.0]) | st.floats(-4, 4)
SEEDS = st.integers(0, 2**32)


def scattered(rng, shape):
    """In any order and with repeats. Some rows and columns are empty, and sometimes all."""
    count = int(rng.choice([0, 0.05, 0.3, 2]) * shape[0] * shape[1])
    places = [rng.choice(rng.integers(max(extent, 1), size=extent + 1), count) for extent in shape]
    return scipy.sparse.coo_array((rng.standard_normal(count), places), shape=shape)


def in_every_format(matrix, transposed=False):
    if transposed:
        return [each.T for each in in_every_format(matrix.T)]
    return [sparse.from_scipy(matrix).to(name) for name in FORMATS]


def format_of(matrix):
    return getattr(matrix, "format", "dense")


def assert_equal(actual, expected):
    if isinstance(actual, sparse.Matrix):
        actual = actual.to_scipy()
        actual.check_format(full_check=True)
        assert actual.has_canonical_format
        actual = actual.toarray()
    np.testing.assert_allclose(np.asarray(actual), expected.toarray(), rtol=1e-10, atol=1e-10, strict=True)


@pytest.mark.parametrize(("flips_a", "flips_b"), list(itertools.product([False, True], repeat=2)))
@settings(max_examples=15)
@given(EXTENTS, EXTENTS, EXTENTS, SCALES, SCALES, SEEDS)
def test_addmm_in_every_mix_of_formats(flips_a, flips_b, m, k, n, alpha, beta, seed):
    rng = np.random.default_rng(seed)
    a, b, c = scattered(rng, (m, k)), scattered(rng, (k, n)), scattered(rng, (m, n))
    expected = alpha * (a @ b) + beta * c
    mixes = itertools.product(in_every_format(c), in_every_format(a, flips_a), in_every_format(b, flips_b))
    for operands in mixes:
        result = plait.addmm(*operands, alpha=alpha, beta=beta)
        assert format_of(result) == format_of(operands[0])
        assert_equal(result, expected)


@given(EXTENTS, EXTENTS, SCALES, SEEDS)
def test_sums_conversions_and_comparisons_in_every_mix(m, n, alpha, seed):
    rng = np.random.default_rng(seed)
    a, b = scattered(rng, (m, n)), scattered(rng, (m, n))
    for ours, other in itertools.product(in_every_format(a, transposed=True), in_every_format(b)):
        result = sparse.add(ours, other, alpha)
        assert format_of(result) == format_of(other)
        assert_equal(result, alpha * a + b)
        assert_equal(ours - other, a - b)
        assert_equal(ours @ other.T, a @ b.T)
        converted = sparse.from_dense(ours, format_of(other))
        assert_equal(converted, a)
        assert sparse.norm0(converted) == a.count_nonzero()
        assert sparse.allclose(ours, converted)
        assert sparse.allclose(ours, other, atol=0.5) == np.allclose(a.toarray(), b.toarray(), atol=0.5)
        assert_equal(sparse.power(ours, 3), a.tocsr().power(3))


def test_operators_with_arrays_and_numbers():
    theirs = scipy.sparse.random_array((4, 3), density=0.5, rng=1, dtype=np.float32).tocsr()
    ours, x = sparse.from_scipy(theirs), np.array(normal(3, 4))
    for expression in (
        lambda a: a @ x,
        lambda a: x @ a,
        lambda a: a @ x[:, 0],
        lambda a: x[0] @ a,
        lambda a: x.T - a,
        lambda a: (2 * -(a**2) * 0.5) @ x,
    ):
        np.testing.assert_allclose(np.asarray(expression(ours)), expression(theirs), atol=1e-6)
    assert (2 * ours).dtype == plait.float32
    assert sparse.allclose(sparse.select_rows(ours, [3, 0, 3]), theirs[[3, 0, 3]].toarray(), 0, 0)
    with pytest.raises(TypeError, match="'@'"):
        ours * x


@pytest.mark.parametrize("name", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_exchange_copies(name):
    theirs = scipy.sparse.csr_matrix(np.array([[0, 2, 0], [3, 0, 4]], np.uint8)).asformat(name)
    ours = sparse.from_scipy(theirs)
    back = ours.to_scipy()
    back.data[:], back.indices[:] = 9, 0
    assert ours.to_dense().tolist() == [[0, 2, 0], [3, 0, 4]]
    for each in FORMATS[1:]:
        assert pickle.loads(pickle.dumps(ours.to(each))).to_dense().tolist() == [[0, 2, 0], [3, 0, 4]]


def test_indices_from_scipy_are_checked():
    theirs = scipy.sparse.csr_array(([1.0, 2.0, 4.0], [2, 0, 2], [0, 3]), shape=(1, 3))
    ours = sparse.from_scipy(theirs)
    theirs.data[:], theirs.indices[0] = 0, 3
    assert ours.to_dense().tolist() == [[2, 0, 5]]
    with pytest.raises(IndexError, match="from 0 up to 3, got 3"):
        sparse.from_scipy(theirs)


@pytest.mark.parametrize("name", ["cora", "cryg2500", "karate", "lp_afiro", "pubmed", "west0067"])
def test_public_files_read_as_in_scipy(name, tmp_path):
    path = data_file(f"matrices/{name}.mtx")
    ours = sparse.read_matrix_market(path)
    sparse.write_matrix_market(tmp_path / "copy.mtx", ours)
    for file in path, tmp_path / "copy.mtx":
        theirs = scipy.sparse.csr_array(scipy.io.mmread(file))
        assert ours.shape == theirs.shape
        for own, other in (
            (ours.offsets, theirs.indptr),
            (ours.indices, theirs.indices),
            (ours.values, theirs.data),
        ):
            np.testing.assert_array_equal(own, other)


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("field", ["real", "integer"])
def test_files_go_both_ways(field, symmetry, tmp_path):
    x = np.round(3 * np.array(normal(6, 6))) if field == "integer" else np.maximum(np.array(normal(6, 6)), 0)
    x = {"general": x[:4], "symmetric": x + x.T, "skew-symmetric": x - x.T}[symmetry]
    path = tmp_path / "x.mtx"
    for theirs, ours in (x, x), (scipy.sparse.coo_array(x), sparse.from_dense(x)):
        scipy.io.mmwrite(path, theirs, field=field, symmetry=symmetry)
        assert sparse.allclose(sparse.read_matrix_market(path), x, 0, 0)
        sparse.write_matrix_market(path, ours, field, symmetry)
        np.testing.assert_array_equal(scipy.sparse.coo_array(scipy.io.mmread(path)).toarray(), x)


def test_scipys_unsigned_integers_are_read(tmp_path):
    x, path = np.array([[0, 4_000_000_000, 0], [7, 0, 1]], "uint32"), tmp_path / "x.mtx"
    for theirs, dense in (x, np.asarray), (scipy.sparse.coo_array(x), sparse.Matrix.to_dense):
        scipy.io.mmwrite(path, theirs)
        assert "unsigned-integer" in path.read_text()
        np.testing.assert_array_equal(dense(sparse.read_matrix_market(path)), x)


def test_transforms_act_on_the_values():
    a, x = sparse.from_dense(np.maximum(np.array(normal(4, 3)), 0), "csc"), np.array(normal(3, 2))
    dense = np.asarray(a.to_dense())
    gradient = plait.grad(lambda a, x: plait.square(a @ x).sum(), argnums=(0, 1))
    for function in gradient, plait.compile(gradient):
        for scale in 1, 3:
            of_a, of_x = function(scale * a, x)
            np.testing.assert_allclose(of_a.to_dense(), 2 * scale * dense @ x @ x.T * (dense != 0))
            np.testing.assert_allclose(of_x, 2 * scale**2 * dense.T @ dense @ x)
    lanes = plait.vmap(lambda values: a.with_values(values) @ x)(plait.stack([a.values, -a.values]))
    np.testing.assert_allclose(lanes, [dense @ x, -dense @ x])


def test_layers_take_the_weighted_features_of_a_ctf_file(tmp_path):
    (tmp_path / "a.ctf").write_text("0 |f 7:2 1:0.5\n0 |f\n1 |f 7:1\n")
    features, layout = sparse.read_ctf(tmp_path / "a.ctf", "f", 9)
    assert layout.tolist() == [2, 1]
    for layer in nn.Embedding(9, 2), nn.Dense(2):
        table = np.asarray(next(iter(layer.build(plait.random.key(1), features).parameters().values())))
        np.testing.assert_allclose(layer(features), [2 * table[7] + 0.5 * table[1], [0, 0], table[7]], 1e-6)


def test_a_million_by_a_million_fits_in_200_megabytes():
    code = """
        import plait
        from plait import random, sparse
        size = 1_000_000
        rows, columns = (random.integers(random.key(seed), [size], 0, size) for seed in (1, 2))
        a = sparse.from_coordinates(rows, columns, plait.ones(size), (size, size))
        through = plait.take(a @ plait.ones(size), columns).sum().item()
        del rows, columns
        totals = [(a @ a).values.sum().item() - through, (a + a.T).values.sum().item()]
        totals.append(a.T.to("csr").values.sum().item())
        with open("/proc/self/status") as status:
            print(*totals, next(int(line.split()[1]) * 1024 for line in status if "VmHWM" in line))
    """
    *totals, peak = map(float, run_code(code).split())
    assert totals == [0, 2e6, 1e6]
    assert SANITIZED or peak < 200e6
