"""The estimators as scikit-learn's users meet them."""

import doctest
import inspect
import re
import subprocess
import sys
from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

import bayeskit as bk
from bayeskit._estimators import base
from bayeskit._results import Diagnostics
from tests import datasets

# Sampled fits must converge. The approximation has its doubts about so few levels.
pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning",  # of which ConvergenceWarning is one
    "ignore:.*The approximation may be off",
)

ESTIMATORS = [
    bk.BayesianLogisticRegression,
    bk.HierarchicalLogisticRegression,
    bk.BayesianLinearRegression,
    bk.HierarchicalLinearRegression,
]
FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
QUICK = {"inference": "approx", "random_state": 0}
both_engines = pytest.mark.parametrize("inference", ["nuts", "approx"])


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.normal(40, 10, 300),
            "site": rng.choice(list("abcdef"), 300),
            "dose": rng.integers(2, size=300),
        }
    )
    effect = X["site"].map(dict(zip("abcdef", np.linspace(-2, 2, 6), strict=True)))
    score = (X["age"] - 40) / 10 + X["dose"] + effect + rng.logistic(size=300)
    return X, score.to_numpy()


@pytest.fixture(scope="module")
def fitted(data):
    X, score = data
    return bk.HierarchicalLogisticRegression("site", **QUICK).fit(X, score > 0)


@both_engines
@pytest.mark.parametrize("n_classes", [2, 3])
def test_fitted_state_of_a_classifier(data, inference, n_classes):
    X, score = data
    model = bk.HierarchicalLogisticRegression(
        "site", inference=inference, random_state=0
    ).fit(X, pd.qcut(score, n_classes, labels=False))
    n_outputs, class_axis = (1, ()) if n_classes == 2 else (3, (3,))
    draws = (4, 1000) if inference == "nuts" else (1, 4000)

    assert model.coef_.shape == (n_outputs, 3)
    assert model.intercept_.shape == (n_outputs,)
    assert not model.coef_[:, 1].any()
    assert model.predictor_names_.tolist() == ["age", "dose"]
    assert model.levels_["site"].tolist() == list("abcdef")
    assert model.posterior_["effect(site)"].shape == (*draws, 6, *class_axis)
    coef = model.posterior_["coef"].reshape(4000, 2, n_outputs)
    error = coef.mean(axis=0) - model.coef_[:, [0, 2]].T
    assert (np.abs(error) < 0.1 * coef.std(axis=0)).all()


@both_engines
def test_regressor_agrees_with_least_squares(data, inference):
    X, y = data[0][["age", "dose"]], 1000 + 50 * data[1]
    model = bk.BayesianLinearRegression(inference=inference, random_state=0).fit(X, y)
    reference = LinearRegression().fit(X, y)
    sd = model.posterior_["coef"].std(axis=(0, 1))
    assert (np.abs(model.coef_ - reference.coef_) < 0.1 * sd).all()
    assert isinstance(model.intercept_, float)
    mean, std = model.predict(X, return_std=True)
    assert_allclose(mean, X @ model.coef_ + model.intercept_)
    assert_allclose(mean, model.predict(X))
    assert_allclose(std, np.std(y - reference.predict(X)), rtol=0.04)


def test_literal_scale_is_the_l2_penalty():
    X, y = datasets.wells()
    # A penalty this strong keeps the posterior normal, so its mean is its mode.
    model = bk.BayesianLogisticRegression(autoscale=False, prior_scale=0.05, **QUICK)
    # A weight on every row is C, which scikit-learn 1.10 deprecates.
    reference = LogisticRegression(tol=1e-8).fit(X, y, np.full(len(y), 0.05**2))
    assert_allclose(model.fit(X, y).coef_, reference.coef_, atol=1e-3)


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [
        (["no", "yes"], None),
        (["no", "yes"], object),
        (["no", "yes"], pd.CategoricalDtype(["yes", "unused", "no"])),
        ([False, True], None),
        ([False, True], "boolean"),
        ([-1, 1], None),
        ([1, 2], object),
        ([1, 2], "Int64"),
        ([-0.0, 1.0], None),
    ],
)
def test_any_labels(data, fitted, labels, dtype):
    X, score = data
    y = pd.Series(np.where(score > 0, labels[1], labels[0]).tolist(), dtype=dtype)
    model = clone(fitted).fit(X, y)
    assert model.classes_.tolist() == labels
    assert_array_equal(model.predict_proba(X), fitted.predict_proba(X))
    assert model.predict(X).tolist() == [labels[int(b)] for b in fitted.predict(X)]


