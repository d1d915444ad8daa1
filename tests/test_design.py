"""The problem that the engines get: canonical rows, standard units, prior scales."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils.class_weight import compute_sample_weight

import bayeskit as bk
from bayeskit._design import merge
from tests.designs import assert_identical, design, rows

LOGISTIC = bk.BayesianLogisticRegression()
LINEAR = bk.BayesianLinearRegression()

CONTAINERS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "float32": lambda X: X.astype(np.float32),
    "int8": lambda X: X.astype(np.int8),
    "big_endian": lambda X: X.astype(">f8"),
    "negative_zero": lambda X: np.where(X == 0, -0.0, X),
    "object": lambda X: X.astype(object),
    "list": np.ndarray.tolist,
    "csr": sparse.csr_array,
    "csc_matrix": sparse.csc_matrix,
    "coo_with_repeats": lambda X: sparse.coo_array(
        (
            np.tile(X.ravel() / 2, 2),
            np.tile(np.indices(X.shape).reshape(2, -1), 2),
        )
    ),
    "pandas": pd.DataFrame,
    "pandas_mixed": lambda X: pd.DataFrame(X).astype({0: "int8", 1: "float32"}),
    "pandas_nullable": lambda X: pd.DataFrame(X).convert_dtypes(),
    "pandas_big_endian": lambda X: pd.DataFrame(X.astype(">f8")),
    "pandas_sparse": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    "polars": lambda X: pl.DataFrame(X, schema=[f"x{j}" for j in range(X.shape[1])]),
}


@pytest.fixture
def counts():
    """Small whole numbers, so that many rows are equal and any dtype holds them."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, [4, 2, 3, 3], size=(150, 4)).astype(float)
    return X, rng.integers(3, size=150)


@pytest.fixture(scope="module")
def mostly_zero():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 800)) * (rng.random((3000, 800)) < 0.02)
    X[:, 0] = 1e8 + rng.normal(size=3000)
    X[:, 1] = -3.0 * (rng.random(3000) < 0.1)
    X[:, 2] = 7.0
    X[:, 3] = 0.0
    X[:, 4] = rng.choice([2.0, 6.0], 3000)
    return X, rng.integers(2, size=3000), rng.integers(1, 4, size=3000)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "model",
    [LOGISTIC, bk.HierarchicalLinearRegression([2, (2, 3)], varying_slopes=[0])],
    ids=["flat", "grouped"],
)
def test_container_changes_no_bit(counts, container, model):
    X, y = counts
    expected, found = design(model, X, y), design(model, CONTAINERS[container](X), y)
    assert_identical(found.problem, expected.problem)
    assert_identical(found.encoding, expected.encoding)
    assert found.problem.X.flags.c_contiguous
    new = rows(expected, CONTAINERS[container](X))
    assert_array_equal(
        sparse.csr_array(new.X).toarray(), X[:, expected.encoding.predictor_columns]
    )


@pytest.mark.parametrize(
    "model",
    [
        bk.HierarchicalLogisticRegression(3, class_weight="balanced"),
        bk.HierarchicalLinearRegression(3, prior="horseshoe"),
    ],
    ids=["classifier", "regressor"],
)
def test_weights_are_copies(counts, model):
    X, y = counts
    weight = np.random.default_rng(1).integers(4, size=len(y))
    weight[X[:, 3] == 1] = 0  # removes a level
    weight[y == 0] = 0  # and a class
    copies = design(model, X.repeat(weight, axis=0), y.repeat(weight))
    assert_identical(design(model, X, y, weight), copies)
    assert copies.encoding.terms[0].levels.tolist() == [0, 2]


def test_row_order_changes_no_bit_with_fractional_weights(counts):
    X, y = counts[0][:, :2], counts[1]
    rng = np.random.default_rng(1)
    weight, order = rng.random(len(y)), rng.permutation(len(y))
    assert_identical(
        design(LINEAR, X[order], y[order], weight[order]), design(LINEAR, X, y, weight)
    )


def assert_merged(fitted, X, y):
    distinct, totals = np.unique(np.column_stack([X, y]), axis=0, return_counts=True)
    problem, encoding = fitted.problem, fitted.encoding
    raw = np.column_stack([problem.X * encoding.unit + encoding.center, problem.y])
    order = np.lexsort(raw.round().T[::-1])
    assert_allclose(raw[order], distinct, atol=1e-12)
    assert_array_equal(problem.weight[order], totals)


