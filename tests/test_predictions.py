"""Intervals and draws for new rows."""

import threading
import tracemalloc
from copy import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info

import bayeskit as bk
from bayeskit._posterior.source import central_interval
from bayeskit._posterior.unseen import mixture_half_width
from tests.mixed_tables import (
    PREDICTORS,
    draws_of,
    estimator,
    every_engine,
    every_target,
    fitted,
    linear_by_hand,
    mean_by_hand,
    table,
)
from tests.small_fits import IGNORE_CONVERGENCE

pytestmark = pytest.mark.filterwarnings(IGNORE_CONVERGENCE)

KINDS = ["mean", "linear", "observation"]


def by_output(values, n_leading):
    return np.asarray(values).reshape(*values.shape[:n_leading], -1)


def mass_below(draws, interval):
    """Return the shares of (draw, row, output) draws below each bound."""
    return [
        (draws < by_output(interval[b], 1)).mean(axis=0) for b in ("lower", "upper")
    ]


@every_engine
@every_target
@pytest.mark.parametrize("grouped", [True, False])
def test_draws_follow_from_the_named_posterior(target, inference, grouped):
    model, X, _ = fitted(target, inference, grouped)
    for kind, by_hand in [("linear", linear_by_hand), ("mean", mean_by_hand)]:
        draws = bk.predict_draws(model, X, kind)
        assert draws.shape == (2000, len(X), *([3] if target == "three" else []))
        assert_allclose(by_output(draws, 2), by_hand(model, X), atol=1e-10)
    assert_allclose(bk.predict_draws(model, X, n_draws=100), draws[::20], atol=1e-10)


@every_engine
@every_target
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_rows_shared_out_in_tasks_get_the_same(target, inference, n_jobs, monkeypatch):
    model, X, _ = fitted(target, inference)
    model, X = copy(model).set_params(n_jobs=n_jobs), X.copy()
    X.loc[X.index[::4], "clinic"] = "new"

    def results():
        if hasattr(model, "classes_"):
            yield model.predict_proba(X)
        else:
            yield model.predict(X, return_std=True)
        yield from (bk.predict_interval(model, X, kind) for kind in KINDS)

    at_once = list(results())
    monkeypatch.setattr(type(model.posterior_.source), "task_rows", 17)
    before = threading.active_count(), threadpool_info()
    for found, expected in zip(results(), at_once, strict=True):
        assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
    assert (threading.active_count(), threadpool_info()) == before


@every_engine
@every_target
@pytest.mark.parametrize("kind", ["mean", "linear"])
def test_intervals_of_known_levels_are_quantiles_of_the_draws(target, inference, kind):
    model, X, _ = fitted(target, inference)
    interval = bk.predict_interval(model, X, kind, prob=0.8)
    assert interval.index.equals(X.index)
    draws = (mean_by_hand if kind == "mean" else linear_by_hand)(model, X)
    if inference == "nuts":
        expected = [draws.mean(axis=0), *np.quantile(draws, [0.1, 0.9], axis=0)]
        assert_allclose(interval, np.hstack(expected), rtol=1e-5, atol=1e-8)
    else:  # exact for the normal, so the draws differ by their Monte Carlo error
        lower, upper = mass_below(draws, interval)
        assert_allclose([lower, 1 - upper], 0.1, atol=4.5 * np.sqrt(0.09 / 2000))


@every_engine
@every_target
def test_the_mean_is_the_estimators_own_prediction(target, inference):
    model, X, _ = fitted(target, inference)
    X = X.assign(clinic=X["clinic"].where(X["age"] > 50, "new"))
    mean = bk.predict_interval(model, X)["mean"]
    if target == "three":
        assert list(mean.columns) == ["low", "mid", "top"]
    expected = model.predict(X) if target == "number" else model.predict_proba(X)
    assert_allclose(mean, expected[:, 1] if target == "two" else expected, rtol=1e-12)


@every_engine
@every_target
@pytest.mark.parametrize("terms", [[], ["clinic"], ["batch"]])
def test_unseen_intervals_hold_their_share_of_the_draws(target, inference, terms):
    model, X, _ = fitted(target, inference)
    X = X[:6]
    for kind in ["mean", "observation" if target == "number" else "linear"]:
        interval = bk.predict_interval(model, X, kind, terms, prob=0.8)
        draws = [
            bk.predict_draws(model, X, kind, terms, random_state=s) for s in range(8)
        ]
        lower, upper = mass_below(by_output(np.concatenate(draws), 2), interval)
        assert_allclose([lower, 1 - upper], 0.1, atol=4 * np.sqrt(0.09 / 2000))


