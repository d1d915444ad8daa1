"""Fits that other people published, with other software."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayeskit as bk
from tests import datasets
from tests.reference.simulate import simulate

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

# A posterior mean from an estimate, in standard errors.
FLAT_MEAN_TOLERANCE = 0.2
# A mixed model's estimate takes the group sds as known; a posterior averages over them.
MIXED_MEAN_TOLERANCE = 0.3
# A posterior sd from a standard error, as a share of it.
FLAT_SD_TOLERANCE = 0.1
MIXED_SD_TOLERANCE = 0.2
# A posterior median from the maximum likelihood estimate of an sd or a correlation, in
# posterior sds. These posteriors are skewed, so the two do differ.
SCALE_TOLERANCE = 0.75
# An end of a 95% interval from a published one, as a share of its width.
INTERVAL_TOLERANCE = 0.12
AUC_TOLERANCE = 0.0005
LOG_LOSS_RATIO = 1.02


def draws_of(model):
    """A column of draws for each parameter that is not a group effect."""
    coef = model.posterior_["coef"]
    table = pd.DataFrame(
        coef.reshape(-1, coef.shape[2]), columns=model.predictor_names_
    )
    scalars = {name: v.ravel() for name, v in model.posterior_.items() if v.ndim == 2}
    return table.assign(**scalars)


def without_lkj_prior(model, X, predictor, term):
    """Resample the draws to a flat prior on the correlation, which lme4 leaves free.

    Ours is LKJ(2) at the predictor's mean. With few levels it moves the correlation at
    zero, and the sd there, by most of a posterior sd.
    """
    draws = draws_of(model)
    level = draws[f"sd({term})"]
    slope = X[predictor].mean() * draws[f"sd({predictor}|{term})"]
    cor = draws[f"cor(intercept,{predictor}|{term})"]
    lkj = level**2 * (1 - cor**2) / (level**2 + 2 * cor * level * slope + slope**2)
    return draws.sample(10 * len(draws), replace=True, weights=1 / lkj, random_state=0)


def assert_estimates(draws, published, mean_tolerance, sd_tolerance):
    for name, (estimate, error) in published.items():
        assert draws[name].mean() == pytest.approx(
            estimate, abs=mean_tolerance * error
        ), name
        assert draws[name].std() == pytest.approx(error, rel=sd_tolerance), name


def assert_flat(model, published):
    assert_estimates(draws_of(model), published, FLAT_MEAN_TOLERANCE, FLAT_SD_TOLERANCE)


def assert_mixed(model, published, scales):
    assert_mixed_draws(draws_of(model), published, scales)


def assert_mixed_draws(draws, published, scales):
    assert_estimates(draws, published, MIXED_MEAN_TOLERANCE, MIXED_SD_TOLERANCE)
    for name, estimate in scales.items():
        slack = SCALE_TOLERANCE * draws[name].std()
        assert draws[name].median() == pytest.approx(estimate, abs=slack), name


def assert_intervals(model, published):
    draws = draws_of(model)
    for name, ends in published.items():
        ours = draws[name].quantile([0.025, 0.975]).tolist()
        assert ours == pytest.approx(ends, abs=INTERVAL_TOLERANCE * np.ptp(ends)), name


def test_bayes_logit_with_one_predictor():
    X, y = datasets.bayes_logit()
    X = X[["x1"]]
    model = bk.BayesianLogisticRegression(prior_scale=100, random_state=0).fit(X, y)
    # No standard errors were published for this fit; posterior sds stand in for them.
    draws = draws_of(model)
    distance = (draws.mean() - pd.Series({"intercept": -0.0907, "x1": -1.2377})).abs()
    assert (distance / draws.std() < FLAT_MEAN_TOLERANCE).all()
    auc = roc_auc_score(y, model.decision_function(X))
    assert auc == pytest.approx(0.8609, abs=AUC_TOLERANCE)


def test_bayes_logit_with_two_predictors():
    X, y = datasets.bayes_logit()
    model = bk.BayesianLogisticRegression(prior_scale=100, random_state=0).fit(X, y)
    assert_flat(
        model,
        {"intercept": (1.3985, 0.102), "x1": (-1.5877, 0.076), "x2": (-3.3983, 0.174)},
    )
    auc = roc_auc_score(y, model.decision_function(X))
    assert auc == pytest.approx(0.9385, abs=AUC_TOLERANCE)


def test_bayes_logit_with_two_groups():
    model = bk.HierarchicalLogisticRegression(
        "x2", prior_scale=100, group_prior="cauchy", group_prior_scale=5, random_state=0
    ).fit(*datasets.bayes_logit())
    assert_flat(model, {"x1": (-1.594, 0.075)})
    effects = model.posterior_["effect(x2)"].mean(axis=(0, 1))
    effects = dict(zip(model.levels_["x2"], effects, strict=True))
    assert effects[0] - effects[1] == pytest.approx(
        3.41, abs=FLAT_MEAN_TOLERANCE * 0.174
    )
    assert model.diagnostics_.n_divergent == 0
    assert model.diagnostics_.max_r_hat < 1.01
    assert az.ess(np.array(model.posterior_["intercept"])) > 1500


@pytest.mark.parametrize(
    "published",
    [
        {"intercept": (0.606, 0.060), "dist100": (-0.6219, 0.097)},
        {
            "intercept": (0.0027, 0.079),
            "dist100": (-0.8966, 0.104),
            "arsenic": (0.4608, 0.041),
        },
        {
            "intercept": (-0.1479, 0.118),
            "dist100": (-0.5772, 0.209),
            "arsenic": (0.556, 0.069),
            "product": (-0.1789, 0.102),
        },
    ],
    ids=["distance", "arsenic", "interaction"],
)
def test_wells(published):
    """Gelman and Hill (2007), chapter 5, as rerun with statsmodels."""
    X, y = datasets.wells()
    X["product"] = X["dist100"] * X["arsenic"]
    model = bk.BayesianLogisticRegression(random_state=0)
    assert_flat(model.fit(X[list(published)[1:]], y), published)


def test_cbpp_from_binomial_counts():
    """The brms vignette on custom families, whose slopes have flat priors."""
    X, y = datasets.cbpp()
    counts = X.assign(ill=y).value_counts().reset_index()
    model = bk.HierarchicalLogisticRegression("herd", prior_scale=100, random_state=0)
    model.fit(counts[X.columns], counts["ill"], sample_weight=counts["count"])
    assert_flat(
        model,
        {
            "intercept": (-1.40, 0.27),
            "period2": (-1.00, 0.30),
            "period3": (-1.14, 0.33),
            "period4": (-1.62, 0.44),
            "sd(herd)": (0.76, 0.22),
        },
    )
    assert_intervals(
        model,
        {
            "intercept": (-1.94, -0.88),
            "period2": (-1.62, -0.42),
            "period3": (-1.81, -0.52),
            "period4": (-2.53, -0.83),
            "sd(herd)": (0.39, 1.25),
        },
    )


def test_contraception_without_groups():
    """R's glm, in the tests of lme4pureR."""
    X, y = datasets.contraception()
    assert_flat(
        bk.BayesianLogisticRegression(random_state=0).fit(
            X.drop(columns="district"), y
        ),
        {
            "intercept": (-0.942935, 0.14973),
            "age": (0.004967, 0.007589),
            "age2": (-0.004328, 0.000692),
            "children": (0.806217, 0.142262),
            "urban": (0.766362, 0.105946),
        },
    )


