"""``inference="approx"`` agrees with NUTS, or says that it cannot be trusted."""

import warnings

import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning

import bayeskit as bk
from tests import datasets
from tests.reference.simulate import simulate

MEAN_TOLERANCE = 0.15  # of intercepts and coefficients, in posterior sds
SD_TOLERANCE = 0.15  # of their posterior sds, as a share
GROUP_SD_TOLERANCE = 0.5  # in posterior sds
PROBABILITY_TOLERANCE = 0.01  # mean over rows
PREDICTION_TOLERANCE = 0.05  # a regressor's, in predictive sds, mean over rows
# Enough that Monte Carlo error takes little of those.
N_DRAWS = 2000

Logistic, Linear = bk.BayesianLogisticRegression, bk.BayesianLinearRegression
GroupLogistic = bk.HierarchicalLogisticRegression
GroupLinear = bk.HierarchicalLinearRegression


def separated():
    X, _ = simulate(100, 3)
    return X, X["x0"] > X["x0"].median()


def case(name, *values, slow=False):
    return pytest.param(*values, id=name, marks=[pytest.mark.slow] * slow)


def simulated(*args, **options):
    return lambda: simulate(*args, **options)


def approximate(estimator, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = clone(estimator).set_params(inference="approx").fit(X, y)
    doubts = not model.diagnostics_.converged
    assert [warning.category for warning in caught] == [ConvergenceWarning] * doubts
    return model


def errors(approx, exact, X):
    """The worst error of each kind, as a multiple of its tolerance."""
    found = {}
    for name, reference in exact.posterior_.items():
        if name.startswith(("effect(", "cor(")) or not reference.size:
            continue
        draws, sd = approx.posterior_[name], reference.std(axis=(0, 1))
        gap = abs(draws.mean(axis=(0, 1)) - reference.mean(axis=(0, 1))) / sd
        if name in ("intercept", "coef"):
            found[f"mean of {name}"] = gap.max() / MEAN_TOLERANCE
            found[f"sd of {name}"] = (
                abs(draws.std(axis=(0, 1)) / sd - 1).max() / SD_TOLERANCE
            )
        elif name.startswith("sd("):
            found[name] = gap.max() / GROUP_SD_TOLERANCE
    if is_classifier(exact):
        gap = (approx.predict_proba(X) - exact.predict_proba(X)) / PROBABILITY_TOLERANCE
    else:
        mean, sd = exact.predict(X, return_std=True)
        gap = (approx.predict(X) - mean) / sd / PREDICTION_TOLERANCE
    return found | {"predictions": abs(gap).mean()}


def both_fits(estimator, load):
    X, y = load()
    estimator = clone(estimator).set_params(n_draws=N_DRAWS, random_state=0)
    approx = approximate(estimator, X, y)
    with warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        exact = estimator.fit(X, y)
    found = errors(approx, exact, X)
    return approx, {name: error for name, error in found.items() if not error < 1}


@pytest.mark.parametrize(
    ("estimator", "load"),
    [
        case("wells", Logistic(), datasets.wells),
        case("pima", Logistic(), datasets.pima),
        case("pima, learned", Logistic(prior_scale="learn"), datasets.pima),
        case("pima, student_t", Logistic(prior="student_t"), datasets.pima),
        case("german_credit", Logistic(), datasets.german_credit, slow=True),
        case("bayes_logit", Logistic(), datasets.bayes_logit),
        case("two groups", GroupLogistic("x2"), datasets.bayes_logit, slow=True),
        case("titanic", Logistic(), datasets.titanic),
        case("endometrial", Logistic(), datasets.endometrial),
        case("breast cancer", Logistic(), datasets.breast_cancer, slow=True),
        case("separated", Logistic(), separated),
        case("cbpp", GroupLogistic("herd"), datasets.cbpp),
        case("contraception", GroupLogistic("district"), datasets.contraception),
        case(
            "contraception, slopes",
            GroupLogistic("district", varying_slopes=["urban"]),
            datasets.contraception,
            slow=True,
        ),
        case("verbagg", GroupLogistic(["id", "item"]), datasets.verbagg, slow=True),
        case("sleepstudy", GroupLinear("Subject"), datasets.sleepstudy),
        case(
            "sleepstudy, slopes",
            GroupLinear("Subject", varying_slopes=["Days"]),
            datasets.sleepstudy,
        ),
        case("insteval", GroupLinear(["s", "d", "dept"]), datasets.insteval, slow=True),
        case(
            "500 groups of 4",
            GroupLogistic("g"),
            simulated(2000, 3, {"g": 500}, sd=2),
            slow=True,
        ),
        case("true sd of zero", GroupLogistic("g"), simulated(600, 2, {"g": 30}, sd=0)),
        case(
            "nested",
            GroupLogistic(["g", ("g", "h")]),
            simulated(1000, 2, {"g": 20, "g:h": 5}),
        ),
        case(
            "nested, many levels",
            GroupLogistic(["g", ("g", "h")]),
            simulated(3000, 2, {"g": 300, "g:h": 3}),
            slow=True,
        ),
        case("three classes", Logistic(), simulated(300, 3, family="categorical")),
        case(
            "three classes, groups",
            GroupLogistic("g"),
            simulated(600, 2, {"g": 20}, family="categorical"),
            slow=True,
        ),
        case("linear, few rows", Linear(), simulated(12, 3, family="gaussian")),
        case(
            "linear, learned",
            Linear(prior_scale="learn"),
            simulated(100, 30, family="gaussian"),
        ),
    ],
)
def test_ordinary_data_are_approximated_well(estimator, load):
    approx, misses = both_fits(estimator, load)
    assert not misses
    assert approx.diagnostics_.converged


@pytest.mark.parametrize(
    ("estimator", "load", "reason"),
    [
        case(
            "endometrial, cauchy",
            Logistic(prior="cauchy"),
            datasets.endometrial,
            "tails of prior",
        ),
        case(
            "endometrial, wide prior",
            Logistic(prior_scale=10),
            datasets.endometrial,
            "nearly separable",
        ),
        case(
            "separated, wide prior",
            Logistic(prior_scale=100),
            separated,
            "nearly separable",
        ),
        case(
            "separated, learned",
            Logistic(prior_scale="learn"),
            separated,
            "little about the learned prior_scale",
        ),
        case("wide", Logistic(), simulated(30, 100), "almost any labels"),
        case("ovarian", Logistic(), datasets.ovarian, "almost any labels"),
        case(
            "single-row levels",
            GroupLogistic("g"),
            simulated(300, 2, {"g": 300}),
            "little about the sd of",
        ),
        case(
            "linear, single-row levels",
            GroupLinear("g"),
            simulated(100, 2, {"g": 100}, family="gaussian"),
            "hardly tell the sd of",
        ),
        case(
            "linear, two levels",
            GroupLinear("g"),
            simulated(100, 2, {"g": 2}, family="gaussian"),
            "little about the sd of",
        ),
        case(
            "linear, five rows",
            Linear(),
            simulated(5, 3, family="gaussian"),
            "little about sigma",
        ),
    ],
)
def test_a_likely_miss_is_reported(estimator, load, reason):
    problems = approximate(estimator, *load()).diagnostics_.problems
    assert any(reason in problem for problem in problems), problems


def test_the_horseshoe_is_refused_with_a_pointer_to_nuts():
    with pytest.raises(ValueError, match=r"(?i)nuts"):
        Logistic(prior="horseshoe", inference="approx").fit(*simulate(50, 5))
