"""PSIS-LOO against published values, ArviZ and exact refits."""

import tracemalloc

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import log_expit, log_softmax, logsumexp
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

import bayeskit as bk
from bayeskit._posterior.likelihood import Misfit
from bayeskit._posterior.psis import leave_out
from tests import datasets
from tests.mixed_tables import (
    PREDICTORS,
    draws_of,
    estimator,
    every_engine,
    every_target,
    fitted,
    linear_by_hand,
    table,
)
from tests.small_fits import IGNORE_CONVERGENCE

pytestmark = pytest.mark.filterwarnings(IGNORE_CONVERGENCE, "ignore:Pareto k is above")

PUBLISHED_ERROR = 0.3  # rounding, Monte Carlo error, and slightly different priors


def log_likelihood_by_hand(model, X, y):
    """Return (row, draw) log likelihoods."""
    linear = linear_by_hand(model, X)
    if not hasattr(model, "classes_"):
        return stats.norm.logpdf(y, linear[..., 0], draws_of(model, "sigma")).T
    codes = np.searchsorted(model.classes_, y)
    if linear.shape[2] == 1:
        return log_expit(linear[..., 0] * (2 * codes - 1)).T
    return log_softmax(linear, axis=2)[:, np.arange(len(y)), codes].T


def by_arviz(log_lik, power=1.0):
    """Return each row's left-out and in-sample log density, and its Pareto k."""
    log_weights, k = array_stats.psislw(power * log_lik, r_eff=1)
    left_out = logsumexp(log_weights + log_lik, axis=1) - logsumexp(log_weights, axis=1)
    in_sample = logsumexp(log_lik, axis=1) - np.log(log_lik.shape[1])
    return np.column_stack([left_out, in_sample, k])


@every_engine
def test_wells_matches_the_published_values(inference):
    # rstanarm's vignette on binary data: switch ~ dist100 + arsenic.
    X, y = datasets.wells()
    X = X[["dist100", "arsenic"]]
    model = bk.BayesianLogisticRegression(inference=inference, random_state=0).fit(X, y)
    result = bk.loo(model, X, y)
    figures = [result.elpd, result.se, result.p_loo]
    assert_allclose(figures, [-1968.4, 15.7, 3.2], rtol=0, atol=PUBLISHED_ERROR)
    assert result.n_unreliable == 0


@every_engine
@every_target
@pytest.mark.parametrize("grouped", [True, False])
def test_pointwise_values_are_arvizs_on_the_same_draws(target, inference, grouped):
    model, X, y = fitted(target, inference, grouped)
    result = bk.loo(model, X, y)
    left_out, in_sample, k = by_arviz(log_likelihood_by_hand(model, X, y)).T
    assert result.pointwise.index.equals(X.index)
    assert_allclose(result.pointwise["elpd"], left_out, atol=1e-5)
    assert_allclose(result.pointwise["p_loo"], in_sample - left_out, atol=1e-5)
    assert_allclose(result.pointwise["pareto_k"], k, atol=1e-3)
    totals = [
        left_out.sum(),
        np.sqrt(len(y)) * left_out.std(ddof=1),
        sum(in_sample - left_out),
    ]
    assert_allclose([result.elpd, result.se, result.p_loo], totals, atol=1e-3)


@pytest.mark.parametrize("n_draws", [30, 101, 4000, 30_000])
@pytest.mark.parametrize("is_odds", [False, True])
def test_any_spread_and_power_gives_arvizs_values(n_draws, is_odds):
    rng = np.random.default_rng(0)
    center, sd, power = np.reshape(
        np.meshgrid([-12, 0, 8, 500], [0.01, 1, 5, 30], [1, 0.3, 2.5]), (3, -1, 1)
    )
    score = center + sd * rng.normal(size=(len(sd), n_draws))
    expected = by_arviz(log_expit(-score) if is_odds else -score, power)
    result = leave_out(Misfit(score, is_odds), power[:, 0])
    assert_allclose(result[:, :2], expected[:, :2], rtol=1e-5, atol=1e-5)
    assert_allclose(result[:, 2], expected[:, 2], rtol=1e-3, atol=1e-3)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("is_odds", [False, True])
@pytest.mark.parametrize("power", [1.0, 0.5])
def test_constant_and_wild_likelihoods_get_finite_densities(is_odds, power):
    noise = np.random.default_rng(0).normal(size=1000)
    score = np.array([0 * noise + 2, 1e5 * noise, noise - 1e4, (noise > 2.5) * 1.0])
    result = leave_out(Misfit(score, is_odds), np.full(4, power))
    assert np.isfinite(result[:, :2]).all()
    assert_allclose(result[0, :2], log_expit(-2) if is_odds else -2, rtol=1e-6)
    assert result[0, 2] < 0 < 1 < result[1, 2]


@every_engine
@every_target
def test_a_weight_counts_observations_that_leave_one_at_a_time(target, inference):
    X, y = table(target)
    X, weight = X[PREDICTORS], np.arange(len(y)) % 4
    model = estimator(target, inference, grouped=False).fit(X, y, weight)
    result = bk.loo(model, X, y, weight)
    rows = np.repeat(np.arange(len(y)), weight)
    left_out = by_arviz(log_likelihood_by_hand(model, X.iloc[rows], y[rows]))[:, 0]
    expected = [left_out.sum(), np.sqrt(len(rows)) * left_out.std(ddof=1)]
    assert_allclose([result.elpd, result.se], expected, rtol=1e-6)
    assert result.pointwise["elpd"].isna().tolist() == (weight == 0).tolist()
    assert result.p_loo == pytest.approx(bk.loo(model, X.iloc[rows], y[rows]).p_loo)


