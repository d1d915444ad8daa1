"""group_effects and contrast."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

import bayeskit as bk

BIG = 2**62  # BIG and BIG + 1 are one float

# These terms have too few levels for the approximation, but only its tables are tested.
pytestmark = pytest.mark.filterwarnings("ignore:.*The approximation may be off")


@pytest.fixture(scope="module")
def pupils():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "hours": rng.normal(10, 2, 400),
            "shift": rng.choice([3, 7], 400),
            "school": rng.choice(np.array(["a", "b", "c", None]), 400),
            "room": BIG + rng.integers(2, size=400),
        }
    )
    score = X["hours"] / 2 + (X["school"] == "a") + rng.logistic(size=400)
    return X, score


@pytest.fixture(scope="module", params=["nuts", "approx"])
def model(request, pupils):
    X, score = pupils
    return bk.HierarchicalLogisticRegression(
        ["school", ("school", "room")],
        varying_slopes={"school": ["hours"]},
        inference=request.param,
        random_state=0,
    ).fit(X, score > 5)


def draws_of(model, name):
    return np.concatenate(model.posterior_[name])


def test_rows_describe_the_named_draws(model, pupils):
    table = bk.group_effects(model, "school", prob=0.5)
    assert list(table["effect"]) == ["intercept", "hours"] * 4
    sizes = pupils[0].groupby("school", dropna=False).size()
    for effect, name in [("intercept", "school"), ("hours", "hours|school")]:
        rows, draws = (
            table[table["effect"] == effect],
            draws_of(model, f"effect({name})"),
        )
        assert list(rows["level"][:3]) == ["a", "b", "c"]
        assert_allclose(rows["size"], sizes)
        expected = [draws.mean(0), draws.std(0), *np.quantile(draws, [0.25, 0.75], 0)]
        # An approximate fit's table is exact, and its draws have Monte Carlo error.
        error = rows[["mean", "sd", "lower", "upper"]].to_numpy().T - expected
        assert_allclose(error / draws.std(0), 0, atol=0.1)


def test_all_terms_keep_their_labels(model):
    table = bk.group_effects(model)
    assert table["term"].value_counts().to_dict() == {"school": 8, "school:room": 8}
    assert ("a", BIG + 1) in list(table["level"])
    nested = bk.group_effects(model, ("school", "room"))
    assert_allclose(nested["mean"], table["mean"][8:])


@pytest.mark.parametrize(
    ("term", "a", "b", "effect", "name", "positions"),
    [
        ("school", "a", "c", "intercept", "school", (0, 2)),
        ("school", None, "b", "intercept", "school", (3, 1)),
        ("school", "a", "b", "hours", "hours|school", (0, 1)),
        ("school:room", ("b", BIG + 1), ("a", BIG), "intercept", "school:room", (3, 0)),
        (
            "school:room",
            (None, BIG + 1),
            ("a", BIG),
            "intercept",
            "school:room",
            (7, 0),
        ),
    ],
)
def test_contrast_of_levels(model, term, a, b, effect, name, positions):
    draws = draws_of(model, f"effect({name})")[:, positions] @ [1, -1]
    median, lower, upper = np.quantile(draws, [0.5, 0.025, 0.975])
    expected = {
        "mean": draws.mean(),
        "sd": draws.std(ddof=1),
        "lower": lower,
        "upper": upper,
        "prob_positive": np.mean(draws > 0),
        "odds_ratio": np.exp(median),
        "odds_ratio_lower": np.exp(lower),
        "odds_ratio_upper": np.exp(upper),
    }
    result = bk.contrast(model, term, a, b, effect=effect)
    assert result.to_dict() == pytest.approx(expected)


def test_contrast_of_a_two_valued_predictor(model):
    slope = draws_of(model, "coef")[:, 1].mean()
    assert bk.contrast(model, "shift", 3, 7)["mean"] == pytest.approx(-4 * slope)


@pytest.mark.parametrize("missing", [np.nan, -1])
def test_numbered_levels_get_their_labels_back(pupils, missing):
    X, score = pupils[0].fillna(np.nan), pupils[1]
    columns = make_column_transformer(
        (OrdinalEncoder(encoded_missing_value=missing), ["school", "shift"]),
        (StandardScaler(), ["hours"]),
    )
    options = {"inference": "approx", "random_state": 0}
    numbered = bk.HierarchicalLinearRegression([1, (0, 1)], **options)
    pipeline = make_pipeline(columns, numbered).fit(X, score)
    bare = bk.HierarchicalLinearRegression(
        ["shift", ("school", "shift")], predictors=["hours"], **options
    ).fit(X, score)
    got, expected = (
        table.set_index(table["term"] + table["level"].map(str)).sort_index()
        for table in map(bk.group_effects, (pipeline, bare))
    )
    assert list(got.index) == list(expected.index)
    assert_allclose(got[["size", "mean"]], expected[["size", "mean"]], atol=1e-3)
    for pair in [("shift", 3, 7), ("school:shift", ("a", 7), (None, 3))]:
        difference = bk.contrast(pipeline, *pair) - bk.contrast(bare, *pair)
        assert abs(difference["mean"]) < 0.1 * bk.contrast(bare, *pair)["sd"]


def test_intervals_after_class_weights_say_that_they_are_not_calibrated(pupils):
    X, y = pupils[0][["hours", "school"]], pupils[1] > 5
    model = bk.HierarchicalLogisticRegression("school", inference="approx")
    readers = [
        bk.summary,
        bk.group_effects,
        lambda m: bk.contrast(m, "school", "a", "b"),
    ]
    for read in readers:
        model.set_params(class_weight=None).fit(X, y, sample_weight=1 + y)
        with warnings.catch_warnings(action="error"):
            read(model)
        model.set_params(class_weight="balanced").fit(X, y)
        with pytest.warns(UserWarning, match="not calibrated") as caught:
            read(model)
        assert caught[0].filename == __file__


def test_three_classes(pupils):
    X, score = pupils
    grade = pd.qcut(score, 3, ["low", "mid", "top"]).astype(str)
    model = bk.HierarchicalLogisticRegression(
        "school", predictors=["hours"], random_state=0
    ).fit(X, grade)
    means = draws_of(model, "effect(school)").mean(axis=0)
    table = bk.group_effects(model)
    assert list(table["class"]) == ["low", "mid", "top"] * 4
    assert_allclose(table["mean"], means.ravel())
    result = bk.contrast(model, "school", "a", "b")
    assert list(result.index) == ["low", "mid", "top"]
    assert_allclose(result["mean"], means[0] - means[1])


def test_bad_requests(model, pupils):
    for arguments, message in [
        (("school", "a", "z"), "'z' is not a level of 'school'"),
        (("school:room", "a", "b"), "'a' is not a level"),
        (("shift", 3, 5), "5 is not a category of 'shift'"),
        (("school", 1, "a"), "1 is not a level of 'school'"),
        (("school", ["a", "b"], "c"), "is not a level of 'school'"),
        (("shift", [3, 7], 3), "is not a category of 'shift'"),
        (("hours", 0, 1), "'hours' has no levels"),
    ]:
        with pytest.raises(ValueError, match=message):
            bk.contrast(model, *arguments)
    with pytest.raises(ValueError, match="Unknown effect"):
        bk.contrast(model, "school", "a", "b", effect="shift")
    with pytest.raises(ValueError, match="Unknown term 'town'"):
        bk.group_effects(model, "town")
    flat = bk.BayesianLinearRegression(inference="approx")
    with pytest.raises(ValueError, match="has no groups"):
        bk.group_effects(flat.fit(pupils[0][["hours"]], pupils[1]))
