"""The models and data of the sampling suite."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from unittest import SkipTest

import numpy as np
import pandas as pd
from scipy.special import expit

import bayeskit as bk
from tests import datasets
from tests.reference.simulate import simulate

Logistic = bk.BayesianLogisticRegression
GroupLogistic = bk.HierarchicalLogisticRegression
# The peers sample what all classes share, which only the prior informs. Priors narrower
# than the defaults spare them most of that cost.
NARROW = {"intercept_prior_scale": 2.5, "prior_scale": 1.0}


@dataclass(frozen=True)
class Workload:
    estimator: object
    load: Callable
    with_peers: bool = True


def bayes_logit():
    """The published table, or one simulated from its fit."""
    try:
        return datasets.bayes_logit()
    except SkipTest:
        rng = np.random.default_rng(0)
        X = pd.DataFrame({"x1": rng.normal(0, 2, 2000), "x2": rng.integers(0, 2, 2000)})
        X.attrs["simulated"] = True
        return X, rng.binomial(1, expit(1.4 - 1.6 * X["x1"] - 3.4 * X["x2"]))


def insteval_above_3():
    X, y = datasets.insteval()
    return X, y > 3


def simulated(*args, **options):
    return partial(simulate, *args, **options)


FIVE_TERMS = {"a": 4, "b": 7, "c": 12, "d": 25, "e": 50}

WORKLOADS = {
    "bayes_logit": Workload(Logistic(), bayes_logit),
    "wells": Workload(Logistic(), datasets.wells),
    "breast_cancer": Workload(Logistic(), datasets.breast_cancer),
    "correlated": Workload(Logistic(), simulated(20_000, 50, correlation=0.8)),
    "two_groups": Workload(GroupLogistic("x2"), bayes_logit),
    "contraception": Workload(GroupLogistic("district"), datasets.contraception),
    "verbagg": Workload(GroupLogistic(["id", "item"]), datasets.verbagg),
    "tiny_groups": Workload(
        GroupLogistic("g"), simulated(537 * 4, 3, {"g": 537}, sd=2.2)
    ),
    "large_sd": Workload(
        GroupLogistic("g"), simulated(360, 4, {"g": 120}, sd=5, seed=7)
    ),
    "five_crossed": Workload(
        GroupLogistic(list(FIVE_TERMS)), simulated(800, 3, FIVE_TERMS, sd=0.5)
    ),
    "nested": Workload(
        GroupLogistic(["school", ("school", "class")]),
        simulated(1000, 3, {"school": 20, "school:class": 5}),
    ),
    "multiclass": Workload(Logistic(**NARROW), simulated(400, 5, family="categorical")),
    "multiclass_groups": Workload(
        GroupLogistic("g", **NARROW), simulated(300, 3, {"g": 20}, family="categorical")
    ),
    "slopes": Workload(
        GroupLogistic("g", varying_slopes=["x0"]),
        simulated(900, 3, {"g": 30}, slope_sd=0.6),
    ),
    "student_t": Workload(Logistic(prior="student_t"), simulated(1000, 20, n_real=5)),
    "cauchy": Workload(Logistic(prior="cauchy"), datasets.pima),
    "horseshoe": Workload(
        Logistic(prior="horseshoe", expected_nonzero=3),
        simulated(300, 30, n_real=3, signal=2),
    ),
    "learned_scale": Workload(Logistic(prior_scale="learn"), simulated(500, 40)),
    "linear": Workload(
        bk.BayesianLinearRegression(), simulated(2000, 20, family="gaussian")
    ),
    "linear_groups": Workload(
        bk.HierarchicalLinearRegression("Subject", varying_slopes=["Days"]),
        datasets.sleepstudy,
    ),
    "ovarian": Workload(Logistic(), datasets.ovarian, with_peers=False),
    "ovarian_learned": Workload(
        Logistic(prior_scale="learn"), datasets.ovarian, with_peers=False
    ),
    "ovarian_horseshoe": Workload(
        Logistic(prior="horseshoe", expected_nonzero=20),
        datasets.ovarian,
        with_peers=False,
    ),
    "insteval": Workload(
        GroupLogistic(["s", "d", "dept"]), insteval_above_3, with_peers=False
    ),
}