def test_equal_rows_are_merged(counts):
    assert_merged(design(LOGISTIC, *counts), *counts)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_rows_with_the_same_hash_stay_apart(counts, container, monkeypatch):
    factors = merge._factors

    def blind_at_first(n_columns, salt):
        return factors(n_columns, salt) * (np.arange(n_columns) < 2 + 9 * salt)

    monkeypatch.setattr(merge, "_factors", blind_at_first)
    X, y = counts
    assert_merged(design(LOGISTIC, container(X), y), X, y)


def test_storage_follows_size_and_density_not_container(mostly_zero):
    X, y, weight = mostly_zero
    from_dense = design(LOGISTIC, X, y, weight)
    assert sparse.issparse(from_dense.problem.X)
    assert_identical(design(LOGISTIC, sparse.csc_array(X), y, weight), from_dense)
    small, full = sparse.csr_array(X[:100]), sparse.csr_array(X + 1)
    assert isinstance(design(LOGISTIC, small, y[:100]).problem.X, np.ndarray)
    assert isinstance(design(LOGISTIC, full, y).problem.X, np.ndarray)


@pytest.mark.parametrize("n_columns", [800, 60], ids=["sparse", "dense"])
def test_standard_units(mostly_zero, n_columns):
    X, y, weight = mostly_zero
    X = X[:, :n_columns]
    fitted = design(LOGISTIC, X, y, weight)
    problem, encoding = fitted.problem, fitted.encoding
    copies = X.repeat(weight, axis=0)
    assert_allclose(encoding.center, copies.mean(axis=0), rtol=1e-12, atol=1e-15)
    assert_allclose(encoding.sd, copies.std(axis=0), rtol=1e-8)
    assert_array_equal(encoding.two_values[[1, 4]], [[-3, 0], [2, 6]])
    assert np.isnan(np.delete(encoding.two_values, [1, 4], axis=0)).all()
    assert_array_equal(encoding.unit[1:5], [3, 7, 1, 4])
    assert_array_equal(encoding.unit[5:], encoding.sd[5:])
    assert_array_equal(fitted.idle, [2, 3])

    standard = sparse.csr_array(problem.X).toarray() - problem.center
    expected = (X - encoding.center) / encoding.unit
    assert_allclose(np.sort(standard, axis=0), np.sort(expected, axis=0), atol=1e-12)
    assert np.abs(problem.center).max() < 1


def test_rare_values_are_not_missed():
    X = np.zeros((40_000, 3))
    X[:, 0] = np.arange(40_000)
    X[123, 1:] = 5
    X[30_000, 2] = 9
    encoding = design(LOGISTIC, X, np.arange(40_000) % 2).encoding
    assert_array_equal(encoding.two_values, [[np.nan] * 2, [0, 5], [np.nan] * 2])


def test_rounding_noise_is_constant_but_a_small_spread_is_not():
    steps = np.arange(10.0)
    X = np.column_stack([np.where(steps < 3, 0.1 + 0.2, 0.3), 1e8 + 1e-4 * steps])
    fitted = design(LOGISTIC, X, steps % 2)
    assert not fitted.problem.X[:, 0].any()
    assert fitted.encoding.sd == pytest.approx([0, 1e-4 * steps.std()], rel=1e-3)


def test_without_intercept_nothing_is_centred():
    X = np.column_stack([np.full(4, -5.0), [1, 2, 3, 4], np.zeros(4)])
    y = np.array([100.0, 101, 103, 104])
    fitted = design(bk.BayesianLinearRegression(fit_intercept=False), X, y)
    problem, encoding = fitted.problem, fitted.encoding
    order = problem.y.argsort()
    assert_allclose(problem.X[order] * encoding.unit, X)
    assert_allclose(problem.y[order] * encoding.y_unit, y)
    assert problem.prior.intercept_scale is None
    assert_allclose(problem.prior.coef_scale * y.std(), 2.5 * np.mean(y**2) ** 0.5)
    assert_array_equal(fitted.idle, [2])