def test_polars_in_and_pandas_out(data, fitted):
    X, score = data
    model = clone(fitted).fit(pl.DataFrame(X.to_dict("list")), pl.Series(score > 0))
    assert_array_equal(model.predict_proba(X), fitted.predict_proba(X))


def test_decision_function_ranks_as_the_probability_does(fitted):
    # An unseen site is far less certain, and so nearer to even odds.
    X = pd.DataFrame({"age": np.arange(50, 90), "site": ["d", "new"] * 20, "dose": 1})
    proba = fitted.predict_proba(X)[:, 1]
    assert_allclose(fitted.decision_function(X), logit(proba))
    plug_in = expit(X[["age", "dose"]] @ fitted.coef_[0, [0, 2]] + fitted.intercept_)
    assert (proba[1::2] < plug_in[1::2]).all()


def test_a_row_does_not_depend_on_its_batch(data, fitted):
    X = data[0].head(12).assign(site=["a", "new", None, "other"] * 3)
    together = fitted.predict_proba(X.iloc[::-1])[::-1]
    alone = [fitted.predict_proba(X.iloc[[row]])[0] for row in range(12)]
    assert_allclose(together, alone, rtol=1e-12)


def test_lost_group_column_at_predict(data, fitted):
    with pytest.raises(ValueError, match=r"group column 'site'.*scaled_pipeline"):
        fitted.predict(data[0].drop(columns="site"))


def test_moved_or_spare_columns_at_predict(data, fitted):
    for X in (data[0].iloc[:, ::-1], data[0].assign(spare=1)):
        with pytest.raises(ValueError, match=r"X\[list\(model.feature_names_in_\)\]"):
            fitted.predict(X)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_unknown_parameter_names_the_estimator(estimator):
    with pytest.raises(TypeError, match=f"^{estimator.__name__}.*'C'"):
        estimator(C=1)


def test_weights_are_routed_through_a_pipeline(data, fitted):
    X, y, weight = data[0], data[1] > 0, np.arange(300) % 3
    with config_context(enable_metadata_routing=True):
        model = clone(fitted).set_fit_request(sample_weight=True)
        pipeline = make_pipeline(model).fit(X, y, sample_weight=weight)
    copies = np.arange(300).repeat(weight)
    expected = clone(fitted).fit(X.iloc[copies], y[copies])
    assert_array_equal(pipeline.predict_proba(X), expected.predict_proba(X))


@both_engines
@pytest.mark.parametrize("n_classes", [2, 3])
def test_one_row_for_each_class(inference, n_classes):
    X, y = np.arange(n_classes)[:, None], np.arange(n_classes)
    model = bk.BayesianLogisticRegression(inference=inference, random_state=0).fit(X, y)
    proba = model.predict_proba(X)
    assert proba[0, 0] > proba[-1, 0]
    assert_allclose(proba, proba[::-1, ::-1], atol=0.03)  # as the data are symmetric


@both_engines
def test_exact_line_is_recovered(data, inference):
    X = data[0]
    model = bk.HierarchicalLinearRegression("site", inference=inference, random_state=0)
    model.fit(X, 1 + 2 * X["age"] - X["dose"])
    assert_allclose([model.intercept_, *model.coef_], [1, 2, 0, -1], atol=1e-4)


@both_engines
@pytest.mark.parametrize("value", [0.0, 1e8])
def test_constant_column_does_not_hurt(data, inference, value):
    X, y = data[0][["age", "dose"]], data[1] > 0
    model = bk.BayesianLogisticRegression(inference=inference, random_state=0)
    without = clone(model).fit(X, y).predict_proba(X)
    model.fit(X.assign(fixed=value), y)
    assert not model.posterior_["coef"][..., 2].any()
    assert_allclose(model.predict_proba(X.assign(fixed=500.0)), without, atol=0.01)