@every_engine
def test_rows_of_a_new_level_share_its_effect_and_others_do_not(inference):
    model, X, _ = fitted("two", inference)
    rows = X[:3].assign(urban=0.0, batch=2)
    known = linear_by_hand(model, rows.assign(clinic="a"))[..., 0]
    known -= draws_of(model, "effect(clinic)", 12)[:, 0]
    effects = bk.predict_draws(model, rows.assign(clinic=["x", "x", "y"]), "linear")
    normals = (effects - known) / draws_of(model, "sd(clinic)")
    assert_allclose(normals[:, 0], normals[:, 1], atol=1e-8)
    assert abs(np.corrcoef(normals.T)[0, 2]) < 4 / np.sqrt(2000)
    assert stats.kstest(normals[:, [0, 2]].ravel(), "norm").pvalue > 1e-3


def test_a_new_levels_intercept_and_slope_have_the_fitted_covariance():
    X, y = table("number")
    model = estimator("number", "approx", varying_slopes={"clinic": ["dose"]}).fit(X, y)
    rows = X.iloc[[0, 0]].assign(dose=[0.0, 1.0], clinic="new")
    draws = [bk.predict_draws(model, rows, random_state=seed) for seed in (1, 2)]
    at_zero, at_one = (draws[0] - draws[1]).T / np.sqrt(2)
    first = at_zero / model.posterior_["sd(clinic)"][0]
    slope = (at_one - at_zero) / model.posterior_["sd(dose|clinic)"][0]
    rho = model.posterior_["cor(intercept,dose|clinic)"][0]
    second = (slope - rho * first) / np.sqrt(1 - rho**2)
    assert_allclose(np.cov(first, second), np.eye(2), atol=4 * np.sqrt(2 / 2000))


@every_engine
@every_target
def test_a_row_gets_the_same_result_in_any_company(target, inference):
    model, X, _ = fitted(target, inference)
    X = X[:40].assign(clinic=["a", "x", None, "y"] * 10, batch=[0, 1, 77, 78, 2] * 8)
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    draws, interval = bk.predict_draws(model, X), bk.predict_interval(model, X)
    for rows in [[1], [2], [3], [7], np.random.default_rng(0).permutation(40)]:
        part = X.iloc[rows].astype({"batch": float})
        assert_allclose(bk.predict_draws(model, part), draws[:, rows], atol=1e-10)
        assert_allclose(bk.predict_interval(model, part), interval.iloc[rows], 1e-6)
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002
    assert np.isfinite(interval).all(axis=None)


@every_engine
def test_leaving_a_term_out_makes_its_levels_unseen(inference):
    model, X, _ = fitted("two", inference)
    without = bk.predict_interval(model, X, terms=["batch"])
    assert_allclose(without, bk.predict_interval(model, X.assign(clinic="new")))
    assert_allclose(without, bk.predict_interval(model, X, terms="batch"))
    draws = bk.predict_draws(
        model, X.iloc[[0] * 3].assign(clinic=list("aab")), terms=[]
    )
    assert_allclose(draws[:, 0], draws[:, 1])
    assert np.abs(draws[:, 0] - draws[:, 2]).mean() > 0.05


@every_engine
@every_target
def test_observations_scatter_independently_around_the_mean(target, inference):
    model, X, _ = fitted(target, inference)
    X = X.iloc[[0, 0, *range(1, 20)]]
    observed = by_output(bk.predict_draws(model, X, "observation"), 2)
    mean = mean_by_hand(model, X)
    if target == "number":
        residual = (observed - mean) / draws_of(model, "sigma", 1)
        assert stats.kstest(residual.ravel(), "norm").pvalue > 1e-3
    else:
        assert set(np.unique(observed)) == {0, 1}
        assert target == "two" or (observed.sum(axis=2) == 1).all()
        residual = observed - mean
        z = residual.sum(axis=0) / np.sqrt((mean * (1 - mean)).sum(axis=0))
        assert np.abs(z).max() < 4.5
    assert abs(np.corrcoef(residual[:, :2, 0].T)[0, 1]) < 4.5 / np.sqrt(2000)


