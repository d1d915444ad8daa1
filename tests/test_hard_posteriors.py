"""Awkward data converge under default settings; what cannot, says so."""

import warnings

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

import bayeskit as bk
from tests import datasets
from tests.reference.simulate import simulate

MAX_R_HAT = 1.01
MIN_ESS = 400
# "Ordinary speed" without a clock: the mean number of gradients that a draw takes.
ORDINARY_GRADIENTS = 64
# Between two posterior means that should be equal, in posterior sds.
MEAN_TOLERANCE = 0.15

Logistic, Linear = bk.BayesianLogisticRegression, bk.BayesianLinearRegression
GroupLogistic = bk.HierarchicalLogisticRegression
GroupLinear = bk.HierarchicalLinearRegression
slow = pytest.mark.slow
both_families = pytest.mark.parametrize(
    ("estimator", "family"),
    [(GroupLogistic, "bernoulli"), pytest.param(GroupLinear, "gaussian", marks=slow)],
)


def worst_by_arviz(model):
    """The largest R-hat and smallest ESS, judged apart from ``diagnostics_``."""
    columns = [
        column
        for values in model.posterior_.values()
        for column in np.moveaxis(values.reshape(*values.shape[:2], -1), 2, 0)[:5]
        if np.ptp(column) > 0
    ]
    return max(map(az.rhat, columns)), min(map(az.ess, columns))


def converged(estimator, X, y, sample_weight=None):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = estimator.set_params(random_state=0).fit(X, y, sample_weight)
    assert model.diagnostics_.converged
    assert model.diagnostics_.n_divergent == 0
    assert all(np.isfinite(values).all() for values in model.posterior_.values())
    r_hat, ess = worst_by_arviz(model)
    assert r_hat < MAX_R_HAT
    assert ess > MIN_ESS
    return model


def converged_quickly(estimator, X, y):
    model = converged(estimator, X, y)
    assert bk.to_arviz(model)["sample_stats"]["n_steps"].mean() < ORDINARY_GRADIENTS
    return model


def converged_or_warned(estimator, X, y, sample_weight=None):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = estimator.set_params(random_state=0).fit(X, y, sample_weight)
    found = model.diagnostics_
    assert [w.category for w in caught] == [ConvergenceWarning] * (not found.converged)
    if found.converged:
        r_hat, ess = worst_by_arviz(model)
        assert r_hat < MAX_R_HAT
        assert ess > MIN_ESS
        assert found.n_divergent == 0
    return model


def quasi_separated():
    X, y = simulate(80, 2)
    return X.assign(flag=(y == 1) & (np.arange(80) % 3 == 0)), y


def test_endometrial():
    model = converged_quickly(Logistic(), *datasets.endometrial())
    # Maximum likelihood is infinite. Firth's estimate is 2.93, with an error of 1.55.
    assert model.coef_[0, 0] == pytest.approx(2.93, abs=0.5 * 1.55)


@pytest.mark.parametrize("prior_scale", [2.5, 100])
@pytest.mark.parametrize("n_rows", [10, pytest.param(500, marks=slow)])
def test_separated_data(prior_scale, n_rows):
    X = np.arange(n_rows, dtype=float)[:, None]
    y = X[:, 0] >= n_rows / 2
    model = converged_quickly(Logistic(prior_scale=prior_scale), X, y)
    assert (model.predict(X) == y).all()
    assert np.isfinite(log_loss(~y, model.predict_proba(X)))


@pytest.mark.parametrize("label", [0, 1])
def test_a_row_500_sds_out(label):
    X, y = simulate(300, 2, signal=2)
    X.loc[0, "x0"], y[0] = 500 * X["x0"].std(), label
    converged_quickly(Logistic(), X, y)


@pytest.mark.parametrize(
    ("estimator", "family"), [(Logistic, "bernoulli"), (Linear, "gaussian")]
)
def test_equal_columns_share_their_effect(estimator, family):
    X, y = simulate(500, 2, family=family)
    model = converged_quickly(estimator(), X.assign(copy=X["x0"]), y)
    gap = model.posterior_["coef"][..., 0] - model.posterior_["coef"][..., 2]
    assert abs(gap.mean()) < MEAN_TOLERANCE * gap.std()


def test_a_constant_column_changes_nothing():
    X, y = simulate(200, 2)
    model = converged_quickly(Logistic(), X.assign(constant=7.0), y)
    without = Logistic(random_state=1).fit(X, y)
    sd = without.posterior_["coef"].std(axis=(0, 1))
    assert (abs(model.coef_[0, :2] - without.coef_[0]) < MEAN_TOLERANCE * sd).all()


def test_a_full_one_hot_block():
    X, y = simulate(400, 1, {"g": 6})
    converged_quickly(Logistic(), pd.get_dummies(X, columns=["g"]), y)


@both_families
def test_only_the_group_column(estimator, family):
    X, y = simulate(300, 1, {"g": 15}, family=family)
    converged_quickly(estimator("g"), X[["g"]], y)


