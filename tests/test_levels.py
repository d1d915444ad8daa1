"""Levels match by value, whatever holds them."""

import pickle
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bayeskit as bk
from tests.designs import assert_identical, design, rows

LONG = 2**60


def frame(values):
    if isinstance(values, pl.Series):
        return pl.DataFrame({"g": values})
    return pd.DataFrame({"g": values})


def objects(*values):
    return pd.Series(values, dtype=object)


def fit(values):
    model = bk.HierarchicalLinearRegression("g")
    return design(model, frame(values), np.arange(len(values)))


@pytest.mark.parametrize(
    ("trained", "new", "expected"),
    [
        (["b", "a"], ["a", "c", "b", "c", "d"], [0, -1, 1, -1, -2]),
        (
            pd.Categorical(["b", "a"], ["b", "a", "z"]),
            pd.Categorical([*"abz"]),
            [0, 1, -1],
        ),
        (pl.Series(["b", "a"], dtype=pl.Enum([*"bza"])), ["a", "b"], [0, 1]),
        (["a", "b"], pl.Series(["b", None], dtype=pl.Categorical), [1, -1]),
        (objects(np.str_("a"), "b"), pd.array(["b", "a"], dtype="string"), [1, 0]),
        ([1, 2], [2.0, 1.0], [1, 0]),
        (np.int8([1, 2]), objects(2.0, np.uint64(1), Decimal(2)), [1, 0, 1]),
        (objects(1, 1.0, np.int8(1), True, 2), [1, 2], [0, 1]),
        (np.float16([1, 2]), np.uint8([2, 3]), [1, -1]),
        ([0.0, -0.0, 1.0], [0, 1], [0, 1]),
        ([False, True], [1.0, 0.0, 2.0], [1, 0, -1]),
        ([0, 1], [True, False], [1, 0]),
        (pd.array([True, None, False]), objects(1, None), [1, 2]),
        ([LONG, LONG + 1], [LONG + 1, LONG + 2], [1, -1]),
        (pd.array([LONG, LONG + 1, None]), objects(LONG + 1, None), [1, 2]),
        (pl.Series([LONG, LONG + 1, None]), np.uint64([LONG + 1]), [1]),
        (np.uint64([2**64 - 1, 2**64 - 2, 1]), [1, -1], [0, -1]),
        (pl.Series([2**100, 2**100 + 1], dtype=pl.Int128), objects(2**100 + 1), [1]),
        ([-1, 2**63 - 1], np.uint64([2**64 - 1, 2**63 - 1]), [-1, 1]),
        (objects("a", None, np.nan, pd.NA), objects(pd.NA, "a", None), [1, 0, 1]),
        (["a", "b"], objects(None, np.nan, pd.NA, "c"), [-2, -2, -2, -1]),
        (["a", None], [np.nan, np.nan], [1, 1]),
        ([np.nan, np.nan], ["a", None], [-1, 0]),
        (["nan", "None", None], [None, "nan"], [2, 1]),
        (pd.Categorical([0.5, 1.0]), [1.0, 0.5, 0.7], [1, 0, -1]),
        (pd.Categorical([0.5, 1.0]), [1, 2], [1, -1]),
        (pd.cut([1, 7], [0, 5, 9]), pd.cut([8, 2], [0, 5, 9]), [1, 0]),
        (pd.to_datetime(["2020-01-02", "2020-01-01"]), [date(2020, 1, 2)], [1]),
        ([date(2020, 1, 1), None], pl.Series([None, date(2020, 1, 1)]), [1, 0]),
        (
            pd.date_range("2020", periods=2, tz="UTC"),
            pd.date_range("2020", periods=2, tz="UTC").tz_convert("Asia/Dhaka"),
            [0, 1],
        ),
    ],
)
def test_levels_match_by_value(trained, new, expected):
    fitted = fit(trained)
    assert rows(fitted, frame(new)).levels[0].tolist() == expected
    assert_identical(pickle.loads(pickle.dumps(fitted.encoding)), fitted.encoding)


def test_labels_are_sorted_with_missing_last():
    term = fit(pd.array([10, None, LONG + 1, 9, 10])).encoding.terms[0]
    assert term.levels[:3].tolist() == [9, 10, LONG + 1]
    assert pd.isna(term.levels[3])
    assert term.sizes.tolist() == [1, 2, 1, 1]


def test_combinations_agree_with_a_dictionary():
    rng = np.random.default_rng(0)

    def sample(n_rows, letters):
        choices = {"a": letters, "b": [1, LONG, LONG + 1, None], "c": [True, False]}
        columns = {k: rng.choice(objects(*v), n_rows) for k, v in choices.items()}
        return pd.DataFrame(columns, dtype=object)

    X, new = sample(25, ["p", "q", None]), sample(300, ["p", "q", "r", "s", None])
    model = bk.HierarchicalLinearRegression([("a", "b", "c")])
    fitted = design(model, X, np.arange(25))
    labels = fitted.encoding.terms[0].levels
    known = {
        tuple(None if pd.isna(part) else part for part in label): position
        for position, label in enumerate(labels)
    }
    assert set(known) == set(map(tuple, X.to_numpy()))

    found = set(
        zip(map(tuple, new.to_numpy()), rows(fitted, new).levels[0], strict=True)
    )
    assert len(found) == len(dict(found)) == len({level for _, level in found})
    for label, level in found:
        assert level == known[label] if label in known else level < 0


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        ([1, 2], ["1", "2"], "'g' holds text.*fit saw numbers"),
        (["1", "2"], [1, 2], "'g' holds numbers.*fit saw text"),
        (pd.Categorical(["1", None]), pd.Categorical([1]), "fit saw text"),
        ([1, 2], [0.3, 1.0], "fractional.*scaled_pipeline"),
    ],
)
def test_levels_of_another_kind_are_refused(trained, new, message):
    fitted = fit(trained)
    with pytest.raises(ValueError, match=message):
        rows(fitted, frame(new))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([-1.22, 1.22], "'g' holds fractional.*pipeline step.*scaled_pipeline"),
        (objects(1, 1.5), "fractional"),
        ([1, np.inf], "fractional"),
        (objects(1, "1"), "'g' mixes text"),
        ([float(LONG), 1], "too long for float64"),
        (np.float32([2**24 + 1, 1]), "too long for float32"),
        (objects([1], [2]), "cannot be levels"),
    ],
)
def test_doubtful_levels_are_refused(values, message):
    with pytest.raises(ValueError, match=message):
        fit(values)
