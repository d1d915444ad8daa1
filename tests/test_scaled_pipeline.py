"""scaled_pipeline, from raw tables."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import StandardScaler

import bayeskit as bk
from tests import datasets


def pipeline(group_col="district", **options):
    options = {"inference": "approx", "random_state": 0, **options}
    return bk.scaled_pipeline(bk.HierarchicalLogisticRegression(group_col, **options))


@pytest.fixture(scope="module")
def survey():
    table = datasets.r_table("mlmRev", "Contraception").iloc[::2]
    X = table[["age", "livch", "urban", "district"]].copy()
    X.iloc[::40, 0] = np.nan
    return X, table["use"]


@pytest.fixture(scope="module")
def fitted(survey):
    return pipeline().fit(*survey)


def test_equals_the_bare_estimator_on_a_table_prepared_by_hand(survey, fitted):
    X, y = survey
    by_hand = pd.get_dummies(X.fillna({"age": X["age"].mean()})).drop(columns="urban_N")
    bare = clone(fitted["model"]).fit(by_hand, y)
    assert_allclose(fitted.predict_proba(X), bare.predict_proba(by_hand), atol=1e-4)
    table, expected = bk.summary(fitted), bk.summary(bare)
    contrasts = [f"livch_{n} vs 3+" for n in range(3)]
    shared = ["age", "urban_Y", "sd(district)"]
    assert list(table.index) == ["intercept", "age", *contrasts, *shared[1:]]
    assert_allclose(table["mean"][shared], expected["mean"][shared], rtol=1e-3)
    assert list(fitted["model"].levels_["district"]) == sorted(set(X["district"]))


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: pl.DataFrame(X.to_dict("list"), nan_to_null=True),
        lambda X: X.convert_dtypes(),
        lambda X: X.astype(object),
        lambda X: X.astype({"livch": "category", "district": "category"}),
        lambda X: X.set_axis([0] * len(X)),
    ],
)
def test_containers_and_dtypes_agree(survey, fitted, convert):
    X, y = survey
    expected = fitted.predict_proba(X)
    assert_allclose(fitted.predict_proba(convert(X)), expected)
    assert_allclose(pipeline().fit(convert(X), y).predict_proba(X), expected)


def test_arrays_take_positions(survey, fitted):
    X, y = survey
    model = pipeline(-1, predictors=[0, 1, 2]).fit(X.to_numpy(), y)
    assert_allclose(model.predict_proba(X.to_numpy()), fitted.predict_proba(X))
    assert "sd(x3)" in bk.summary(model).index


def test_columns_are_matched_by_name(survey, fitted):
    X = survey[0]
    shuffled = X.iloc[:, ::-1].assign(note="unused")
    assert_array_equal(fitted.predict_proba(shuffled), fitted.predict_proba(X))
    with pytest.raises(ValueError, match=r"lacks the columns \['urban'\]"):
        fitted.predict(X.drop(columns="urban"))


def test_row_order_does_not_change_a_seeded_fit(survey):
    X, y = survey
    first = pipeline(inference="nuts").fit(X, y)
    second = pipeline(inference="nuts").fit(X[::-1], y[::-1])
    assert_array_equal(first[-1].posterior_["coef"], second[-1].posterior_["coef"])


def test_weights_are_frequencies(survey):
    X, y = survey
    weight = np.where(X["age"] > 0, 3, 1) * (X["livch"] != "2")
    weighted = pipeline().fit(X, y, model__sample_weight=weight)
    rows = np.repeat(np.arange(len(X)), weight)
    repeated = pipeline().fit(X.iloc[rows], y.iloc[rows])
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-6)
    assert list(bk.summary(weighted).index) == list(bk.summary(repeated).index)


def test_new_and_missing_values_take_no_side(survey, fitted):
    new = pd.DataFrame(
        {"age": None, "livch": ["many", None], "urban": ["?", None], "district": 999}
    )
    prepared = fitted[:-1].transform(new)
    assert_allclose(prepared, [[0, 0, 0, 0, 0, 0.5, 999]] * 2, atol=1e-12)
    assert list(prepared) == list(fitted[:-1].get_feature_names_out())
    assert 0.2 < fitted.predict_proba(new)[0, 1] < 0.6


def test_missing_in_fit_is_a_category(survey):
    X, y = survey
    model = pipeline().fit(X.assign(urban=X["urban"].where(y == "N")), y)
    assert bk.contrast(model, "urban", None, "N")["lower"] > 3


def test_parameters_name_raw_columns(survey):
    options = {
        "predictors": ["livch", "urban"],
        "varying_slopes": {"district": ["livch"]},
        "prior_scale": {"livch": 0.5},
    }
    model = pipeline(["district", ("district", "urban")], **options).fit(*survey)
    assert options.items() <= model["model"].get_params().items()
    scales = bk.priors(model)["scale"]
    assert_allclose(scales.filter(regex="^livch|^urban"), [0.5] * 4 + [2.5])
    assert "age" not in scales
    assert list(scales.filter(like="sd(").index) == [
        "sd(district)",
        *(f"sd(livch_{n}|district)" for n in range(3)),
        "sd(district:urban)",
    ]


def test_a_number_can_be_both_predictor_and_group(survey):
    X, y = survey
    model = pipeline(predictors=["district"]).fit(X, y)
    bare = clone(model["model"]).fit(X, y)
    pd.testing.assert_frame_equal(bk.summary(model), bk.summary(bare), rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "candidate"),
    [
        ("group_col", ["district", "livch"]),
        ("group_col", 3),
        ("varying_slopes", [1]),
        ("varying_slopes", {"district": ["urban"]}),
        ("predictors", ["livch"]),
        ("prior_scale", {0: 1.0}),
    ],
)
def test_an_inner_search_over_encoded_columns_is_refused(survey, name, candidate):
    search = GridSearchCV(pipeline()[-1], {name: [candidate]})
    with pytest.raises(ValueError, match=f"search outside.*model__{name}"):
        bk.scaled_pipeline(search).fit(*survey)


def test_an_inner_search_over_unchanged_columns_equals_a_plain_fit(survey):
    choice = {
        "varying_slopes": ["age"],
        "prior_scale": {"age": 0.1},
        "group_col": "district",
        "class_weight": {"N": 1, "Y": 2},
    }
    grid = {name: [value] for name, value in choice.items()}
    inner = bk.scaled_pipeline(GridSearchCV(pipeline()[-1], grid, cv=2)).fit(*survey)
    plain = pipeline(**choice).fit(*survey)
    assert_allclose(inner.predict_proba(survey[0]), plain.predict_proba(survey[0]))


@pytest.mark.filterwarnings("ignore:.*The approximation may be off")  # four levels
def test_search_over_group_col(survey):
    X, y = survey
    grid = {"model__group_col": ["district", "livch", [], [("district", "urban")]]}
    folds = StratifiedKFold(2, shuffle=True, random_state=0)
    model = pipeline(predictors=["age", "urban"])
    search = GridSearchCV(
        model, grid, cv=folds, scoring="neg_log_loss", error_score="raise"
    ).fit(X, y)
    assert len(set(search.cv_results_["mean_test_score"])) == 4
    alone = clone(model).set_params(**search.best_params_).fit(X, y)
    pd.testing.assert_frame_equal(bk.summary(search), bk.summary(alone))


def test_other_and_wrapped_estimators(survey):
    X, y = survey
    plain = bk.scaled_pipeline(LogisticRegression()).fit(X, y)
    assert roc_auc_score(y, plain.decision_function(X)) > 0.6
    inner = bk.HierarchicalLinearRegression("district", inference="approx")
    wrapped = TransformedTargetRegressor(inner, transformer=StandardScaler())
    model = bk.scaled_pipeline(wrapped).fit(X, y == "Y")
    assert 0 < bk.summary(model).loc["sd(district)", "mean"] < 0.2


def test_awkward_columns(survey):
    X, y = survey
    X = X.assign(empty=np.nan, same="one", tenth=0.1, urban_Y=X["age"] > 0)
    model = pipeline().fit(X, y)
    assert np.isfinite(bk.summary(model)["mean"]).all()
    changed = X.assign(empty=5.0, same="other", tenth=9.0)
    assert_allclose(model.predict_proba(changed), model.predict_proba(X))


def test_a_failed_fit_changes_nothing(survey, fitted):
    X, y = survey
    model = pickle.loads(pickle.dumps(fitted))
    with pytest.raises(ValueError, match="class"):
        model.fit(X[:50], y[:50].replace("Y", "N"))
    assert model["model"].get_params() == fitted["model"].get_params()
    assert_array_equal(model.predict_proba(X), fitted.predict_proba(X))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.assign(age=np.inf), "'age' contains infinity"),
        (lambda X: X.assign(day=pd.Timestamp("2020")), "'day' holds datetime"),
        (lambda X: X.assign(age=X["age"].astype(object).fillna("?")), "'age'.*'\\?'"),
        (lambda X: X.assign(age=X["age"].map(str).replace("nan", "?")), "'age'.*'\\?'"),
        (lambda X: X.drop(columns="district"), "'district', which is not in X"),
        (lambda X: sparse.eye_array(len(X)), "takes a dense table"),
    ],
)
def test_bad_tables_at_fit(survey, change, message):
    with pytest.raises(ValueError, match=message):
        pipeline().fit(change(survey[0]), survey[1])


def test_changed_types_at_predict(survey, fitted):
    with pytest.raises(ValueError, match=r"'age' holds text.*fit saw numbers"):
        fitted.predict(survey[0].assign(age="old"))
    with pytest.raises(ValueError, match=r"'livch' holds numbers.*fit saw text"):
        fitted.predict(survey[0].assign(livch=1))


def test_an_id_column_is_not_expanded():
    X = pd.DataFrame({"id": [f"row {i}" for i in range(20_000)]})
    with pytest.raises(ValueError, match=r"'id' has 20,000 categories.*group_col"):
        pipeline([]).fit(X, np.arange(len(X)) % 2)


def test_titanic_as_pandas_reads_it():
    table = pd.read_csv(datasets.shared_file("titanic.csv"))
    X, y = table.drop(columns="Survived"), table["Survived"]
    model = pipeline("Embarked", inference="nuts").fit(X[:700], y[:700])
    test = X[700:].replace({"Embarked": {"Q": "new port"}})
    assert not set(test["Cabin"]) <= set(X["Cabin"][:700])
    assert roc_auc_score(y[700:], model.decision_function(test)) > 0.85
    levels = bk.group_effects(model, "Embarked")["level"]
    assert list(levels.fillna("missing")) == ["C", "Q", "S", "missing"]