def test_contraception_by_district():
    """lme4's glmer, in the tests of lme4pureR."""
    model = bk.HierarchicalLogisticRegression("district", random_state=0)
    assert_mixed(
        model.fit(*datasets.contraception()),
        {
            "intercept": (-1.006374, 0.167892),
            "age": (0.006256, 0.00784),
            "age2": (-0.004635, 0.000716),
            "children": (0.860382, 0.147353),
            "urban": (0.692922, 0.119668),
        },
        {"sd(district)": 0.473985},
    )


def test_contraception_by_district_and_urban():
    """lme4's glmer, in the tests of lme4pureR."""
    model = bk.HierarchicalLogisticRegression(
        [("district", "urban")],
        predictors=["age", "age2", "children", "urban"],
        random_state=0,
    )
    assert_mixed(
        model.fit(*datasets.contraception()),
        {
            "intercept": (-1.032829, 0.175651),
            "age": (0.005862, 0.007935),
            "age2": (-0.004535, 0.000724),
            "children": (0.872716, 0.149034),
            "urban": (0.766667, 0.170601),
        },
        {"sd(district:urban)": 0.571569},
    )


def test_contraception_with_an_urban_slope():
    """Profile intervals from lme4's glmer vignette, in its sum contrasts."""
    X, y = datasets.contraception()
    age, childless = X["age"] / (2 * X["age"].std()), 1 - 2 * X["children"]
    X = X.assign(
        age=age,
        age2=age**2,
        childless=childless,
        product=age * childless,
        rural=1 - 2 * X["urban"],
    ).drop(columns=["children", "urban"])
    model = bk.HierarchicalLogisticRegression(
        "district", varying_slopes=["rural"], random_state=0
    ).fit(X, y)
    assert_intervals(
        model,
        {
            "intercept": (-0.5971, -0.1014),
            "age": (-0.641, 0.1488),
            "age2": (-2.3866, -1.3014),
            "childless": (-0.8192, -0.4083),
            "product": (-1.069, -0.163),
            "rural": (-0.5643, -0.2347),
        },
    )
    assert_mixed_draws(
        without_lkj_prior(model, X, "rural", "district"),
        {},
        {
            "sd(district)": 0.395,
            "sd(rural|district)": 0.362626,
            "cor(intercept,rural|district)": 0.316457,
        },
    )


