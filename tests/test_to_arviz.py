"""The export, as ArviZ 0.23 and ArviZ 1 read it."""

import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import StandardScaler

import bayeskit as bk
from tests.mixed_tables import (
    PREDICTORS,
    estimator,
    every_engine,
    every_target,
    fitted,
    mean_by_hand,
    table,
)
from tests.small_fits import IGNORE_CONVERGENCE

pytestmark = pytest.mark.filterwarnings(
    IGNORE_CONVERGENCE, "ignore:Pareto k is above", "ignore:Estimated shape parameter"
)

IS_OLD = az.__version__.startswith("0.")
# ArviZ 0.23 rounds the length of the tail up; this efficiency takes that draw off.
ELPD, EFFICIENCY = ("elpd_loo", 1.01) if IS_OLD else ("elpd", 1)


@every_engine
@every_target
@pytest.mark.parametrize("grouped", [True, False])
def test_the_posterior_is_the_estimators_own_with_labels(target, inference, grouped):
    model, _, _ = fitted(target, inference, grouped)
    posterior = bk.to_arviz(model)["posterior"]
    assert set(posterior.data_vars) == set(model.posterior_)
    for name, draws in model.posterior_.items():
        assert_allclose(posterior[name], draws, atol=1e-10)
    classes = ("class",) if target == "three" else ()
    assert posterior["coef"].dims == ("chain", "draw", "predictor", *classes)
    assert list(posterior["predictor"]) == PREDICTORS
    if classes:
        assert_array_equal(posterior["class"], model.classes_)
    if grouped:
        assert posterior["effect(urban|clinic)"].dims[2] == "clinic_level"
        assert_array_equal(posterior["clinic_level"], model.levels_["clinic"])


def test_sampler_statistics_and_diagnostics_reach_arviz():
    model, _, _ = fitted("two", "nuts")
    data = bk.to_arviz(model)
    stats = data["sample_stats"]
    assert {"lp", "energy", "n_steps", "tree_depth", "step_size"} < set(stats.data_vars)
    assert stats["diverging"].dtype == bool
    assert stats["diverging"].shape == (4, 500)
    assert stats["diverging"].sum() == model.diagnostics_.n_divergent
    theirs = az.summary(data, var_names=["intercept", "sd(clinic)"], round_to="none")
    columns = ["mean", "sd", "ess_bulk", "r_hat"]
    assert_allclose(theirs[columns], bk.summary(model).loc[theirs.index, columns], 1e-3)


@every_engine
@every_target
def test_arvizs_loo_of_the_export_is_ours(target, inference):
    model, X, y = fitted(target, inference)
    data = bk.to_arviz(model, X, y)
    theirs, ours = az.loo(data, pointwise=True, reff=EFFICIENCY), bk.loo(model, X, y)
    assert getattr(theirs, ELPD) == pytest.approx(ours.elpd, abs=0.01)
    # ArviZ 0.23 divides the variance by n, where R's loo and ArviZ 1 divide by n - 1.
    correction = np.sqrt(len(y) / (len(y) - 1)) if IS_OLD else 1
    assert correction * theirs.se == pytest.approx(ours.se, abs=0.01)
    # ArviZ 0.23 shortens a tail whose cutoff is a repeated draw.
    assert np.median(np.abs(theirs.pareto_k.values - ours.pointwise["pareto_k"])) < 1e-4
    assert_array_equal(data["log_likelihood"]["observation"], X.index)


@every_target
def test_predictive_draws_are_coded_like_the_observed_data(target):
    model, X, y = fitted(target, "approx")
    data = bk.to_arviz(model, X, y)
    predicted = data["posterior_predictive"]["y"].values[0]
    observed, mean = data["observed_data"]["y"].values, mean_by_hand(model, X)
    assert_array_equal(observed if target == "number" else model.classes_[observed], y)
    residual = predicted - (mean @ np.arange(3) if target == "three" else mean[..., 0])
    sd = np.maximum(residual.std(axis=0), 0.1)
    assert np.abs(residual.mean(axis=0) / sd).max() < 4.5 / np.sqrt(2000)


