"""Bad parameters and data get an error that names the cause, before any inference."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayeskit as bk
from bayeskit._estimators import base

X = pd.DataFrame({"age": [1.0, 2, 3, 5], "dose": [0, 1, 1, 0], "site": [7, 7, 8, 9]})
Y = [0, 1, 0, 1]


@pytest.fixture(autouse=True)
def _no_inference(monkeypatch):
    monkeypatch.setattr(base, "_infer", lambda *_: pytest.fail("An engine started."))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("prior", "laplace"),
        ("prior", np.array(["normal", "cauchy"])),
        ("prior_scale", 0),
        ("prior_scale", np.inf),
        ("prior_scale", np.nan),
        ("prior_scale", True),
        ("prior_scale", "auto"),
        ("prior_scale", [1, 2]),
        ("prior_scale", {"age": -1}),
        ("expected_nonzero", 0),
        ("autoscale", "no"),
        ("fit_intercept", None),
        ("intercept_prior_scale", -1),
        ("class_weight", "auto"),
        ("class_weight", {0: -1}),
        ("class_weight", {0: np.nan}),
        ("inference", "advi"),
        ("n_draws", 1),
        ("n_draws", 100.0),
        ("n_chains", 0),
        ("n_warmup", -1),
        ("target_accept", 1),
        ("n_jobs", 0),
        ("random_state", -1),
        ("random_state", "0"),
        ("verbose", "yes"),
        ("group_col", 1.5),
        ("group_col", [["site", "dose"]]),
        ("group_col", [()]),
        ("group_col", {"site"}),
        ("predictors", [True, True, False]),
        ("varying_slopes", {"site": None}),
        ("group_prior", "horseshoe"),
        ("group_prior_scale", 0),
    ],
)
def test_malformed_parameter(name, value):
    model = bk.HierarchicalLogisticRegression("site").set_params(**{name: value})
    with pytest.raises(ValueError, match=f"^{name} must be .*; got "):
        model.fit(X, Y)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"group_col": None}, "group_col is not set"),
        ({"group_col": ("site", "dose")}, r"ambiguous.*\[\('site', 'dose'\)\]"),
        ({"group_col": "sites"}, "'sites'.*Did you mean 'site'.*scaled_pipeline"),
        ({"group_col": X["site"]}, "group of each row.*column of X"),
        ({"group_col": 3}, "position 3, but X has 3"),
        ({"group_col": ["site", 2]}, "'site' more than once"),
        ({"predictors": ["age", "sex"]}, "predictors names the column 'sex'"),
        ({"predictors": ["age", "age"]}, "more than once"),
        ({"prior_scale": {"sex": 1}}, "prior_scale names the column 'sex'"),
        ({"prior_scale": {"site": 1}}, "'site', which is not a predictor"),
        ({"varying_slopes": ["sex"]}, "varying_slopes names the column 'sex'"),
        ({"varying_slopes": ["site"]}, "'site', which is not a predictor"),
        ({"varying_slopes": {"dose": ["age"]}}, r"not a term.*\['site'\]"),
        ({"prior": "horseshoe", "prior_scale": "learn"}, "expected_nonzero"),
        ({"prior": "horseshoe", "expected_nonzero": 2}, "number of predictors, 2"),
        ({"class_weight": {"1": 2}}, r"keys \['1'\].*classes in y are \[0, 1\]"),
        ({"group_col": [], "predictors": [], "fit_intercept": False}, "no predictor"),
    ],
)
def test_parameter_that_does_not_suit_the_data(parameters, message):
    model = bk.HierarchicalLogisticRegression("site").set_params(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (X.assign(dose=[0, 1, np.nan, 0]), "'dose' contains NaN.*row 2.*scaled_pipe"),
        (X.assign(dose=pd.array([0, 1, None, 0])), "'dose' contains NaN.*row 2"),
        (X.assign(dose=[0, pd.NA, None, 0]), "'dose' contains NaN.*row 1"),
        (X.assign(dose=[0, np.inf, -np.inf, 0]), "'dose' contains infinity"),
        (X.assign(dose=[0, 1, "1", 0]), "'dose' holds text.*'1'.*scaled_pipeline"),
        (X.assign(dose=list("0110")), "'dose' holds text"),
        (X.astype({"dose": "category"}), "'dose' holds categories.*scaled_pipeline"),
        (X.assign(dose=pd.date_range("2020", periods=4)), "'dose' holds datetime"),
        (X.assign(dose=[1j, 0, 1, 0]), "'dose' holds complex"),
        (X.assign(dose=[1e300, 0, 1, 0]), "'dose' are too large"),
        (X.assign(dose=[1e-200, 0, 3e-200, 0]), "'dose' are too small"),
        (X.assign(dose=[[0, 1]] * 4), "'dose' needs one number in each row"),
        (pl.LazyFrame({"dose": [0, 1, 1, 0]}), r"X.collect\(\)"),
        (pl.DataFrame({"dose": [0, None, 1, 0]}), "'dose' contains NaN"),
        (pl.DataFrame({"dose": list("abab")}), "'dose' holds text"),
        (sparse.csr_array([[0, 0], [1, 0], [0, np.nan], [1, 1]]), "'x1'.*NaN.*row 2"),
        (np.ma.masked_equal(X.to_numpy(), 8), "'x2' contains NaN.*row 2"),
        ([[1, "a"], [2, "b"], [3, "a"], [4, "b"]], "'x1' holds text"),
        (X.set_axis(["a", "a", "b"], axis=1), r"several columns named \['a'\]"),
        (X.iloc[:0], "at least one row"),
        (X["age"], "Expected 2D array"),
    ],
)
def test_bad_predictors(data, message):
    with pytest.raises(ValueError, match=message):
        bk.BayesianLogisticRegression().fit(data, Y)


@pytest.mark.parametrize(
    ("y", "weight", "message"),
    [
        (["a"] * 4, None, "one class, 'a'"),
        (Y, [1, 0, 1, 0], "one class, 0"),
        ([0, 1, np.nan, 1], None, "y contains NaN.*row 2"),
        (["a", "b", np.nan, "a"], None, "y contains NaN.*row 2"),
        (pd.array([True, None, False, True]), None, "y contains NaN"),
        ([0, 0.5, 1, 1], None, "continuous.*sample_weight"),
        ([0, 1, "1", 0], None, "int and str"),
        ([0, 1], None, "inconsistent numbers of samples: 4 and 2"),
        (np.eye(4), None, "1d array"),
        (Y, [1, 1], r"sample_weight has shape \(2,\)"),
        (Y, [1, 1, -1, 1], "sample_weight has negative"),
        (Y, [1, 1, np.nan, 1], "sample_weight contains NaN"),
        (Y, list("1111"), "sample_weight holds text"),
        (Y, [1e308] * 4, "sample_weight has values as large"),
        (Y, [0] * 4, "Every sample_weight is zero"),
    ],
)
def test_bad_labels_or_weights(y, weight, message):
    with pytest.raises(ValueError, match=message):
        bk.BayesianLogisticRegression().fit(X, y, weight)


@pytest.mark.parametrize(
    ("y", "message"),
    [([1, 2, np.inf, 3], "y contains NaN or infinity"), (list("1234"), "y holds text")],
)
def test_bad_regression_target(y, message):
    with pytest.raises(ValueError, match=message):
        bk.BayesianLinearRegression().fit(X, y)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (StandardScaler(), "no column names"),
        (StandardScaler().set_output(transform="pandas"), "fractional"),
        (
            make_column_transformer(
                (StandardScaler(), ["age"]), remainder="passthrough"
            ).set_output(transform="pandas"),
            "Did you mean 'remainder__site'.*verbose_feature_names_out",
        ),
    ],
    ids=["unnamed", "scaled", "renamed"],
)
def test_group_column_spoilt_by_a_pipeline(step, message):
    with pytest.raises(ValueError, match=message) as caught:
        make_pipeline(step, bk.HierarchicalLogisticRegression("site")).fit(X, Y)
    assert "scaled_pipeline" in str(caught.value)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("y", "weight", "message"),
    [
        (np.arange(60) % 2, np.full(60, 1 / 60), "sums to 1.*mean of 1"),
        (np.arange(60) % 40, None, "40 classes in 60 rows.*regressor"),
    ],
)
def test_likely_mistake_is_pointed_out_before_the_wait(y, weight, message):
    with pytest.raises(UserWarning, match=message):
        bk.BayesianLogisticRegression().fit(np.arange(60)[:, None], y, weight)


@pytest.mark.filterwarnings("error::UserWarning")
def test_target_far_outside_a_literal_prior_is_pointed_out():
    with pytest.raises(
        UserWarning, match=r"mean of y is 1e\+06.*intercept_prior_scale"
    ):
        bk.BayesianLinearRegression(autoscale=False).fit(X, 1e6 + X["age"])


def test_integer_that_is_both_a_label_and_another_position():
    with pytest.raises(ValueError, match="ambiguous"):
        bk.HierarchicalLogisticRegression(2).fit(X.set_axis([1, 2, 3], axis=1), Y)