@both_engines
def test_constant_column_stands_in_for_the_intercept(data, inference):
    X, y = data[0][["age"]], 1000 + data[1]
    model = bk.BayesianLinearRegression(
        fit_intercept=False, inference=inference, random_state=0
    ).fit(X.assign(fixed=0.01), y)
    reference = LinearRegression().fit(X, y)
    assert model.intercept_ == 0
    assert_allclose(
        model.predict(X.assign(fixed=0.01)), reference.predict(X), atol=0.05
    )


@both_engines
@pytest.mark.parametrize("value", [0.0, 1e6 + 0.1])
def test_constant_target_is_predicted(data, inference, value):
    X = data[0]
    model = bk.HierarchicalLinearRegression("site", inference=inference, random_state=0)
    mean, sd = model.fit(X, np.full(len(X), value)).predict(X, return_std=True)
    assert_allclose(mean, value, rtol=1e-6, atol=1e-6)
    assert (sd < 1e-3 * max(value, 1)).all()


@both_engines
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_group_column_alone(data, inference, fit_intercept):
    X, y = data[0][["site"]], data[1] > 0
    model = bk.HierarchicalLogisticRegression(
        0, fit_intercept=fit_intercept, inference=inference, random_state=0
    )
    rates = pd.Series(y).groupby(X["site"]).transform("mean")
    assert_allclose(model.fit(X, y).predict_proba(X)[:, 1], rates, atol=0.05)


@both_engines
def test_equal_columns_and_a_full_one_hot_block(data, inference):
    X = pd.get_dummies(data[0]).assign(again=data[0]["age"])
    model = bk.BayesianLogisticRegression(inference=inference, random_state=0)
    coef = model.fit(X, data[1] > 0).posterior_["coef"]
    difference = coef[..., 0] - coef[..., -1]
    assert abs(difference.mean()) < 0.1 * difference.std()


@both_engines
def test_separated_classes(inference):
    X, y = np.arange(10)[:, None], np.arange(10) >= 5
    model = bk.BayesianLogisticRegression(inference=inference, random_state=0).fit(X, y)
    assert np.isfinite(model.predict_log_proba(X)).all()
    assert model.score(X, y) == 1


@both_engines
@pytest.mark.parametrize("shape", [(15, 30), (100, 5000)])
def test_more_columns_than_rows(inference, shape):
    X, y = np.random.default_rng(0).normal(size=shape), np.arange(shape[0]) % 2
    model = bk.BayesianLogisticRegression(inference=inference, random_state=0)
    assert model.fit(X, y).score(X, y) == 1


def test_cross_validates_beside_logistic_regression():
    X, y = datasets.contraception()
    flat = X.drop(columns="district")

    def auc(model, X):
        return cross_val_score(model, X, y, cv=FOLDS, scoring="roc_auc").mean()

    reference = auc(make_pipeline(StandardScaler(), LogisticRegression()), flat)
    ours = make_pipeline(
        StandardScaler(), bk.BayesianLogisticRegression(random_state=0)
    )
    assert auc(ours, flat) == pytest.approx(reference, abs=0.003)
    grouped = bk.HierarchicalLogisticRegression("district", random_state=0)
    assert auc(grouped, X) > reference


def test_search_finds_the_real_groups(data):
    X, score = data
    search = GridSearchCV(
        bk.HierarchicalLogisticRegression(predictors=["age", "dose"], **QUICK),
        {"group_col": [[], "noise", "site"], "prior_scale": [0.01, 2.5]},
        cv=FOLDS,
        scoring="neg_log_loss",
        error_score="raise",
    ).fit(X.assign(noise=np.arange(len(X)) % 7), score > 0)
    assert search.best_params_ == {"group_col": "site", "prior_scale": 2.5}


def test_fresh_seeds_leave_the_global_state_alone(data):
    X, y = data[0][["age"]], data[1]
    before = np.random.get_state()[1:3]  # noqa: NPY002
    first, second = (bk.BayesianLinearRegression().fit(X, y) for _ in range(2))
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002
    assert not np.array_equal(first.posterior_["coef"], second.posterior_["coef"])


def test_approximation_repeats_without_a_seed(data, fitted):
    X, y = data[0], data[1] > 0
    first, second = (
        clone(fitted).set_params(random_state=None).fit(X, y) for _ in range(2)
    )
    new = X.assign(site="new")
    assert_array_equal(first.predict_proba(new), second.predict_proba(new))


