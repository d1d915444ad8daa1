"""Simulation-based calibration (Talts and others, 2018).

Draw parameters from the prior and data from them, and fit: if the posterior is right,
each true value's rank among its draws is uniform. The full run is
``pytest -n 2 -m slow tests/test_calibration.py``.
"""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import log_expit, log_softmax

import bayeskit as bk
from tests.reference.simulate import outcome

# Discarding fits that warn would bias the ranks.
pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:The mean of y"
)

QUICK_REPLICATES, FULL_REPLICATES = 30, 100
# The chance that a correct sampler fails one scenario, over all its quantities.
FALSE_ALARM_RATE = 1e-3
N_ROWS, N_PREDICTORS, N_LEVELS = 48, 3, 12
INTERCEPT_SCALE, COEF_SCALE, GROUP_SCALE, SIGMA_SCALE = 1.0, 0.7, 0.7, 2.5
COEF_PRIORS = {
    "normal": stats.norm,
    "student_t": stats.t(3),
    "cauchy": stats.cauchy,
    "learn": stats.norm,
    "horseshoe": stats.norm,
}
FAMILIES = ["bernoulli", "categorical", "gaussian"]
STRUCTURES = ["flat", "groups", "slopes"]

# Centred, so that raw zero, where draws are reported, is where the priors hold.
PREDICTORS = np.random.default_rng(0).normal(0, [1.0, 0.5, 1.5], (N_ROWS, N_PREDICTORS))
PREDICTORS -= PREDICTORS.mean(axis=0)
LEVEL = np.arange(N_ROWS) % N_LEVELS


def group_prior(prior):
    return prior if prior in ("student_t", "cauchy") else "normal"


def draw_parameters(rng, family, prior, structure):
    """One draw from the prior, each entry with a last axis of outputs."""
    n_outputs = 3 if family == "categorical" else 1

    def draw(distribution, *shape):
        return distribution.rvs(size=(*shape, n_outputs), random_state=rng)

    truth, scale = {"intercept": INTERCEPT_SCALE * draw(stats.norm)}, COEF_SCALE
    if prior == "learn":
        truth["prior_scale"] = scale = abs(rng.standard_t(3, 1))
    if prior == "horseshoe":
        noise = 1.0 if family == "gaussian" else 2.0
        spike = noise / (N_PREDICTORS - 1) / np.sqrt(N_ROWS) * rng.standard_cauchy()
        scale = (scale**-2 + (spike * draw(stats.cauchy, N_PREDICTORS)) ** -2) ** -0.5
    truth["coef"] = scale * draw(COEF_PRIORS[prior], N_PREDICTORS)
    if family == "gaussian":
        truth["sigma"] = SIGMA_SCALE * abs(rng.standard_t(3, 1))
    sds = GROUP_SCALE * abs(draw(COEF_PRIORS[group_prior(prior)], 2))
    first, second = draw(stats.norm, 2, N_LEVELS)
    if structure != "flat":
        truth |= {"sd(g)": sds[0], "effect(g)": sds[0] * first}
    if structure == "slopes":
        cor = 2 * draw(stats.beta(2, 2)) - 1  # LKJ(2) in two dimensions
        truth |= {
            "sd(x0|g)": sds[1],
            "cor(intercept,x0|g)": cor,
            "effect(x0|g)": sds[1] * (cor * first + np.sqrt(1 - cor**2) * second),
        }
    for name, values in truth.items():
        if n_outputs > 1 and name.startswith(("intercept", "coef", "effect")):
            truth[name] = values - values.mean(axis=-1, keepdims=True)
    return truth


def linear_predictor(values):
    """Shaped (..., row, output)."""
    linear = values["intercept"][..., None, :] + PREDICTORS @ values["coef"]
    if "effect(g)" in values:
        linear += values["effect(g)"][..., LEVEL, :]
    if "effect(x0|g)" in values:
        linear += values["effect(x0|g)"][..., LEVEL, :] * PREDICTORS[:, :1]
    return linear


def log_likelihood(values, y, family):
    """Its rank exposes a sampler that ignores the data, which no parameter's does."""
    linear = linear_predictor(values)
    if family == "gaussian":
        return stats.norm.logpdf(y, linear[..., 0], values["sigma"]).sum(axis=-1)
    if family == "bernoulli":
        return log_expit((2 * y - 1) * linear[..., 0]).sum(axis=-1)
    return log_softmax(linear, axis=-1)[..., np.arange(N_ROWS), y].sum(axis=-1)


