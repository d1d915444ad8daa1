"""Average marginal effects against differences of predictions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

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

pytestmark = pytest.mark.filterwarnings(IGNORE_CONVERGENCE)

FIGURES = ["mean", "sd", "lower", "upper"]
STEP = 1e-4


def figures(draws):
    """Describe the average over rows of (draw, row[, output]) draws."""
    average = draws.mean(axis=1).reshape(len(draws), -1)
    bounds = np.quantile(average, [0.025, 0.975], axis=0)
    return np.column_stack([average.mean(axis=0), average.std(axis=0, ddof=1), *bounds])


def slope(predict, X, column):
    above, below = (predict(X.assign(**{column: X[column] + s})) for s in (STEP, -STEP))
    return figures((above - below) / (2 * STEP))


def switch(predict, X, column, start, end):
    return figures(
        predict(X.assign(**{column: end})) - predict(X.assign(**{column: start}))
    )


def assert_matches(effects, expected):
    assert_allclose(effects[FIGURES], np.vstack(expected), rtol=1e-4, atol=1e-6)


@every_engine
@every_target
@pytest.mark.parametrize("grouped", [True, False])
def test_effects_are_average_differences_of_predictions(target, inference, grouped):
    model, X, _ = fitted(target, inference, grouped)
    X = X.iloc[[0] * 30 + list(range(70))]

    def predict(rows):
        return mean_by_hand(model, rows)

    effects = bk.marginal_effects(model, X)
    expected = [slope(predict, X, "dose"), slope(predict, X, "age")]
    assert_matches(effects, [*expected, switch(predict, X, "urban", 0.0, 1.0)])
    ends = ["[low]", "[mid]", "[top]"] if target == "three" else [""]
    assert list(effects.index) == [name + end for name in PREDICTORS for end in ends]
    assert list(effects["change"][:: len(ends)]) == ["per unit", "per unit", "0 to 1"]


@every_target
@pytest.mark.parametrize("terms", [None, []])
def test_a_raw_table_gets_raw_units_and_switches_of_categories(target, terms):
    X, y = table(target)
    X["ward"] = np.resize(["east", "west", "west", "north"], len(X))
    X["urban"] = 3 + 4 * X["urban"]
    X["sex"] = np.resize(["f", "m", "m"], len(X))
    inner = estimator(target, "approx", varying_slopes=["dose"])
    model = bk.scaled_pipeline(inner).fit(X, y)
    X = X[:50].assign(clinic=["a", "new", "b", "newer", "c"] * 10)

    def predict(rows):
        return bk.predict_draws(model, rows, terms=terms, n_draws=200)

    effects = bk.marginal_effects(model, X, terms=terms, n_draws=200)
    switches = [("urban", 3, 7), ("ward", "west", "east"), ("ward", "west", "north")]
    switches.append(("sex", "f", "m"))
    expected = [slope(predict, X, "dose"), slope(predict, X, "age")]
    assert_matches(effects, expected + [switch(predict, X, *s) for s in switches])
    assert list(effects["change"].unique()[1:]) == [
        f"{a} to {b}" for _, a, b in switches
    ]
    assert set(effects.index) < set(bk.summary(model).index)


def test_scaled_indicators_with_a_dropped_category_and_a_scaled_target():
    X, y = table("number")
    columns = make_column_transformer(
        (OneHotEncoder(drop="first"), ["batch"]),
        (MinMaxScaler((-1, 5)), ["dose", "urban"]),
        sparse_threshold=0,
    )
    inner = estimator("number", "approx", grouped=False)
    steps = make_pipeline(columns, StandardScaler(), inner)
    model = TransformedTargetRegressor(steps, transformer=StandardScaler()).fit(X, y)
    effects = bk.marginal_effects(model, X)
    assert_allclose(effects[FIGURES], bk.summary(model).loc[effects.index, FIGURES])
    assert list(effects["change"]) == [
        *(f"0 to {k}" for k in range(1, 6)),
        "per unit",
        "0 to 1",
    ]


def test_a_logged_target_has_effects_in_its_raw_unit():
    inner, X, y = fitted("number", "approx")
    model = TransformedTargetRegressor(inner, func=np.log, inverse_func=np.exp).fit(
        X, y
    )

    def predict(rows):
        return bk.predict_draws(model, rows)

    expected = [slope(predict, X, "dose"), slope(predict, X, "age")]
    expected.append(switch(predict, X, "urban", 0.0, 1.0))
    assert_matches(bk.marginal_effects(model, X), expected)


@pytest.mark.parametrize("target", ["two", "three"])
def test_rows_with_extreme_logits_or_unusual_values_stay_exact(target):
    model, X, _ = fitted(target, "approx", grouped=False)
    X = X[:6].assign(dose=[5, 300, -1e4, 1e45, 4, 6], urban=[0.5, 1, 0, 1, 90, -2])

    def predict(rows):
        return mean_by_hand(model, rows)

    for rows in (X, X.iloc[[0, 5]]):
        expected = [slope(predict, rows, "dose"), slope(predict, rows, "age")]
        expected.append(switch(predict, rows, "urban", 0.0, 1.0))
        assert_matches(bk.marginal_effects(model, rows), expected)


def test_sparse_rows_and_row_order_change_nothing():
    X, y = table()
    dense = X[PREDICTORS].to_numpy()
    model = estimator("two", "approx", grouped=False).fit(dense, y)
    expected = bk.marginal_effects(model, dense)
    for same in (csr_array(dense), dense[::-1], np.tile(dense, (2, 1))):
        pd.testing.assert_frame_equal(bk.marginal_effects(model, same), expected)


@every_target
def test_a_model_without_predictors_has_an_empty_table(target):
    X, y = table(target)
    X = X[["clinic", "batch"]]
    model = estimator(target, "approx", varying_slopes=None).fit(X, y)
    effects = bk.marginal_effects(model, X)
    assert effects.empty
    assert list(effects.columns) == ["change", *FIGURES]