@pytest.mark.parametrize("make", [int, np.random.RandomState, np.random.default_rng])
def test_seeds_repeat(data, make):
    def draws(seed):
        model = bk.BayesianLinearRegression(inference="approx", random_state=make(seed))
        return model.fit(data[0][["age"]], data[1]).posterior_["coef"]

    assert_array_equal(draws(1), draws(1))
    assert not np.array_equal(draws(1), draws(2))


def test_one_warning_tells_every_problem(data, fitted, monkeypatch):
    infer = base._infer
    failed = Diagnostics(converged=False, problems=("First problem.", "Second."))
    monkeypatch.setattr(base, "_infer", lambda *args: (infer(*args)[0], failed))
    with pytest.warns(ConvergenceWarning, match="First problem. Second.") as caught:
        model = clone(fitted).fit(data[0], data[1] > 0)
    assert [warning.filename for warning in caught] == [__file__]
    assert model.diagnostics_ is failed


@pytest.mark.parametrize("failure", [KeyboardInterrupt, MemoryError])
def test_failed_fit_changes_nothing(data, fitted, failure, monkeypatch):
    def fail(*_):
        raise failure

    monkeypatch.setattr(base, "_infer", fail)
    for model in (clone(fitted), deepcopy(fitted)):
        before = dict(vars(model))
        with pytest.raises(failure):
            model.fit(data[0].assign(more=1), data[1] > 1)
        assert vars(model).keys() == before.keys()
        assert all(vars(model)[name] is value for name, value in before.items())


def test_refit_forgets_the_column_names(data):
    X, y = data[0][["age"]], data[1]
    model = bk.BayesianLinearRegression(**QUICK).fit(X, y).fit(X.to_numpy(), y)
    assert not hasattr(model, "feature_names_in_")
    assert model.predictor_names_.tolist() == ["x0"]


def test_unfitted():
    model = bk.HierarchicalLinearRegression("site")
    assert not hasattr(model, "levels_")
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


def test_training_data_is_recognised_in_any_order(data):
    X, y = data[0], np.where(data[1] > 0, "yes", "no").astype(object)
    weight = np.arange(len(y)) % 3
    y[0] = "maybe"  # has no weight
    model = bk.HierarchicalLogisticRegression("site", class_weight={"yes": 2}, **QUICK)
    model.fit(X, y, weight)
    rows, target, as_fitted = model._observed(X[::-1], y[::-1], weight[::-1])
    assert_array_equal(rows.X[::-1], X[["age", "dose"]])
    assert_array_equal(target[::-1], y == "yes")
    assert_array_equal(as_fitted[::-1], weight * (1 + (y == "yes")))

    for other in [
        (X, y, None),
        (X, y, weight + (y == "maybe")),
        (X, y[::-1], weight),
        (X[:-1], y[:-1], weight[:-1]),
        (X.assign(age=X["age"] + 1e-9), y, weight),
        (X.assign(site=X["site"].str.upper()), y, weight),
    ]:
        with pytest.raises(ValueError, match="not the training data"):
            model._observed(*other)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_docstring_gives_every_parameter_and_default(estimator):
    documented = dict(re.findall(r"^(\w+) : .*default=(.*)$", estimator.__doc__, re.M))
    assert documented == {
        name: repr(parameter.default).replace("'", '"')
        for name, parameter in inspect.signature(estimator).parameters.items()
    }


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_docstring_example(estimator):
    example = doctest.DocTestParser().get_doctest(estimator.__doc__, {}, "", None, 0)
    outcome = doctest.DocTestRunner(verbose=False).run(example)
    assert outcome.attempted
    assert not outcome.failed


def test_every_public_name_resolves():
    assert [getattr(bk, name).__name__ for name in bk.__all__] == bk.__all__
    assert set(bk.__all__) <= set(dir(bk))
    assert not hasattr(bk, "missing")


def test_fit_and_predict_load_no_heavy_library():
    script = """
import sys
import bayeskit as bk
X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
for inference in ("nuts", "approx"):
    bk.BayesianLogisticRegression(inference=inference).fit(X, y).predict(X)
print(*{"arviz", "cmdstanpy", "matplotlib"}.intersection(sys.modules))
"""
    assert not subprocess.check_output([sys.executable, "-c", script]).strip()