def draw_data(rng, family, prior, structure):
    # Selecting on the data alone, here that every class occurs, keeps ranks uniform.
    while True:
        truth = draw_parameters(rng, family, prior, structure)
        linear = linear_predictor(truth)
        if family == "gaussian":
            return truth, rng.normal(linear[:, 0], truth["sigma"])
        y = outcome(rng, linear, family)
        if len(set(y)) == max(2, linear.shape[1]):
            return truth, y


def fit(y, family, prior, structure, seed):
    estimator = (
        bk.HierarchicalLinearRegression
        if family == "gaussian"
        else bk.HierarchicalLogisticRegression
    )
    return estimator(
        [] if structure == "flat" else "g",
        predictors=["x0", "x1", "x2"],
        varying_slopes=["x0"] if structure == "slopes" else None,
        prior="normal" if prior == "learn" else prior,
        prior_scale="learn" if prior == "learn" else COEF_SCALE,
        expected_nonzero=1,
        intercept_prior_scale=INTERCEPT_SCALE,
        group_prior=group_prior(prior),
        group_prior_scale=GROUP_SCALE,
        autoscale=False,
        n_chains=2,
        n_draws=250,
        random_state=seed,
    ).fit(pd.DataFrame(PREDICTORS).add_prefix("x").assign(g=LEVEL), y)


def ranks(family, prior, structure, n_replicates):
    """A row per replicate and a column per quantity, scaled to (0, 1)."""
    rows = []
    for seed in range(n_replicates):
        rng = np.random.default_rng([seed, *f"{family} {prior} {structure}".encode()])
        truth, y = draw_data(rng, family, prior, structure)
        model = fit(y, family, prior, structure, seed)
        assert structure == "flat" or list(model.levels_["g"]) == list(range(N_LEVELS))
        draws = {
            name: model.posterior_[name].reshape(-1, *values.shape)
            for name, values in truth.items()
        }
        for values in truth, draws:
            values["log likelihood"] = log_likelihood(values, y, family)
        row = {}
        for name, values in draws.items():
            below = np.ravel((values < truth[name]).sum(axis=0))
            for entry in {0, len(below) - 1}:
                row[f"{name}[{entry}]"] = (below[entry] + rng.random()) / (
                    len(values) + 1
                )
        rows.append(row)
    return pd.DataFrame(rows)


def p_values(table):
    """Per quantity: of the whole distribution, of a bias, and of a wrong width."""
    scores, n = stats.norm.ppf(table), len(table)
    width = stats.chi2.cdf((scores**2).sum(axis=0), n)
    return pd.DataFrame(
        {
            "shape": [stats.kstest(table[name], "uniform").pvalue for name in table],
            "bias": 2 * stats.norm.sf(abs(scores.sum(axis=0)) / np.sqrt(n)),
            "width": 2 * np.minimum(width, 1 - width),
        },
        index=table.columns,
    )


def assert_uniform(table):
    found = p_values(table)
    assert found.min(axis=None) > FALSE_ALARM_RATE / found.size, (
        f"Not uniform:\n{found}"
    )


@pytest.mark.parametrize(
    "scenario",
    [
        ("bernoulli", "student_t", "groups"),
        ("categorical", "normal", "flat"),
        ("gaussian", "normal", "slopes"),
    ],
    ids="-".join,
)
def test_ranks_are_uniform(scenario):
    assert_uniform(ranks(*scenario, QUICK_REPLICATES))


@pytest.mark.slow
@pytest.mark.parametrize(
    "scenario", list(product(FAMILIES, COEF_PRIORS, STRUCTURES)), ids="-".join
)
def test_ranks_are_uniform_in_a_long_run(scenario):
    assert_uniform(ranks(*scenario, FULL_REPLICATES))


@pytest.mark.parametrize(("bias", "width"), [(1.2, 1.0), (0.0, 0.4), (0.0, 3.0)])
def test_the_quick_run_would_notice_a_wrong_posterior(bias, width):
    truth = stats.norm.ppf((np.arange(QUICK_REPLICATES) + 0.5) / QUICK_REPLICATES)
    table = pd.DataFrame({"coef": stats.norm.cdf(truth, bias, width)})
    with pytest.raises(AssertionError, match="Not uniform"):
        assert_uniform(table)