def test_a_classifiers_observation_interval_holds_the_likely_outcomes():
    model, X, _ = fitted("two", "approx")
    interval = bk.predict_interval(model, X, "observation", prob=0.6)
    expected = stats.bernoulli(model.predict_proba(X)[:, 1]).interval(0.6)
    assert_array_equal(interval[["lower", "upper"]].T, expected)
    assert len(interval[["lower", "upper"]].drop_duplicates()) == 3


def simulate(rng, regress):
    """Draw a model from its prior; return its data and new rows' true values."""
    n_rows, n_seen, n_new = 400, 25, 50
    x = rng.normal(size=n_rows + 2 * n_new)
    x -= x[:n_rows].mean()
    group = np.r_[np.arange(n_rows + n_new) % n_seen, n_seen + np.arange(n_new)]
    effects = rng.normal(0, abs(rng.normal()), n_seen + n_new)
    linear = rng.normal() + rng.normal() * x + effects[group]
    if regress:
        truth = y = linear + abs(rng.standard_t(3)) * rng.normal(size=len(x))
    else:
        truth = expit(linear)
        y = rng.random(len(x)) < truth
    X = pd.DataFrame({"x": x, "g": group})
    return X[:n_rows], y[:n_rows], X[n_rows:], truth[n_rows:]


@pytest.mark.parametrize("regress", [False, True])
@pytest.mark.parametrize(
    ("inference", "n_fits"),
    [
        ("approx", 60),
        ("nuts", 30),
        pytest.param("approx", 300, marks=pytest.mark.slow),
        pytest.param("nuts", 150, marks=pytest.mark.slow),
    ],
)
def test_intervals_cover_data_simulated_from_the_model(inference, n_fits, regress):
    rng, covered = np.random.default_rng(0), []
    kind = (
        bk.HierarchicalLinearRegression
        if regress
        else bk.HierarchicalLogisticRegression
    )
    priors = {"prior_scale": 1, "intercept_prior_scale": 1, "group_prior_scale": 1}
    model = kind(
        "g", autoscale=False, group_prior="normal", inference=inference, **priors
    )
    for seed in range(n_fits):
        X, y, X_new, truth = simulate(rng, regress)
        model.set_params(random_state=seed, n_chains=2).fit(X, y)
        interval = bk.predict_interval(
            model, X_new, "observation" if regress else "mean", prob=0.9
        )
        inside = (interval["lower"] <= truth) & (truth <= interval["upper"])
        covered.append(inside.to_numpy().reshape(2, -1).mean(axis=1))  # known, unseen
    # Rows of one fit err together, so the standard error comes from between fits.
    coverage, error = np.mean(covered, axis=0), stats.sem(covered)
    assert (np.abs(coverage - 0.9) < 3.5 * error).all(), (coverage, error)
    assert (error < 0.025).all()


@every_target
def test_a_fitted_search_over_a_pipeline_reads_like_the_bare_estimator(target):
    model, X, y = fitted(target, "approx")
    pipeline = bk.scaled_pipeline(estimator(target, "approx"))
    search = GridSearchCV(pipeline, {"model__prior_scale": [2.5]}, cv=2).fit(X, y)
    for function in (bk.predict_interval, bk.predict_draws):
        expected = function(model, X, terms=["clinic"])
        through = function(search, X, terms=["clinic"])
        difference = np.asarray(through).mean(axis=0) - np.asarray(expected).mean(
            axis=0
        )
        assert np.abs(difference).max() < 0.1 * np.asarray(expected).std()


@pytest.mark.parametrize("kind", KINDS)
def test_a_scaled_target_is_reported_in_its_raw_unit(kind):
    model, X, y = fitted("number", "approx", grouped=False)
    wrapped = TransformedTargetRegressor(model, transformer=StandardScaler()).fit(X, y)
    assert_allclose(*(bk.predict_interval(m, X, kind) for m in (wrapped, model)), 1e-6)
    assert_allclose(*(bk.predict_draws(m, X[:5], kind) for m in (wrapped, model)), 1e-6)


@every_engine
def test_a_logged_target_is_restored_draw_by_draw(inference):
    inner, X, logged = fitted("number", inference, grouped=False)
    options = {
        "func": lambda y: 100 * np.log(y),
        "inverse_func": lambda v: np.exp(v / 100),
    }
    model = TransformedTargetRegressor(inner, **options).fit(X, np.exp(logged / 100))
    linear = bk.predict_draws(model.regressor_, X[:9])
    assert_allclose(bk.predict_draws(model, X[:9], "linear"), linear)
    raw = np.exp(linear / 100)
    assert_allclose(bk.predict_draws(model, X[:9]), raw)
    expected = [raw.mean(axis=0), *np.quantile(raw, [0.025, 0.975], axis=0)]
    assert_allclose(bk.predict_interval(model, X[:9]).T, expected)


