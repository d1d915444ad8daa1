"""The sampler's coordinates change nothing: its posterior is that of plain Stan."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import bayeskit as bk
from tests import datasets
from tests.reference import closed_form, plain_stan
from tests.reference.agreement import assert_same_distribution, ordered_draws
from tests.reference.model import describe, raw_draws
from tests.reference.simulate import simulate

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

N_CHAINS, N_DRAWS = 4, 2500
Logistic, Linear = bk.BayesianLogisticRegression, bk.BayesianLinearRegression
GroupLogistic = bk.HierarchicalLogisticRegression
GroupLinear = bk.HierarchicalLinearRegression
# No data inform what all classes share; narrow priors keep plain Stan quick along it.
NARROW = {"intercept_prior_scale": 1.5, "prior_scale": 1.0}
HORSESHOE = {"prior": "horseshoe", "expected_nonzero": 2}


@dataclass(frozen=True)
class Case:
    estimator: object
    data: tuple
    stan: dict = field(default_factory=dict)
    weights: object = None
    sparse: bool = False


binary = partial(simulate, family="bernoulli")
linear = partial(simulate, family="gaussian")
classes = partial(simulate, family="categorical")


def with_idle_term(data):
    X, y = data
    return X.assign(h=np.arange(len(X)) % 8), y


def only_groups(data):
    X, y = data
    return X[["g"]], y


def with_twin(data):
    X, y = data
    return X.assign(twin=X["g"] + 100), y


def with_group_predictor(data):
    X, y = data
    return X.assign(of_group=np.cos(X["g"])), y


def mostly_zero(data):
    X, y = data
    keep = np.random.default_rng(0).random(X.shape) < 0.2
    return X.where(keep | X.columns.isin(["g"]), 0.0), y


def counts(n_rows):
    return np.random.default_rng(0).integers(0, 6, n_rows)


CENTRED = {"centre_first": True, "adapt_delta": 0.999}
CAREFUL = {"adapt_delta": 0.999, "max_treedepth": 12}

# Built on demand, so that collecting the tests simulates nothing.
QUICK = {
    "flat": lambda: Case(Logistic(), binary(40, 3)),
    "2 groups": lambda: Case(
        GroupLogistic("g"), binary(300, 1, {"g": 2}, sd=2.0, seed=1), CENTRED
    ),
    "10 groups, unbalanced": lambda: Case(
        GroupLogistic("g"), binary(150, 2, {"g": 10}, imbalance=2)
    ),
    "crossed, one true sd of zero": lambda: Case(
        GroupLogistic(["g", "h"]),
        with_idle_term(binary(160, 2, {"g": 20})),
    ),
    "small groups, large sd": lambda: Case(
        GroupLogistic("g"), binary(90, 2, {"g": 30}, sd=4)
    ),
    "slopes, weights": lambda: Case(
        GroupLogistic("g", varying_slopes=["x0"]),
        binary(60, 2, {"g": 12}, slope_sd=0.6),
        weights=counts(60) % 3 + 1,
    ),
    "wide, learned scale": lambda: Case(Logistic(prior_scale="learn"), binary(25, 40)),
    "three classes, student_t": lambda: Case(
        Logistic(prior="student_t", **NARROW), classes(50, 2)
    ),
    "linear, groups": lambda: Case(
        GroupLinear("g"), linear(80, 2, {"g": 20}, imbalance=1)
    ),
}
SLOW = {
    "flat, many columns": lambda: Case(Logistic(), binary(120, 30, correlation=0.8)),
    "flat, literal scales": lambda: Case(
        Logistic(autoscale=False, prior_scale={"x0": 0.1}, intercept_prior_scale=0.3),
        binary(40, 3),
    ),
    "flat, no intercept": lambda: Case(Logistic(fit_intercept=False), binary(40, 3)),
    "flat, weights": lambda: Case(Logistic(), binary(30, 3), weights=counts(30)),
    "flat, sparse": lambda: Case(Logistic(), mostly_zero(binary(150, 25)), sparse=True),
    "flat, sparse, hundreds of columns": lambda: Case(
        Logistic(prior_scale=0.1), mostly_zero(binary(900, 700)), sparse=True
    ),
    "quasi-separated": lambda: Case(Logistic(), datasets.endometrial()),
    "student_t": lambda: Case(
        Logistic(prior="student_t", prior_scale=0.3), binary(60, 4, signal=2)
    ),
    "student_t, many columns": lambda: Case(
        Logistic(prior="student_t", prior_scale=0.3),
        binary(100, 30, n_real=3, signal=2),
    ),
    "student_t, learned scale": lambda: Case(
        Logistic(prior="student_t", prior_scale="learn"),
        binary(100, 25, n_real=3, signal=2),
    ),
    "student_t, wide": lambda: Case(
        Logistic(prior="student_t", prior_scale=0.2), binary(25, 40)
    ),
    "cauchy": lambda: Case(
        Logistic(prior="cauchy", prior_scale=0.3), binary(60, 4, signal=2)
    ),
    "cauchy, many columns": lambda: Case(
        Logistic(prior="cauchy", prior_scale=0.2), binary(200, 25, n_real=3, signal=2)
    ),
    "horseshoe": lambda: Case(
        Logistic(**HORSESHOE), binary(80, 5, n_real=2, signal=3), CAREFUL
    ),
    "horseshoe, many columns": lambda: Case(
        Logistic(**HORSESHOE), binary(100, 25, n_real=2, signal=3), CAREFUL
    ),
    "horseshoe, wide": lambda: Case(
        Logistic(**HORSESHOE), binary(30, 45, n_real=2, signal=3), CAREFUL
    ),
    "learned scale": lambda: Case(
        Logistic(prior_scale="learn"), binary(80, 4), CAREFUL
    ),
    "learned scale, many columns": lambda: Case(
        Logistic(prior_scale="learn"), binary(150, 25)
    ),
    "wide": lambda: Case(Logistic(), binary(25, 60)),
    "wide, groups": lambda: Case(
        GroupLogistic("g", prior_scale=0.3), binary(40, 50, {"g": 8})
    ),
    "2 groups, unbalanced": lambda: Case(
        GroupLogistic("g", group_prior="normal"),
        binary(600, 1, {"g": 2}, sd=3.0, imbalance=3, seed=1),
        CENTRED,
    ),
    "2 groups, published": lambda: Case(
        GroupLogistic("x2", group_prior="cauchy", group_prior_scale=5),
        datasets.bayes_logit(),
        CENTRED,
    ),
    "1 group": lambda: Case(
        GroupLogistic("g", group_prior="normal", group_prior_scale=1, **NARROW),
        binary(40, 1, {"g": 1}),
        CAREFUL,
    ),
    "10 groups": lambda: Case(
        GroupLogistic("g", group_prior="cauchy"), binary(300, 2, {"g": 10})
    ),
    "10 groups, true sd of zero": lambda: Case(
        GroupLogistic("g"), binary(400, 2, {"g": 10}, sd=0)
    ),
    "10 groups, narrow intercept prior": lambda: Case(
        GroupLogistic("g", intercept_prior_scale=0.2),
        binary(200, 2, {"g": 10}, intercept=1.5),
    ),
    "10 groups, no intercept": lambda: Case(
        GroupLogistic("g", fit_intercept=False), binary(150, 2, {"g": 10})
    ),
    "30 groups, no intercept": lambda: Case(
        GroupLogistic("g", fit_intercept=False), binary(300, 2, {"g": 30})
    ),
    "30 groups, no predictor": lambda: Case(
        GroupLogistic("g"), only_groups(binary(200, 1, {"g": 30}))
    ),
    "30 groups, group-level predictor": lambda: Case(
        GroupLogistic("g"), with_group_predictor(binary(300, 1, {"g": 30}))
    ),
    "30 groups, sparse": lambda: Case(
        GroupLogistic("g"), mostly_zero(binary(200, 6, {"g": 30})), sparse=True
    ),
    "30 groups, learned scale": lambda: Case(
        GroupLogistic("g", prior_scale="learn"), binary(200, 8, {"g": 30})
    ),
    "30 groups, horseshoe": lambda: Case(
        GroupLogistic("g", **HORSESHOE),
        binary(150, 6, {"g": 30}, n_real=2, signal=2),
        CAREFUL,
    ),
    "300 groups": lambda: Case(GroupLogistic("g"), binary(1200, 2, {"g": 300}, sd=2)),
    "300 groups, unbalanced": lambda: Case(
        GroupLogistic("g"), binary(1200, 2, {"g": 300}, imbalance=1.2)
    ),
    "300 groups, true sd of zero": lambda: Case(
        GroupLogistic("g"), binary(900, 2, {"g": 300}, sd=0)
    ),
    "crossed, unbalanced": lambda: Case(
        GroupLogistic(["g", "h", "i"]),
        binary(300, 2, {"g": 40, "h": 10, "i": 5}, imbalance=1),
        CAREFUL,
    ),
    "crossed, large sds": lambda: Case(
        GroupLogistic(["g", "h"]), binary(200, 2, {"g": 50, "h": 15}, sd=4)
    ),
    "nested": lambda: Case(
        GroupLogistic(["g", ("g", "h")]), binary(400, 2, {"g": 12, "g:h": 4})
    ),
    "identical terms": lambda: Case(
        GroupLogistic(["g", "twin"]), with_twin(binary(250, 2, {"g": 25}, sd=1.2))
    ),
    "single-row levels": lambda: Case(
        GroupLogistic("g", group_prior="normal", group_prior_scale=1.5),
        binary(80, 2, {"g": 80}),
    ),
    "single-row levels, default prior": lambda: Case(
        GroupLogistic("g"),
        binary(60, 2, {"g": 60}, signal=2),
        CAREFUL | {"iter_sampling": 4 * N_DRAWS},
    ),
    "single-row levels beside groups": lambda: Case(
        GroupLogistic(["g", "h"], group_prior="normal", group_prior_scale=1.5),
        binary(100, 2, {"g": 10, "h": 100}),
    ),
    "single-row levels, weights": lambda: Case(
        GroupLogistic("g", group_prior="normal", group_prior_scale=1),
        binary(50, 2, {"g": 50}),
        weights=counts(50) % 3 + 1,
    ),
    "slopes, few groups": lambda: Case(
        GroupLogistic("g", varying_slopes=["x0"], group_prior="normal"),
        binary(100, 1, {"g": 4}, slope_sd=0.6),
        CAREFUL,
    ),
    "two slopes, crossed": lambda: Case(
        GroupLogistic(["g", "h"], varying_slopes={"g": ["x0", "x2"]}),
        binary(300, 3, {"g": 20, "h": 8}, slope_sd=0.6),
    ),
    "slopes in two terms, cauchy": lambda: Case(
        GroupLogistic(["g", "h"], varying_slopes=["x0"], prior="cauchy"),
        binary(300, 2, {"g": 20, "h": 10}, slope_sd=0.6),
    ),
    "slopes, narrow priors": lambda: Case(
        GroupLogistic(
            "g", varying_slopes=["x0"], prior_scale=0.15, intercept_prior_scale=0.2
        ),
        binary(200, 2, {"g": 10}, slope_sd=0.6, signal=3),
    ),
    "slopes, learned scale": lambda: Case(
        GroupLogistic("g", varying_slopes=["x0"], prior_scale="learn"),
        binary(200, 5, {"g": 15}, slope_sd=0.6),
    ),
    "slopes, no intercept": lambda: Case(
        GroupLogistic("g", varying_slopes=["x0"], fit_intercept=False),
        binary(200, 2, {"g": 15}, slope_sd=0.6),
    ),
    "three classes": lambda: Case(Logistic(), classes(60, 2)),
    "three classes, many columns, weights": lambda: Case(
        Logistic(**NARROW), classes(80, 12), weights=counts(80)
    ),
    "three classes, learned scale": lambda: Case(
        Logistic(intercept_prior_scale=1.5, prior_scale="learn"), classes(100, 10)
    ),
    "three classes, horseshoe": lambda: Case(
        Logistic(**HORSESHOE, **NARROW), classes(80, 6, n_real=2, signal=2), CAREFUL
    ),
    "three classes, wide": lambda: Case(Logistic(**NARROW), classes(24, 30)),
    "three classes, groups": lambda: Case(
        GroupLogistic("g", **NARROW), classes(150, 2, {"g": 12})
    ),
    "three classes, small groups, large sd": lambda: Case(
        GroupLogistic("g", **NARROW), classes(120, 2, {"g": 30}, sd=3)
    ),
    "three classes, slopes": lambda: Case(
        GroupLogistic("g", varying_slopes=["x0"], **NARROW),
        classes(150, 2, {"g": 10}, slope_sd=0.6),
    ),
    "linear": lambda: Case(Linear(), linear(12, 3)),
    "linear, many columns, weights": lambda: Case(
        Linear(prior_scale=0.2), linear(40, 25), weights=counts(40)
    ),
    "linear, no intercept": lambda: Case(Linear(fit_intercept=False), linear(30, 3)),
    "linear, literal scales": lambda: Case(
        Linear(autoscale=False, prior_scale=0.5), linear(20, 3)
    ),
    "linear, sparse": lambda: Case(Linear(), mostly_zero(linear(100, 25)), sparse=True),
    "linear, cauchy": lambda: Case(
        Linear(prior="cauchy", prior_scale=0.1), linear(40, 4)
    ),
    "linear, horseshoe": lambda: Case(
        Linear(**HORSESHOE), linear(50, 20, n_real=2, signal=2), CAREFUL
    ),
    "linear, learned scale": lambda: Case(Linear(prior_scale="learn"), linear(60, 20)),
    "linear, wide": lambda: Case(Linear(prior_scale=0.03), linear(30, 40), CAREFUL),
    "linear, wide, learned scale": lambda: Case(
        Linear(prior_scale="learn"),
        linear(60, 70, signal=0.5, correlation=0.8),
        CAREFUL,
    ),
    "linear, 2 groups": lambda: Case(
        GroupLinear("g"), linear(60, 1, {"g": 2}, sd=2.0, seed=1), CENTRED
    ),
    "linear, crossed, weights": lambda: Case(
        GroupLinear(["g", "h"]), linear(100, 2, {"g": 20, "h": 8}), weights=counts(100)
    ),
    "linear, identical terms": lambda: Case(
        GroupLinear(["g", "twin"]), with_twin(linear(100, 2, {"g": 25}))
    ),
    "linear, slopes": lambda: Case(
        GroupLinear("Subject", varying_slopes=["Days"]), datasets.sleepstudy()
    ),
}


def our_draws(case, model):
    X, y = case.data
    estimator = clone(case.estimator).set_params(n_draws=N_DRAWS, random_state=0)
    if not case.sparse:
        return ordered_draws(estimator.fit(X, y, sample_weight=case.weights), model)
    if model.terms:
        estimator.set_params(group_col=X.columns.get_loc("g"))
    estimator.fit(sparse.csr_array(X.to_numpy(float)), y)
    if not model.terms:
        return dict(estimator.posterior_)
    (name,) = estimator.levels_
    draws = ordered_draws(
        estimator, replace(model, terms=[replace(model.terms[0], name=name)])
    )
    return {key.replace(f"({name})", "(g)"): value for key, value in draws.items()}


def stan_draws(case, model):
    options = {"adapt_delta": 0.99, "iter_sampling": N_DRAWS, "iter_warmup": 500}
    sample = plain_stan.sample(
        model, chains=N_CHAINS, parallel_chains=1, seed=1, **options | case.stan
    )
    assert sample.n_divergent == 0, "The reference cannot be trusted."
    return raw_draws(model, sample)


@pytest.mark.parametrize(
    "name", [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)]
)
def test_the_posterior_is_that_of_plain_stan(name):
    case = (QUICK | SLOW)[name]()
    model = describe(case.estimator, *case.data, case.weights)
    assert_same_distribution(our_draws(case, model), stan_draws(case, model))


def test_single_row_levels_in_a_linear_model_match_the_closed_form():
    case = Case(GroupLinear("g"), linear(60, 2, {"g": 60}))
    model = describe(case.estimator, *case.data)
    exact = closed_form.single_row_levels(model, N_CHAINS, N_DRAWS, seed=1)
    assert_same_distribution(our_draws(case, model), raw_draws(model, exact))


def test_the_comparison_notices_a_prior_that_is_a_fifth_too_wide():
    case = Case(Logistic(prior_scale=0.3), binary(40, 3))
    model = describe(case.estimator, *case.data)
    wider = replace(model, coef_scale=1.2 * model.coef_scale)
    with pytest.raises(AssertionError, match="errors apart"):
        assert_same_distribution(our_draws(case, model), stan_draws(case, wider))