def test_verbagg():
    """The manual of MixedModels.jl."""
    model = bk.HierarchicalLogisticRegression(["id", "item"], random_state=0)
    assert_mixed(
        model.fit(*datasets.verbagg()),
        {
            "intercept": (-0.153425, 0.385216),
            "Anger": (0.0574124, 0.0167525),
            "GenderM": (0.320816, 0.191204),
        },
        {"sd(id)": 1.339186},
    )
    # The other predictors are constant within the 24 items, and maximum likelihood
    # ignores the 5 degrees of freedom that they and the intercept use up.
    inflation = np.sqrt(24 / 19)
    assert_mixed(
        model,
        {
            "btypescold": (-1.05975, 0.184156 * inflation),
            "btypeshout": (-2.10371, 0.186515 * inflation),
            "situself": (-1.05437, 0.151192 * inflation),
            "modewant": (0.706891, 0.151005 * inflation),
        },
        {"sd(item)": 0.342266 * inflation},
    )


def test_sleepstudy():
    """REML in Bates, Maechler, Bolker and Walker (2015)."""
    X, y = datasets.sleepstudy()
    model = bk.HierarchicalLinearRegression(
        "Subject", varying_slopes=["Days"], random_state=0
    ).fit(X, y)
    assert_mixed_draws(
        without_lkj_prior(model, X, "Days", "Subject"),
        {"intercept": (251.405, 6.825), "Days": (10.467, 1.546)},
        {
            "sd(Subject)": 24.741,
            "sd(Days|Subject)": 5.922,
            "cor(intercept,Days|Subject)": 0.07,
            "sigma": 25.592,
        },
    )


@pytest.mark.slow
def test_insteval():
    """The manual of MixedModels.jl: ``y ~ service * dept + (1 | s) + (1 | d)``."""
    X, y = datasets.insteval()
    dept = pd.get_dummies(X["dept"], drop_first=True, dtype=float).add_prefix("dept")
    products = dept.mul(X["service"], axis=0).add_prefix("service:")
    X = pd.concat([X[["s", "d", "service"]], dept, products], axis=1)
    assert_mixed(
        bk.HierarchicalLinearRegression(["s", "d"], random_state=0).fit(X, y),
        {
            "intercept": (3.2763, 0.0794),
            "service": (0.0116, 0.0699),
            "dept2": (-0.0411, 0.1203),
            "dept3": (0.0097, 0.1084),
            "dept4": (0.1050, 0.0945),
            "dept5": (0.0829, 0.1115),
            "dept6": (-0.0119, 0.0978),
            "dept7": (0.0993, 0.1106),
            "dept8": (0.0575, 0.1279),
            "dept9": (-0.0026, 0.1071),
            "dept10": (-0.2234, 0.0998),
            "dept11": (0.0130, 0.1106),
            "dept12": (0.0050, 0.0944),
            "dept14": (0.0051, 0.1090),
            "dept15": (-0.0467, 0.1019),
            "service:dept2": (-0.1444, 0.0930),
            "service:dept3": (0.0174, 0.0927),
            "service:dept4": (-0.0381, 0.0811),
            "service:dept5": (0.0597, 0.1240),
            "service:dept6": (-0.2540, 0.0808),
            "service:dept7": (-0.1516, 0.1116),
            "service:dept8": (0.0509, 0.1122),
            "service:dept9": (-0.2594, 0.0899),
            "service:dept10": (0.2591, 0.1114),
            "service:dept11": (-0.2766, 0.0820),
            "service:dept12": (-0.0418, 0.0793),
            "service:dept14": (-0.2567, 0.0931),
            "service:dept15": (0.2404, 0.0982),
        },
        {"sd(s)": 0.324681, "sd(d)": 0.508347, "sigma": 1.176745},
    )


def test_three_classes_match_the_unpenalised_fit():
    X, y = simulate(3000, 3, family="categorical")
    theirs = LogisticRegression(C=np.inf, tol=1e-8, max_iter=1000).fit(X, y)
    model = bk.BayesianLogisticRegression(prior_scale=100, random_state=0).fit(X, y)
    for name, estimate in [("intercept", theirs.intercept_), ("coef", theirs.coef_.T)]:
        draws = model.posterior_[name]
        centred = estimate - estimate.mean(axis=-1, keepdims=True)
        distance = (draws.mean(axis=(0, 1)) - centred) / draws.std(axis=(0, 1))
        assert np.abs(distance).max() < FLAT_MEAN_TOLERANCE


@pytest.mark.filterwarnings("ignore::FutureWarning:sklearn")
@pytest.mark.parametrize(
    "load",
    [
        datasets.pima,
        pytest.param(datasets.german_credit, marks=pytest.mark.slow),
        pytest.param(datasets.titanic, marks=pytest.mark.slow),
    ],
)
def test_a_learned_scale_predicts_as_well_as_a_search(load):
    X, y = load()
    folds = StratifiedKFold(shuffle=True, random_state=0)

    def log_loss(model):
        return -cross_val_score(model, X, y, cv=folds, scoring="neg_log_loss").mean()

    search = LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000)
    ours = bk.BayesianLogisticRegression(prior_scale="learn", random_state=0)
    assert log_loss(ours) < LOG_LOSS_RATIO * log_loss(
        make_pipeline(StandardScaler(), search)
    )