@pytest.mark.parametrize("shape", [(15, 30), pytest.param((100, 5000), marks=slow)])
def test_more_columns_than_rows(shape):
    converged(Logistic(), *simulate(*shape))


@slow
@pytest.mark.parametrize("groups", [[], "g"])
def test_5_events_in_50_000_rows(groups):
    X, _ = simulate(50_000, 2, {"g": 20})
    model = GroupLogistic(groups, predictors=["x0", "x1"])
    rate = converged(model, X, np.arange(len(X)) < 5).predict_proba(X)[:, 1].mean()
    assert rate == pytest.approx(5 / 50_000, rel=0.15)


@both_families
def test_one_level_holds_most_rows(estimator, family):
    X, y = simulate(1000, 2, {"g": 20}, family=family, imbalance=6)
    assert X["g"].value_counts(normalize=True).max() >= 0.95
    converged(estimator("g"), X, y)


@both_families
@pytest.mark.parametrize("n_rows", [200, pytest.param(2000, marks=slow)])
def test_only_single_row_levels(estimator, family, n_rows):
    converged(estimator("g"), *simulate(n_rows, 2, {"g": n_rows}, family=family))


@both_families
def test_a_single_level(estimator, family):
    converged(estimator("g"), *simulate(200, 2, {"g": 1}, family=family))


def test_some_levels_are_all_zero():
    X, y = simulate(400, 2, {"g": 20})
    converged(GroupLogistic("g"), X, y * (X["g"] >= 6))


@both_families
def test_a_predictor_that_is_constant_within_levels(estimator, family):
    X, y = simulate(600, 1, {"g": 10}, family=family)
    converged(estimator("g"), X.assign(of_group=np.cos(X["g"])), y)


@both_families
def test_nested_terms(estimator, family):
    X, y = simulate(600, 2, {"g": 10, "g:h": 4}, family=family)
    converged(estimator(["g", ("g", "h")]), X, y)


@both_families
def test_identical_terms_share_the_spread(estimator, family):
    X, y = simulate(600, 2, {"g": 30}, family=family, sd=1.5)
    model = converged(estimator(["g", "twin"]), X.assign(twin=-X["g"]), y)
    gap = model.posterior_["sd(g)"] - model.posterior_["sd(twin)"]
    assert abs(gap.mean()) < MEAN_TOLERANCE * gap.std()


@both_families
@pytest.mark.parametrize("groups", [[], "g"])
@pytest.mark.parametrize("spread", ["equal", pytest.param("from 1", marks=slow)])
def test_weights_up_to_a_million(estimator, family, groups, spread):
    X, y = simulate(200, 2, {"g": 8}, family=family)
    weights = np.geomspace(1e6 if spread == "equal" else 1, 1e6, len(X)).round()
    converged(estimator(groups, predictors=["x0", "x1"]), X, y, weights)


def test_quasi_separation_with_large_weights():
    converged(Logistic(), *quasi_separated(), np.full(80, 1000))


@slow
def test_quasi_separation_with_large_weights_and_a_wide_prior_is_honest():
    converged_or_warned(
        Logistic(prior_scale=100), *quasi_separated(), np.full(80, 1000)
    )


@slow
def test_levels_that_are_all_zero_or_all_one_are_honest():
    X, _ = simulate(300, 1, {"g": 20})
    converged_or_warned(GroupLogistic("g"), X, X["g"] % 2)


@slow
@pytest.mark.parametrize(
    ("options", "check"),
    [
        ({}, converged),
        ({"prior_scale": "learn"}, converged),
        ({"prior": "horseshoe", "expected_nonzero": 20}, converged_or_warned),
    ],
    ids=["default", "learned", "horseshoe"],
)
def test_ovarian(options, check):
    check(Logistic(**options), *datasets.ovarian())


def test_too_few_draws_never_pass_silently():
    model = converged_or_warned(
        GroupLogistic("g", n_draws=10), *simulate(100, 1, {"g": 5})
    )
    assert not model.diagnostics_.converged


def test_draws_that_cannot_fit_in_memory_are_refused():
    model = GroupLogistic("g", n_draws=10**9)
    with pytest.raises((MemoryError, ValueError), match=r"(?s)\d [GTP]i?B.*n_draws"):
        model.fit(*simulate(2000, 1, {"g": 1000}))


def test_an_approximate_fit_refuses_to_make_too_many_draws():
    model = GroupLogistic("g", inference="approx", n_draws=250_000)
    model.fit(*simulate(6000, 1, {"g": 300}))
    with pytest.raises(ValueError, match=r"2\.4 GB.*n_draws.*group_effects"):
        model.posterior_["effect(g)"]
    assert len(bk.group_effects(model)) == 300


def test_a_design_too_large_for_nuts_is_refused():
    size = 1_000_000
    X = sparse.eye_array(size, format="csr")
    with pytest.raises((MemoryError, ValueError), match=r"(?s)\d.*approx"):
        Logistic(n_draws=100_000).fit(X, np.arange(size) % 2)
