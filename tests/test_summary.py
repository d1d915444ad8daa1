"""summary and priors, on estimators and through pipelines."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union

import bayeskit as bk
from tests import datasets

FIGURES = ["mean", "sd", "lower", "upper"]
MONTE_CARLO = 0.2  # posterior sds; over five standard errors at an ESS of 1,500
SCALERS = [pre.StandardScaler, pre.MinMaxScaler, pre.RobustScaler, pre.MaxAbsScaler]


def linear(**options):
    """With priors so wide that the posterior mean is the least-squares fit."""
    wide = {"prior_scale": 1e3, "intercept_prior_scale": 1e3}
    return bk.BayesianLinearRegression(
        **{"inference": "approx", "random_state": 0, **wide, **options}
    )


@pytest.fixture(scope="module")
def houses():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "area": rng.normal(120, 30, 300),
            "year": rng.uniform(1950, 2020, 300),
            "town": rng.choice(["Ayr", "Bath", "Cork"], 300, p=[0.2, 0.5, 0.3]),
        }
    )
    town = X["town"].map({"Ayr": 0, "Bath": 40, "Cork": -25})
    return X, 2 * X["area"] + X["year"] - 1500 + town + rng.normal(0, 10, 300)


def assert_least_squares(table, X, y):
    fit = LinearRegression().fit(X, y)
    assert list(table.index) == ["intercept", *X, "sigma"]
    rows = table.iloc[:-1]
    error = (rows["mean"] - [fit.intercept_, *fit.coef_]) / rows["sd"]
    assert_allclose(error, 0, atol=0.1)
    design = np.column_stack([np.ones(len(X)), X]).astype(float)
    noise = np.sqrt(np.sum((y - fit.predict(X)) ** 2) / (len(X) - design.shape[1]))
    errors = noise * np.sqrt(np.diag(np.linalg.inv(design.T @ design)))
    assert_allclose(table["sd"].iloc[:-1], errors, rtol=0.08)
    assert table.loc["sigma", "mean"] == pytest.approx(noise, rel=0.03)


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
@pytest.mark.parametrize(
    "steps",
    [
        *([scaler()] for scaler in SCALERS),
        [pre.StandardScaler(with_mean=False)],
        [
            pre.RobustScaler(with_scaling=False),
            "passthrough",
            pre.MinMaxScaler((-3, 9)),
        ],
        [SimpleImputer(), make_pipeline(pre.MaxAbsScaler(), pre.StandardScaler())],
        [pre.StandardScaler(), KNNImputer(), VarianceThreshold()],
    ],
)
def test_scalers_are_undone(houses, steps, output):
    X, y = houses[0][["area", "year"]], houses[1]
    model = make_pipeline(*steps, linear())
    for step in steps:
        if step != "passthrough":
            step.set_output(transform=output)
    assert_least_squares(bk.summary(model.fit(X, y)), X, y)


@pytest.mark.parametrize(
    "area", [["area"], [0], slice(0, 1), slice("area", "area"), [True, False, False]]
)
def test_column_transformer_with_a_weight_and_a_remainder(houses, area):
    X, y = houses
    columns = ColumnTransformer(
        [
            ("town", pre.OneHotEncoder(drop="first"), ["town"]),
            ("area", pre.RobustScaler(), area),
            ("nothing", pre.StandardScaler(), []),
        ],
        remainder="passthrough",
        transformer_weights={"area": -4},
    )
    table = bk.summary(make_pipeline(columns, linear()).fit(X, y))
    dummies = pd.get_dummies(X, drop_first=True)
    assert_least_squares(table, dummies[["town_Bath", "town_Cork", "area", "year"]], y)


@pytest.mark.parametrize("after", ["passthrough", pre.StandardScaler()])
def test_full_block_is_read_against_its_commonest_category(houses, after):
    X, y = houses
    columns = ColumnTransformer(
        [("numbers", "passthrough", [0, 1]), ("town", pre.OneHotEncoder(), [2])]
    )
    model = make_pipeline(columns, after, linear()).fit(X, y)
    dummies = pd.get_dummies(X).drop(columns="town_Bath")
    dummies.columns = ["area", "year", "town_Ayr vs Bath", "town_Cork vs Bath"]
    table = bk.summary(model)
    assert_least_squares(table, dummies, y)
    difference = bk.contrast(model, "town", "Cork", "Bath")
    assert_allclose(difference[FIGURES], table.loc["town_Cork vs Bath", FIGURES])


def test_infrequent_categories(houses):
    X, y = houses[0][["town"]], houses[1]
    encoder = pre.OneHotEncoder(max_categories=2, drop=["Bath"])
    table = bk.summary(make_pipeline(encoder, linear()).fit(X, y))
    assert_least_squares(table, (X != "Bath").set_axis(["town_infrequent"], axis=1), y)


def test_imputer_that_drops_and_flags_columns(houses):
    X, y = houses[0][["area", "year"]].copy(), houses[1]
    X.loc[:20, "year"] = np.nan
    imputer = SimpleImputer(add_indicator=True)
    model = make_pipeline(pre.StandardScaler(), imputer, linear()).fit(X, y)
    filled = X.fillna(X.mean()).assign(missingindicator_year=X["year"].isna())
    assert_least_squares(bk.summary(model), filled, y)


@pytest.mark.parametrize("outside", [True, False])
def test_scaled_target_inside_a_search(houses, outside):
    X, y = houses[0][["area", "year"]], houses[1]

    def scale_y(model):
        return TransformedTargetRegressor(model, transformer=pre.MinMaxScaler())

    if outside:
        model = scale_y(make_pipeline(pre.StandardScaler(), linear()))
    else:
        model = make_pipeline(pre.StandardScaler(), scale_y(linear()))
    search = GridSearchCV(model, {}, cv=2).fit(X, y)
    assert_least_squares(bk.summary(FrozenEstimator(search)), X, y)


@pytest.mark.parametrize(
    ("steps", "names"),
    [
        ([pre.StandardScaler(), PCA(), pre.MinMaxScaler()], ["pca0", "pca1"]),
        ([pre.FunctionTransformer(np.log)], ["log(area)", "log(year)"]),
        (
            [pre.StandardScaler(), pre.PowerTransformer()],
            ["PowerTransformer(area)", "PowerTransformer(year)"],
        ),
        (
            [pre.PolynomialFeatures(interaction_only=True, include_bias=False)],
            ["area", "year", "area year"],
        ),
    ],
)
def test_steps_that_cannot_be_undone_name_their_outputs(houses, steps, names):
    X, y = houses[0][["area", "year"]], houses[1]
    model = make_pipeline(*steps, linear()).fit(X, y)
    last = -2 if isinstance(steps[-1], pre.MinMaxScaler) else -1
    made = pd.DataFrame(np.asarray(model[:last].transform(X)), columns=names)
    assert_least_squares(bk.summary(model), made, y)


def test_feature_union(houses):
    X, y = houses[0][["area"]], houses[1]
    union = make_union(pre.StandardScaler(), pre.FunctionTransformer(np.log))
    table = bk.summary(make_pipeline(union, linear()).fit(X, y))
    assert_least_squares(table, X.assign(**{"log(area)": np.log(X["area"])}), y)


def test_sparse_input(houses):
    X, y = houses[0][["area", "year"]].set_axis(["x0", "x1"], axis=1), houses[1]
    model = make_pipeline(pre.MaxAbsScaler(), linear()).fit(sparse.csr_array(X), y)
    assert_least_squares(bk.summary(model), X, y)


@pytest.fixture(scope="module")
def sleep_fit():
    model = bk.HierarchicalLinearRegression(
        "Subject", varying_slopes=["Days"], random_state=0
    )
    return model.fit(*datasets.sleepstudy())


@pytest.mark.parametrize("scaler", SCALERS)
def test_varying_slopes_match_the_bare_estimator(sleep_fit, scaler):
    columns = ColumnTransformer([("days", scaler(), ["Days"])], remainder="passthrough")
    model = bk.HierarchicalLinearRegression(1, varying_slopes=[0], random_state=1)
    scaled = TransformedTargetRegressor(model, transformer=scaler())
    pipeline = make_pipeline(columns, scaled).fit(*datasets.sleepstudy())
    for read in (bk.summary, bk.group_effects):
        got, expected = read(pipeline), read(sleep_fit)
        pd.testing.assert_index_equal(got.index, expected.index)
        error = (got[["mean", "sd"]] - expected[["mean", "sd"]]).div(got["sd"], axis=0)
        assert_allclose(error, 0, atol=MONTE_CARLO)
    pd.testing.assert_frame_equal(bk.priors(pipeline), bk.priors(sleep_fit))


@pytest.mark.filterwarnings("ignore:.*The approximation may be off")  # on both sides
@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifier_with_varying_slopes_behind_every_scaler(n_classes, output):
    X, y = datasets.contraception()
    X, y = X.assign(age=X["age"] + 30), y * (1 + (n_classes - 2) * (X.index % 2))
    chain = make_pipeline(SimpleImputer(), *(scaler() for scaler in SCALERS))
    columns = ColumnTransformer(
        [
            ("chain", chain, ["age", "age2"]),
            ("robust", pre.RobustScaler(), ["children"]),
            ("range", pre.MinMaxScaler((-3, 9)), ["urban"]),
        ],
        remainder="passthrough",
    ).set_output(transform=output)
    bare = bk.HierarchicalLogisticRegression(
        4, varying_slopes=[3], inference="approx", random_state=0
    )
    pipeline = make_pipeline(columns, clone(bare)).fit(X, y)
    got, expected = bk.summary(pipeline), bk.summary(bare.fit(X, y))
    pd.testing.assert_index_equal(got.index, expected.index)
    error = (got[FIGURES] - expected[FIGURES]).div(got["sd"], axis=0)
    assert_allclose(error, 0, atol=MONTE_CARLO)


def test_rows_describe_the_named_draws(sleep_fit):
    table = bk.summary(sleep_fit, prob=0.8)
    spreads = ["sd(Subject)", "sd(Days|Subject)", "cor(intercept,Days|Subject)"]
    assert list(table.index) == ["intercept", "Days", *spreads, "sigma"]
    assert list(table) == [*FIGURES, "ess_bulk", "ess_tail", "r_hat"]
    for name, row in table.iterrows():
        draws = sleep_fit.posterior_["coef" if name == "Days" else name]
        expected = [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.1, 0.9])]
        assert_allclose(row[FIGURES], expected)
    assert table["r_hat"].between(0.99, 1.01).all()
    assert (table["ess_bulk"] > 400).all()


def test_standardized_units_are_those_of_standardised_data(houses):
    X, y = houses[0][["area", "year"]], houses[1]
    model = make_pipeline(pre.MinMaxScaler(), linear()).fit(X, y)
    table = bk.summary(model, units="standardized")
    assert_least_squares(table, (X - X.mean()) / X.std(ddof=0), y)
    assert table[["ess_bulk", "ess_tail", "r_hat"]].isna().all(axis=None)


def test_odds_ratios():
    model = bk.HierarchicalLogisticRegression("herd", random_state=0)
    table = bk.summary(model.fit(*datasets.cbpp()), odds_ratio=True)
    assert list(table.index) == ["intercept", "period2", "period3", "period4"]
    odds = np.exp(model.posterior_["coef"][..., 0])
    assert_allclose(
        table.loc["period2", ["median", "lower", "upper"]],
        np.quantile(odds, [0.5, 0.025, 0.975]),
        rtol=1e-4,
    )


def test_three_classes_have_a_row_each(houses):
    X = houses[0][["area"]].assign(price=houses[1])
    model = bk.BayesianLogisticRegression(inference="approx", random_state=0)
    table = bk.summary(model.fit(X, houses[0]["town"]))
    towns = ["Ayr", "Bath", "Cork"]
    names = [f"{name}[{town}]" for name in ("intercept", *X) for town in towns]
    assert list(table.index) == names
    expected = np.append(model.intercept_, model.coef_.T)
    assert_allclose((table["mean"] - expected) / table["sd"], 0, atol=0.1)


def test_a_column_cannot_take_the_name_of_a_parameter(houses):
    X = houses[0][["area", "year"]].set_axis(["intercept", "sigma"], axis=1)
    table = bk.summary(linear().fit(X, houses[1]))
    assert_least_squares(table, X.add_suffix(" (column)"), houses[1])


def test_no_intercept_row_through_the_origin(houses):
    X, y = houses[0][["area"]], houses[1]
    table = bk.summary(linear(fit_intercept=False).fit(X, y))
    assert list(table.index) == ["area", "sigma"]


def test_autoscaled_priors_follow_the_data(sleep_fit):
    X, y = datasets.sleepstudy()
    sd_x, sd_y, table = X["Days"].std(ddof=0), y.std(ddof=0), bk.priors(sleep_fit)
    expected = {
        "intercept": ("normal", y.mean(), 10 * sd_y),
        "Days": ("normal", 0, 2.5 * sd_y / sd_x),
        "sd(Subject)": ("half-student_t(3)", 0, 2.5 * sd_y),
        "sd(Days|Subject)": ("half-student_t(3)", 0, 2.5 * sd_y / sd_x),
        "cor(intercept,Days|Subject)": ("lkj(2)", np.nan, np.nan),
        "sigma": ("half-student_t(3)", 0, sd_y),
    }
    assert list(table.index) == list(expected)
    assert list(table["distribution"]) == [row[0] for row in expected.values()]
    assert_allclose(table[["location", "scale"]], [r[1:] for r in expected.values()])


def test_literal_priors_come_back_as_given(houses):
    X, y = houses[0][["area", "year"]], houses[1]
    model = linear(autoscale=False, prior_scale={"year": 7}).fit(X, y)
    assert_allclose(bk.priors(model)["scale"][:3], [1e3, 2.5, 7])


def test_learned_and_horseshoe_priors(houses):
    X, y = houses[0][["area", "year"]], houses[1]
    learned = linear(prior_scale="learn").fit(X, y)
    assert (
        bk.priors(learned).index[-1] == bk.summary(learned).index[-1] == "prior_scale"
    )
    horseshoe = bk.BayesianLinearRegression(
        prior="horseshoe", expected_nonzero=1, random_state=0
    )
    table = bk.priors(horseshoe.fit(X, y))
    expected = y.std(ddof=0) / X.std(ddof=0) / np.sqrt(len(y))
    assert_allclose(table["global_scale"].dropna(), expected)


def test_bad_requests(sleep_fit, houses):
    with pytest.raises(ValueError, match="prob must lie between 0 and 1"):
        bk.summary(sleep_fit, prob=95)
    with pytest.raises(ValueError, match="units must be"):
        bk.summary(sleep_fit, units="scaled")
    with pytest.raises(ValueError, match="no odds"):
        bk.summary(sleep_fit, odds_ratio=True)
    with pytest.raises(TypeError, match="got LinearRegression"):
        bk.summary(make_pipeline(pre.StandardScaler(), LinearRegression()))
    with pytest.raises(ValueError, match="refit=True"):
        bk.summary(GridSearchCV(linear(), {}, refit=False))
    for unfitted in (
        linear(),
        bk.scaled_pipeline(linear()),
        GridSearchCV(linear(), {}),
    ):
        with pytest.raises(NotFittedError):
            bk.summary(unfitted)
