"""compare, against scikit-learn's own cross-validation."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn import model_selection as selection
from sklearn.datasets import load_diabetes, load_iris, make_classification
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import LinearSVC

import bayeskit as bk

MODELS = {"prior": DummyClassifier(), "logistic": LogisticRegression(max_iter=500)}
FOLDS = selection.StratifiedKFold(5, shuffle=True, random_state=0)
X, y = make_classification(200, 5, flip_y=0.3, random_state=0)


def test_scores_and_predictions_are_those_of_scikit_learn():
    labels = np.array(["no", "yes"])[y]
    result, model = bk.compare(MODELS, X, labels), MODELS["logistic"]
    assert list(result.table.index) == ["logistic", "prior"]
    for ours, theirs in [
        ("auc", "roc_auc"),
        ("log_loss", "neg_log_loss"),
        ("brier", "neg_brier_score"),
    ]:
        scores = abs(selection.cross_val_score(model, X, y, cv=FOLDS, scoring=theirs))
        assert_allclose(result.scores.loc["logistic", ours], scores)
        assert result.table.loc["logistic", ours] == pytest.approx(scores.mean())
    proba = selection.cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba")
    assert_allclose(result.predictions["logistic"], proba)
    assert f"{result.table['auc'].iloc[0]:.4f}" in str(result)


def test_interval_is_the_corrected_resampled_one():
    result = bk.compare(MODELS, X, y, prob=0.9)
    for metric in ("auc", "log_loss"):
        paired = result.scores[metric]["prior"] - result.scores[metric]["logistic"]
        error = paired.std() * np.sqrt(1 / 5 + 1 / 4)
        expected = [paired.mean(), *stats.t.interval(0.9, 4, paired.mean(), error)]
        assert_allclose(result.differences.loc[metric, "prior"], expected)
        assert_allclose(result.differences.loc[metric, "logistic"], 0)
    assert_allclose(result.table.iloc[:, -3:], result.differences.loc["auc"])


def test_three_classes():
    X, y = load_iris(return_X_y=True)
    X, model = X[:, :2], MODELS["logistic"]
    expected = selection.cross_val_score(model, X, y, cv=FOLDS, scoring="roc_auc_ovr")
    assert_allclose(bk.compare(MODELS, X, y).scores["auc"]["logistic"], expected)


def test_a_class_that_a_training_fold_lacks():
    rare = np.where(np.arange(200) == 0, -1, y)
    result = bk.compare(MODELS, X, rare, cv=selection.KFold(4))
    assert_allclose(result.predictions["logistic"][:50, 0], 0)
    assert np.isfinite(result.table).all(axis=None)


def test_regressors():
    X, y = load_diabetes(return_X_y=True)
    table = bk.compare({"mean": DummyRegressor(), "ridge": Ridge()}, X, y).table
    folds = selection.KFold(5, shuffle=True, random_state=0)
    scoring = {"rmse": "neg_root_mean_squared_error", "r2": "r2"}
    scores = selection.cross_validate(Ridge(), X, y, cv=folds, scoring=scoring)
    assert table.index[0] == "ridge"
    assert table["rmse"]["ridge"] == pytest.approx(-scores["test_rmse"].mean())
    assert table["r2"]["ridge"] == pytest.approx(scores["test_r2"].mean())


def test_groups_stay_whole():
    ids = pd.DataFrame({"id": np.arange(400) % 20})
    models = {"memory": KNeighborsRegressor(1)}
    assert bk.compare(models, ids, ids["id"]).table["rmse"].item() == 0
    for groups in ("id", ids["id"].replace(3, np.nan)):
        result = bk.compare(models, ids, ids["id"], groups=groups)
        assert (result.predictions["memory"] != ids["id"]).all()


def test_other_scorers_and_models_without_probabilities():
    models = {"svm": LinearSVC(), **MODELS}
    result = bk.compare(models, X, y, scoring=["log_loss", "accuracy", "auc"])
    assert list(result.table.index) == ["logistic", "prior", "svm"]
    for ours, theirs in [("accuracy", "accuracy"), ("auc", "roc_auc")]:
        expected = selection.cross_val_score(
            LinearSVC(), X, y, cv=FOLDS, scoring=theirs
        )
        assert_allclose(result.scores[ours]["svm"], expected)
    assert np.isnan(result.table["log_loss"]["svm"])


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.DataFrame, sparse.coo_array, np.ndarray.tolist]
)
def test_containers(convert):
    expected = bk.compare(MODELS, X, y).predictions["logistic"]
    result = bk.compare(MODELS, convert(X), pd.Series(y, index=range(200, 0, -1)))
    assert_allclose(result.predictions["logistic"], expected, atol=1e-6)


@pytest.mark.parametrize("dtype", [object, "category", "boolean", "Int8", str])
def test_label_types(dtype):
    result = bk.compare(MODELS, X, pd.Series(y).astype(dtype), cv=None)
    assert_allclose(result.scores["auc"], bk.compare(MODELS, X, y).scores["auc"])


def test_one_split_has_no_interval_and_leaves_rows_untested():
    result = bk.compare(MODELS, X, y, cv=[np.split(np.arange(200), [150])])
    assert result.table[["lower", "upper"]].isna().all(axis=None)
    assert np.isnan(result.predictions["prior"][:, 0]).sum() == 150


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([Ridge()], {}, "must map names to estimators"),
        ({"ridge": Ridge(), **MODELS}, {}, "not both"),
        (MODELS, {"groups": "id"}, "not a column"),
        (MODELS, {"groups": y}, "2 groups cannot fill 5 folds"),
        (MODELS, {"groups": ["id"]}, "name of one column"),
        (MODELS, {"cv": iter([])}, "used up"),
        (MODELS, {"scoring": "rmse"}, "'rmse', which is none of .'auc'"),
        ({"odd": LogisticRegression(max_iter=-1)}, {}, "by the model 'odd'"),
        (MODELS, {"scoring": {"log_loss": "neg_log_loss"}}, "another name"),
    ],
)
def test_bad_requests(models, options, message):
    with pytest.raises(ValueError, match=message):
        bk.compare(models, X, y, **options)