def test_other_containers_give_the_same_numbers():
    model, X, _ = fitted("two", "approx")
    expected = bk.predict_interval(model, X, terms=["clinic"])
    assert_allclose(
        bk.predict_interval(model, pl.from_pandas(X), "mean", ["clinic"]), expected
    )
    assert_allclose(
        *(bk.predict_draws(model, Z, terms=[]) for Z in (X, pl.from_pandas(X)))
    )
    dense = X[[*PREDICTORS, "batch"]].to_numpy()
    model = estimator("two", "approx", group_col=3, varying_slopes=[2]).fit(
        dense, table()[1]
    )
    for function in (bk.predict_interval, bk.predict_draws):
        for terms in (None, []):
            results = [
                function(model, Z, terms=terms) for Z in (dense, csr_array(dense))
            ]
            assert_allclose(*results, rtol=1e-9)


@every_engine
def test_memory_does_not_grow_with_rows_times_draws(inference):
    model, X, _ = fitted("two", inference)
    peaks = []
    for n_rows in (5000, 10_000):
        many = X.sample(n_rows, replace=True, random_state=0)
        tracemalloc.start()
        bk.predict_interval(model, many, terms=["batch"])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 5000 * 2000 * 8 / 50


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (bk.predict_interval, {"kind": "response"}, "kind must be one of"),
        (bk.predict_interval, {"prob": 95}, "prob must lie between 0 and 1"),
        (bk.predict_interval, {"terms": ["ward"]}, "Unknown term 'ward'.*clinic"),
        (bk.predict_interval, {"terms": 0.9}, "terms must be a list"),
        (bk.predict_interval, {"terms": [None]}, "terms must be a list"),
        (bk.predict_draws, {"kind": None}, "kind must be one of"),
        (bk.predict_draws, {"n_draws": 0}, "from 1 to the fit's 2,000"),
        (bk.predict_draws, {"n_draws": 2001}, "from 1 to the fit's 2,000"),
        (bk.predict_draws, {"n_draws": 10.5}, "whole number"),
    ],
)
def test_bad_arguments_are_named(function, options, message):
    model, X, _ = fitted("two", "approx")
    with pytest.raises(ValueError, match=message):
        function(model, X, **options)


def test_an_unfitted_model_and_too_many_draws_are_refused():
    model, X, _ = fitted("two", "approx", grouped=False)
    with pytest.raises(NotFittedError):
        bk.predict_interval(estimator("two", "approx"), X)
    with pytest.raises(ValueError, match=r"3\.8 GB.*Lower n_draws"):
        bk.predict_draws(model, pd.concat([X] * 1000))


def test_intervals_after_class_weights_say_that_they_are_not_calibrated():
    X, y = table()
    model = estimator("two", "approx", class_weight="balanced").fit(X, y)
    for function in (bk.predict_interval, bk.marginal_effects):
        with pytest.warns(UserWarning, match="not calibrated") as caught:
            function(model, X)
        assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("n_draws", [1, 2, 3, 4, 5, 41, 1000])
@pytest.mark.parametrize("prob", [1e-6, 0.3, 0.5, 0.95, 1 - 1e-9])
def test_central_intervals_are_numpys_quantiles(n_draws, prob):
    draws = np.random.default_rng(0).normal(size=(4, 3, n_draws)).round(1)
    expected = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=-1)
    assert_allclose(
        central_interval(draws, prob), np.moveaxis(expected, 0, -1), atol=1e-12
    )


@pytest.mark.parametrize("prob", [0.1, 0.9, 0.999])
@pytest.mark.parametrize("spread", [0.0, 0.3, 1.5])
def test_mixture_intervals_match_a_root_finder(prob, spread):
    added = np.random.default_rng(0).lognormal(0, 2 * spread, 4000)
    variances = np.array([0, 1e-4, 0.02, 1, 30, 1e6])

    def excess(width, variance):
        return 2 * stats.norm.sf(width / np.sqrt(variance + added)).mean() - (1 - prob)

    expected = [optimize.brentq(excess, 0, 1e6, (v,)) for v in variances]
    assert_allclose(mixture_half_width(added, prob)(variances), expected, rtol=0.01)