@pytest.mark.parametrize("class_weight", [None, {"low": 1.5, "mid": 0.1}])
def test_whole_weights_repeat_rows_and_class_weights_multiply(class_weight):
    X, y = table()
    weight = np.arange(len(y)) % 4
    model = estimator("two", "approx", class_weight=class_weight).fit(X, y, weight)
    data = bk.to_arviz(model, X, y, weight)
    chance = mean_by_hand(model, X)[..., 0]
    expected = np.log(np.where(y == "mid", chance, 1 - chance))
    expected *= [(class_weight or {}).get(label, 1) for label in y]
    assert_allclose(
        data["log_likelihood"]["y"][0], expected.repeat(weight, 1), atol=1e-9
    )


def test_a_pipeline_is_exported_in_the_units_of_its_tables():
    X, y = table("number")
    X["ward"] = np.resize(["east", "west", "west", "north"], len(X))
    steps = bk.scaled_pipeline(estimator("number", "approx"))
    model = TransformedTargetRegressor(steps, transformer=StandardScaler()).fit(X, y)
    data = bk.to_arviz(model, X, y)
    posterior, summary = data["posterior"], bk.summary(model)["mean"]
    coef = posterior["coef"].mean(["chain", "draw"]).to_series()
    assert list(coef.index[-2:]) == ["ward_east vs west", "ward_north vs west"]
    assert_allclose(coef, summary[coef.index])
    for name in summary.index.difference(coef.index):
        assert float(posterior[name].mean()) == pytest.approx(summary[name])
    slopes = bk.group_effects(model, "clinic").query("effect == 'urban'")
    drawn = posterior["effect(urban|clinic)"].values[0].mean(axis=0)
    assert_allclose(
        (drawn - slopes["mean"]) / slopes["sd"], 0, atol=4.5 / np.sqrt(2000)
    )
    assert_allclose(data["observed_data"]["y"], y)
    assert float(data["posterior_predictive"]["y"].mean()) == pytest.approx(
        y.mean(), 0.01
    )
    theirs = getattr(az.loo(data, reff=EFFICIENCY), ELPD)
    assert theirs == pytest.approx(bk.loo(model, X, y).elpd, abs=0.01)


def test_awkward_names_and_labels_are_exported():
    X, y = table("three")
    X = X.rename(columns={"clinic": "city/town", "batch": "class"})
    X["chain"] = X["city/town"].replace({"a": None, "b": "missing"})
    terms = ["chain", "class", ("city/town", "class")]
    model = estimator("three", "approx", group_col=terms, varying_slopes=None).fit(X, y)
    posterior = bk.to_arviz(model, X, y)["posterior"]
    assert posterior["effect(class)"].shape == (1, 2000, 6, 3)
    assert (
        posterior["effect(city_town:class)"].sel({"city_town:class_level": "a:0"}).ndim
        == 3
    )
    assert len(set(posterior["chain_level"].values)) == 12


def test_changing_the_export_leaves_the_model_alone():
    model, _, _ = fitted("number", "nuts")
    before = {**model.posterior_, **model.posterior_.sample_stats}
    before = {name: draws.copy() for name, draws in before.items()}
    data = bk.to_arviz(model)
    for group in ("posterior", "sample_stats"):
        for variable in data[group].data_vars.values():
            variable.values[:] = 1
    for name, draws in {**model.posterior_, **model.posterior_.sample_stats}.items():
        assert_array_equal(draws, before[name])


def test_partial_other_or_huge_data_are_refused():
    model, X, y = fitted("two", "approx")
    with pytest.raises(ValueError, match="X and y together"):
        bk.to_arviz(model, X)
    with pytest.raises(ValueError, match="not the training data"):
        bk.to_arviz(model, X[:50], y[:50])
    weight = np.full(len(y), 1000)
    heavy = estimator("two", "approx", grouped=False).fit(X[PREDICTORS], y, weight)
    with pytest.raises(ValueError, match=r"240,000 rows need 7\.7 GB"):
        bk.to_arviz(heavy, X[PREDICTORS], y, weight)