@pytest.mark.parametrize("autoscale", [True, False])
def test_prior_scales_in_raw_units(autoscale):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "g": rng.integers(5, size=100),
            "a": rng.normal(50, 20, 100),
            "b": rng.choice([10, 13], 100),
        }
    )
    y = rng.normal(1000, 40, 100)
    model = bk.HierarchicalLinearRegression(
        "g",
        varying_slopes=["b"],
        group_prior_scale=0.5,
        prior="horseshoe",
        prior_scale={"b": 4},
        expected_nonzero=0.5,
        autoscale=autoscale,
    )
    encoding = design(model, X, y).encoding
    prior, to_raw = encoding.prior, encoding.y_unit / encoding.unit
    spread = y.std() if autoscale else 1.0
    per_unit = spread / np.array([X["a"].std(ddof=0), 3]) if autoscale else np.ones(2)

    assert encoding.y_center == pytest.approx(y.mean() if autoscale else 0)
    assert_allclose(prior.coef_scale * to_raw, [2.5, 4] * per_unit)
    assert_allclose(prior.horseshoe_scale * to_raw, 0.5 / 1.5 / 10 * per_unit)
    assert_allclose(prior.intercept_scale * encoding.y_unit, 10 * spread)
    assert_allclose(prior.sigma_scale * encoding.y_unit, spread if autoscale else 2.5)
    assert_allclose(
        encoding.terms[0].sd_scale * [encoding.y_unit, to_raw[1]],
        [0.5 * spread, 0.5 * per_unit[1]],
    )


@pytest.mark.parametrize(("n_columns", "guess"), [(1, 0.5), (5, 1), (50, 5), (900, 20)])
def test_default_guess_at_the_number_of_effects(n_columns, guess):
    X = np.random.default_rng(0).normal(size=(16, n_columns))
    model = bk.BayesianLogisticRegression(prior="horseshoe")
    prior = design(model, X, np.arange(16) % 2).problem.prior
    assert_allclose(prior.horseshoe_scale, guess / (n_columns - guess) * 2 / 4)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3.0}, {0: 1, 1: 2, 2: 4}])
def test_class_weight_is_that_of_scikit_learn(counts, class_weight):
    X, y = counts
    model = bk.BayesianLogisticRegression(class_weight=class_weight)
    fitted = design(model, X, y)
    expected = design(LOGISTIC, X, y, compute_sample_weight(class_weight, y))
    assert_allclose(fitted.problem.weight, expected.problem.weight)
    assert not fitted.encoding.calibrated


def test_only_whole_weights_are_calibrated(counts):
    assert design(LOGISTIC, *counts, 3).encoding.calibrated
    assert not design(LOGISTIC, *counts, 0.3).encoding.calibrated


def test_columns_play_the_parts_they_are_given():
    X = pd.DataFrame(np.arange(30).reshape(6, 5) % 4, columns=["id", *"xzsc"])
    model = bk.HierarchicalLinearRegression(
        ["s", ("s", -1), "z"],
        predictors=pd.Index(["z", "x"]),
        varying_slopes={"s:c": ["x"], 3: ["z", "x"]},
    )
    encoding = design(model, X, np.arange(6)).encoding
    assert encoding.predictor_names == ("z", "x")
    assert [(term.name, term.columns, term.slopes) for term in encoding.terms] == [
        ("s", (3,), (0, 1)),
        ("s:c", (3, 4), (1,)),
        ("z", (2,), ()),
    ]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_input_is_not_changed(counts, container):
    X, y = container(counts[0].copy()), counts[1].astype(float)
    weight = np.ones(len(y))
    design(LINEAR, X, y, weight)
    assert_array_equal(sparse.csr_array(X).toarray(), counts[0])
    assert_array_equal(y, counts[1])
    assert (weight == 1).all()


def test_rows_to_predict_are_a_view(counts):
    X, y = counts
    fitted = design(bk.HierarchicalLogisticRegression(0), X, y)
    assert np.shares_memory(rows(fitted, X).X, X)


def test_many_levels_and_columns_are_never_made_dense():
    rng = np.random.default_rng(0)
    n_rows, n_columns = 183_000, 20_000
    cells = np.arange(n_rows), rng.integers(n_columns, size=n_rows)
    words = sparse.coo_array((np.ones(n_rows), cells))
    X = sparse.hstack([sparse.coo_array(np.arange(n_rows)[:, None] % 30_000), words])
    tracemalloc.start()
    try:
        fitted = design(bk.HierarchicalLogisticRegression(0), X, np.arange(n_rows) % 2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert fitted.problem.terms[0].n_levels == 30_000
    assert peak < n_rows * n_columns / 8  # less than one bit for each cell
