"""Hand-built posteriors against brute force."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import expit, log_expit, logsumexp, softmax

from bayeskit._design.encoding import Rows
from bayeskit._logistic_normal import log_mean_expit
from bayeskit._posterior import make_posterior
from tests.handmade import (
    CENTER,
    UNIT,
    linear_from_names,
    make_draws,
    make_encoding,
    make_moments,
    make_rows,
)

MAKERS = {
    "draws": make_draws,
    "moments": make_moments,
    "projected": lambda *args, **kwargs: make_moments(*args, **kwargs, projected=True),
}
every_kind = pytest.mark.parametrize("kind", MAKERS)
every_family = pytest.mark.parametrize(
    "family", ["bernoulli", "categorical", "gaussian"]
)


def build(kind, family, **options):
    return make_posterior(MAKERS[kind](family, **options), make_encoding(family))


def predict(posterior, rows):
    if "sigma" in posterior:
        return np.column_stack(posterior.mean_and_sd(rows))
    return posterior.log_proba(rows)


def subset(rows, index):
    return Rows(rows.X[index], tuple(levels[index] for levels in rows.levels))


def brute_force_proba(posterior, rows, repeats):
    mean, variance = linear_from_names(posterior, rows)
    if mean.shape[2] == 1:
        second = np.exp(log_mean_expit(mean, variance)).mean(axis=0)
        return np.hstack([1 - second, second])
    rng, total = np.random.default_rng(0), 0
    for _ in range(repeats):
        noise = np.sqrt(variance) * rng.normal(size=(len(mean), 1, 3))
        total += softmax(mean + noise, axis=2) + softmax(mean - noise, axis=2)
    return total.mean(axis=0) / (2 * repeats)


@every_kind
@every_family
def test_names_shapes_and_pickling(kind, family):
    posterior = build(kind, family, n_draws=10)
    lead = (2, 5) if kind == "draws" else (1, 10)
    classes = (3,) if family == "categorical" else ()
    axes = {"intercept": (), "coef": (4,), "cor(intercept,b|g)": ()}
    for label, n_levels in [("g", 5), ("b|g", 5), ("h", 3)]:
        axes |= {f"sd({label})": (), f"effect({label})": (n_levels,)}
    shapes = {name: lead + shape + classes for name, shape in axes.items()}
    shapes |= {"prior_scale": lead} | ({"sigma": lead} if family == "gaussian" else {})
    assert {name: value.shape for name, value in posterior.items()} == shapes

    stored = pickle.dumps(posterior)
    predict(posterior, make_rows(9, 0.5))
    assert pickle.dumps(posterior) == stored
    assert b"pandas" not in stored
    loaded = pickle.loads(stored)
    for name in reversed(list(loaded)):
        assert_array_equal(loaded[name], posterior[name])
    arrays = [*loaded.values(), *loaded.sample_stats.values(), loaded.mean_coef]
    assert not any(array.flags.writeable for array in arrays)


def test_raw_draws_give_the_standard_model():
    draws, rows = make_draws("gaussian", 10), make_rows(20, 0)
    posterior = make_posterior(draws, make_encoding("gaussian"))
    Z, (g, h) = (rows.X - CENTER) / UNIT, rows.levels
    expected = draws.intercept + draws.coef[..., 0] @ Z.T + draws.effects[1][:, h, 0, 0]
    expected += draws.effects[0][:, g, 0, 0] + Z[:, 1] * draws.effects[0][:, g, 1, 0]
    assert_allclose(linear_from_names(posterior, rows)[0][..., 0], 10 + 3 * expected)
    assert_allclose(posterior["sigma"].ravel(), 3 * draws.spread.sigma)
    assert_allclose(posterior.mean_coef[:, 0], posterior["coef"].mean(axis=(0, 1)))
    assert_allclose(posterior.mean_intercept, posterior["intercept"].mean())


@pytest.mark.parametrize("family", ["bernoulli", "categorical"])
def test_known_levels_get_the_mean_over_draws(family):
    posterior, rows = build("draws", family), make_rows(100, 0)
    expected = brute_force_proba(posterior, rows, repeats=1)
    assert_allclose(np.exp(posterior.log_proba(rows)), expected, rtol=0, atol=2e-8)
    if family == "bernoulli":
        exact = expit(linear_from_names(posterior, rows)[0][..., 0]).mean(axis=0)
        assert_allclose(np.exp(posterior.log_proba(rows)[:, 1]), exact, rtol=1e-9)


@pytest.mark.parametrize("sd", [0.1, 1.0, 10.0])
@pytest.mark.parametrize(
    ("family", "n_draws", "error"),
    [("bernoulli", 4000, 2e-5), ("bernoulli", 20, 2e-4), ("categorical", 1000, 5e-3)],
)
def test_unseen_levels_are_integrated_out_of_draws(family, n_draws, error, sd):
    posterior, rows = build("draws", family, n_draws=n_draws, sd=sd), make_rows(16, 0.6)
    expected = brute_force_proba(posterior, rows, repeats=100)
    assert_allclose(np.exp(posterior.log_proba(rows)), expected, rtol=0, atol=error)


@pytest.mark.parametrize("kind", ["moments", "projected"])
@pytest.mark.parametrize(
    ("family", "error"), [("bernoulli", 3e-3), ("categorical", 7e-3)]
)
def test_quadrature_agrees_with_the_draws_made_on_access(kind, family, error):
    posterior, rows = build(kind, family, n_draws=50_000), make_rows(12, 0.4)
    expected = brute_force_proba(posterior, rows, repeats=1)
    assert_allclose(np.exp(posterior.log_proba(rows)), expected, rtol=0, atol=error)


@pytest.mark.parametrize("sd", [0.3, 1.0, 10.0])
def test_merging_draws_of_the_scales_changes_little(sd):
    moments, rows = make_moments("bernoulli", sd=sd), make_rows(40, 0.7)

    def certain(block):
        return replace(block, loading=0 * block.loading, noise=0 * block.noise)

    moments = replace(
        moments,
        intercept=certain(moments.intercept),
        coef=certain(moments.coef),
        effects=tuple(map(certain, moments.effects)),
    )
    posterior = make_posterior(moments, make_encoding("bernoulli"))
    expected = brute_force_proba(posterior, rows, repeats=1)
    assert_allclose(np.exp(posterior.log_proba(rows)), expected, rtol=0, atol=1e-3)


@every_kind
def test_a_regressors_sd_holds_every_source_of_variance(kind):
    posterior, rows = build(kind, "gaussian", n_draws=50_000), make_rows(30, 0.3)
    linear, unseen = linear_from_names(posterior, rows)
    variance = (
        linear.var(axis=0) + unseen.mean(axis=0) + np.mean(posterior["sigma"] ** 2)
    )
    mean, sd = posterior.mean_and_sd(rows)
    error = 1e-9 if kind == "draws" else 0.015  # three Monte Carlo errors
    assert_allclose((mean - linear.mean(axis=0)[:, 0]) / sd, 0, atol=error)
    assert_allclose(sd, np.sqrt(variance[:, 0]), rtol=error)


@every_kind
@every_family
def test_a_row_is_predicted_alike_in_any_company_or_container(kind, family):
    posterior, rows = build(kind, family, n_draws=2000), make_rows(300, 0.3)
    together = predict(posterior, rows)
    order = np.random.default_rng(0).permutation(300)
    assert_allclose(
        predict(posterior, subset(rows, order)), together[order], rtol=1e-10
    )
    for row in range(8):
        assert_allclose(
            predict(posterior, subset(rows, [row]))[0], together[row], 1e-10
        )
    stored_sparse = replace(rows, X=csr_array(rows.X))
    assert_allclose(predict(posterior, stored_sparse), together, rtol=1e-10)


@every_kind
@pytest.mark.parametrize("container", [np.array, csr_array])
def test_columns_far_from_zero_lose_nothing(kind, container):
    result, rows = MAKERS[kind]("bernoulli", 100), make_rows(30, 0.3)
    X, center = np.round(rows.X * 64) / 64, np.round(CENTER)
    near, far = (
        make_posterior(result, make_encoding("bernoulli", center + shift)).log_proba(
            replace(rows, X=container(X + shift))
        )
        for shift in (0, 1e12)
    )
    assert_allclose(far, near, rtol=1e-11)


@every_kind
@pytest.mark.parametrize("family", ["bernoulli", "categorical"])
def test_extreme_rows_get_finite_log_probabilities(kind, family):
    posterior, rows = build(kind, family, n_draws=200), make_rows(120, 0.4)
    size = np.geomspace(1, 1e300, 120)[:, None] ** np.linspace(0.1, 1, 120)[:, None]
    log_proba = posterior.log_proba(replace(rows, X=rows.X * size))
    assert np.isfinite(log_proba).all()
    assert_allclose(np.exp(log_proba).sum(axis=1), 1, rtol=1e-12)


@pytest.mark.parametrize("unseen", [0, 1])
def test_tails_are_ordered_and_accurate(unseen):
    draws = make_draws("bernoulli", 200)
    draws = replace(draws, coef=1 + 0.1 * draws.coef)
    posterior = make_posterior(draws, make_encoding("bernoulli"))
    X = np.tile(CENTER, (161, 1))
    X[:, 0] += np.sinh(np.linspace(-40, 40, 161))
    rows = Rows(X, (np.full(161, -unseen),) * 2)
    log_proba = posterior.log_proba(rows)
    assert (np.diff(log_proba[:, 1] - log_proba[:, 0]) > 0).all()
    mean, variance = (part[..., 0] for part in linear_from_names(posterior, rows))
    for column, sign in enumerate([-1, 1]):
        terms = (
            log_mean_expit(sign * mean, variance) if unseen else log_expit(sign * mean)
        )
        expected = logsumexp(terms, axis=0, b=1 / 200)
        error = 0.02 if unseen else 1e-8
        assert_allclose(log_proba[:, column], expected, rtol=1e-9, atol=error)


@every_kind
def test_some_levels_and_summaries_match_the_whole_mapping(kind):
    posterior = build(kind, "categorical", n_draws=20_000)
    names = ["effect(g)", "effect(b|g)"]
    whole = np.stack([posterior[name].reshape(-1, 5, 3) for name in names], axis=2)
    assert_allclose(posterior.effect_draws("g", [4, 1]), whole[:, [4, 1]], atol=1e-12)
    mix = np.array([[1.0, -39.0], [0.0, 2.0]])
    draws = mix @ whole
    sd = draws.std(axis=0, ddof=1)
    expected = [draws.mean(axis=0), sd, *np.quantile(draws, [0.1, 0.9], axis=0)]
    errors = (np.array(posterior.effect_summary("g", 0.8, mix)) - expected) / sd
    assert np.abs(errors).max() < (1e-9 if kind == "draws" else 0.05)


@pytest.mark.parametrize("kind", ["draws", "moments"])
def test_memory_does_not_grow_with_rows_times_draws(kind):
    posterior, rows = build(kind, "bernoulli"), make_rows(10_000, 0.2)
    tracemalloc.start()
    posterior.log_proba(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000 * 4000 * 8 / 5