@pytest.mark.parametrize(
    ("weight", "class_weight"),
    [([3, 9, 6, 5, 8, 2], None), ([3, 9, 0.5, 5, 8, 0.7], {0: 1.5, 1: 0.8})],
)
def test_binomial_counts_match_refits_without_one_observation(weight, class_weight):
    X, y = np.repeat([[-1.0], [0], [1]], 2, axis=0), np.array([1, 0] * 3)
    options = {"autoscale": False, "class_weight": class_weight, "random_state": 0}
    model = bk.BayesianLogisticRegression(n_draws=5000, **options).fit(X, y, weight)
    result = bk.loo(model, X, y, weight)

    # The exact posterior on a grid; the intercept's prior holds at the mean of x.
    factors = np.array([(class_weight or {}).get(label, 1) for label in y])
    a, b = np.reshape(np.meshgrid(*[np.linspace(-8, 8, 201)] * 2), (2, -1))
    log_lik = log_expit((a + X * b) * (2 * y - 1)[:, None])
    at_mean = a + b * np.average(X[:, 0], weights=weight * factors)
    log_density = (
        (weight * factors) @ log_lik - (at_mean / 10) ** 2 / 2 - (b / 2.5) ** 2 / 2
    )
    without = log_density - (np.minimum(weight, 1) * factors)[:, None] * log_lik
    exact = logsumexp(without + log_lik, axis=1) - logsumexp(without, axis=1)
    assert_allclose(result.pointwise["elpd"], exact, atol=0.04)
    assert result.elpd == pytest.approx(weight @ exact, abs=0.1)


def test_only_the_training_data_are_accepted_in_any_order():
    model, X, y = fitted("two", "approx")
    order = np.random.default_rng(0).permutation(len(y))
    shuffled = bk.loo(model, X.iloc[order], y[order]).pointwise.sort_index()
    assert_allclose(shuffled, bk.loo(model, X, y).pointwise, atol=1e-6)
    for data in [
        (X[1:], y[1:]),
        (X, y[order]),
        (X.assign(dose=X["dose"] + 0.01), y),
        (X.assign(clinic=X["clinic"].to_numpy()[order]), y),
        (X, y, np.full(len(y), 2)),
    ]:
        with pytest.raises(ValueError, match="not the training data"):
            bk.loo(model, *data)


@every_target
def test_a_fitted_search_over_a_pipeline_is_read_through(target):
    model, X, y = fitted(target, "approx")
    pipeline = bk.scaled_pipeline(estimator(target, "approx"))
    search = GridSearchCV(pipeline, {"model__prior_scale": [2.5]}, cv=2).fit(X, y)
    assert bk.loo(search, X, y).elpd == pytest.approx(bk.loo(model, X, y).elpd, abs=1)


def test_a_step_whose_fit_transform_rounds_differently_is_accepted():
    X, y = table()
    X = X[PREDICTORS]
    pca = PCA(svd_solver="full")
    model = make_pipeline(StandardScaler(), pca, estimator("two", "approx", False))
    model.fit(X, y)
    seen = clone(model[:-1]).fit_transform(X)
    assert not np.array_equal(seen, model[:-1].transform(X))
    assert bk.loo(model, X, y).elpd == bk.loo(model[-1], seen, y).elpd
    with pytest.raises(ValueError, match="not the training data"):
        bk.loo(model, 2 * X, y)


def test_a_step_that_hides_the_training_rows_is_named_as_the_cause():
    X, y = table()
    model = make_pipeline(TargetEncoder(), estimator("two", "approx", False))
    model.fit(X[["clinic"]], y)
    with pytest.raises(ValueError, match="differs from its fit_transform"):
        bk.loo(model, X[["clinic"]], y)


def test_densities_are_those_of_the_raw_target():
    model, X, y = fitted("number", "approx", grouped=False)
    scaled = TransformedTargetRegressor(model, transformer=StandardScaler()).fit(X, y)
    assert bk.loo(scaled, X, y).elpd == pytest.approx(
        bk.loo(model, X, y).elpd, abs=1e-3
    )
    logged = TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp).fit(
        X, y
    )
    of_log = bk.loo(logged.regressor_, X, np.log(y)).elpd
    assert bk.loo(logged, X, y).elpd == pytest.approx(of_log - np.log(y).sum())


def test_an_outlier_gets_a_warning_and_a_high_k():
    X, y = table("number")
    X, y = X[PREDICTORS].to_numpy()[:40].copy(), y[:40].copy()
    X[7, 0], y[7] = 60, -500
    model = estimator("number", "nuts", grouped=False).fit(X, y)
    with pytest.warns(UserWarning, match="Pareto k is above 0.70") as caught:
        result = bk.loo(model, X, y)
    assert result.pointwise["pareto_k"].idxmax() == 7
    count = f"{(result.pointwise['pareto_k'] > 0.7).sum()} of 40 rows"
    assert count in str(caught[0].message)
    assert count in repr(result)


def test_too_few_draws_are_refused():
    X, y = table()
    model = estimator("two", "approx", n_draws=5).fit(X, y)
    with pytest.raises(ValueError, match=r"at least 30 draws.*has 20"):
        bk.loo(model, X, y)


def test_memory_does_not_grow_with_rows_times_draws():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 2)), rng.random(20_000) < 0.4
    model = estimator("two", "approx", grouped=False).fit(X, y)
    tracemalloc.start()
    bk.loo(model, X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 2000 * 8 / 10
