"""The approximation against known truths, dense algebra and degenerate data."""

import numpy as np
import pytest

import bayeskit as bk
from bayeskit._approx import layout
from tests.reference.simulate import simulate

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ITERATIVE_TOLERANCE = 0.35  # in posterior sds; eight probes leave about that in an sd


def fit(X, y, weight=None, linear=False, **options):
    cls = (
        bk.HierarchicalLinearRegression if linear else bk.HierarchicalLogisticRegression
    )
    return cls(inference="approx", random_state=0, **options).fit(X, y, weight)


def test_small_levels_do_not_bias_the_sd():
    # Uncorrected expectation propagation is 3% low here, which is five posterior sds.
    X, y = simulate(200_000, 1, {"g": 50_000}, sd=2)
    draws = fit(X, y, group_col="g").posterior_["sd(g)"]
    assert abs(draws.mean() - 2) < 3 * draws.std() < 0.05


@pytest.mark.parametrize("family", ["bernoulli", "categorical", "gaussian"])
@pytest.mark.parametrize("slopes", [None, {"g": ["x0"]}])
def test_the_iterative_solver_agrees_with_dense_algebra(family, slopes, monkeypatch):
    X, y = simulate(900, 2, {"g": 30, "g:h": 4}, family=family, slope_sd=0.4)
    options = {
        "group_col": ["g", ("g", "h")],
        "varying_slopes": slopes,
        "linear": family == "gaussian",
    }
    monkeypatch.setattr(layout, "_MAX_TERM_WORK", np.inf)
    dense = bk.summary(fit(X, y, **options))
    monkeypatch.setattr(layout, "_MAX_TERM_WORK", 0)
    iterative = bk.summary(fit(X, y, **options))
    gaps = abs(iterative["mean"] - dense["mean"]) / dense["sd"]
    assert 0 < gaps.max() < ITERATIVE_TOLERANCE
    np.testing.assert_allclose(iterative["sd"], dense["sd"], rtol=0.15)


@pytest.mark.parametrize("weight", [1e-8, 1.0, 1e8])
@pytest.mark.parametrize("n_classes", [2, 3, 12])
def test_a_row_per_class(n_classes, weight):
    X, y = np.eye(n_classes), np.arange(n_classes)
    model = fit(X, y, np.full(n_classes, weight), group_col=[])
    probability = model.predict_proba(X)
    assert np.isfinite(probability).all()
    if weight >= 1:
        np.testing.assert_array_equal(probability.argmax(axis=1), y)


@pytest.mark.parametrize("weight", [1.0, 1e6])
@pytest.mark.parametrize("groups", [[], [2], [2, 3]])
def test_an_exact_fit_with_equal_columns(groups, weight):
    x = np.linspace(-1, 1, 30)
    X = np.c_[x, x, np.arange(30) % 5, np.zeros(30)]
    model = fit(
        X,
        1 + 4 * x,
        np.full(30, weight),
        linear=True,
        group_col=groups,
        predictors=[0, 1],
    )
    np.testing.assert_allclose(model.predict(X), 1 + 4 * x, atol=1e-3)


def test_a_heavy_tail_on_separable_classes_stays_finite():
    X = np.random.default_rng(0).normal(size=(10, 2))
    y = X[:, 0].argsort().argsort() // 2
    model = fit(X, y, group_col=[], prior="cauchy", prior_scale=100)
    assert np.isfinite(model.predict_proba(X)).all()
    assert not model.diagnostics_.converged
