"""The sampler's own choices: reruns, threads, and draws that it makes afterwards."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info, threadpool_limits

import bayeskit as bk
from bayeskit._nuts import tuning
from bayeskit._program.hidden_effects import _latent_residual
from tests.reference.simulate import simulate

SEPARATED = np.arange(10.0)[:, None], np.arange(10) >= 5


def test_an_ordinary_fit_runs_once_with_few_gradients():
    model = bk.HierarchicalLogisticRegression("g", random_state=0)
    model.fit(*simulate(600, 3, {"g": 40}))
    assert model.diagnostics_.converged
    assert model.diagnostics_.n_reruns == 0
    assert model.posterior_.sample_stats["n_steps"].mean() < 16


@pytest.mark.parametrize("seed", range(3))
def test_small_groups_with_a_large_sd_need_no_rerun(seed):
    model = bk.HierarchicalLogisticRegression("g", random_state=0)
    found = model.fit(*simulate(150, 3, {"g": 60}, sd=5, seed=seed)).diagnostics_
    assert found.converged
    assert found.n_reruns == 0


def test_a_rerun_that_would_cost_too_much_is_not_started(monkeypatch):
    model = bk.BayesianLogisticRegression(prior_scale=100, random_state=0)
    assert model.fit(*SEPARATED).diagnostics_.n_reruns > 1
    monkeypatch.setattr(tuning, "_MAX_FURTHER_WORK", 1e9)
    with pytest.warns(ConvergenceWarning, match="diverged"):
        assert model.fit(*SEPARATED).diagnostics_.n_reruns == 1


def test_divergences_bring_a_rerun_with_as_many_draws():
    model = bk.BayesianLogisticRegression(prior_scale=100, random_state=0)
    found = model.fit(*SEPARATED).diagnostics_
    assert found.n_reruns > 0
    assert found.converged
    assert model.posterior_["coef"].shape == (4, 1000, 1)


def test_a_rerun_keeps_the_target_that_the_user_chose():
    model = bk.BayesianLogisticRegression(
        prior_scale=100, target_accept=0.6, random_state=0
    )
    with pytest.warns(ConvergenceWarning, match="diverged.*target_accept"):
        model.fit(*SEPARATED)
    assert model.posterior_.sample_stats["acceptance_rate"].mean() < 0.9


def test_blas_threads_change_no_draw_and_are_restored():
    X, y = simulate(20_000, 30, family="gaussian")
    model = bk.BayesianLinearRegression(n_chains=2, random_state=0)
    draws = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            before = threadpool_info()
            draws.append(model.fit(X, y).posterior_["coef"])
            assert threadpool_info() == before
    np.testing.assert_array_equal(*draws)


@pytest.mark.parametrize(("score", "sd"), [(0.5, 1.0), (-6.0, 3.0), (4.0, 0.3)])
def test_an_integrated_effect_is_drawn_from_its_conditional(score, sd):
    rng, size = np.random.default_rng(0), 20_000
    variance = np.full(size, sd**2)
    residual, noise = _latent_residual(
        np.ones((1, 1)), np.full((1, size), score), variance, rng
    )
    share = variance / (variance + noise)
    effects = rng.normal(share * residual, np.sqrt(share * noise)).ravel()

    grid = np.linspace(-10 * sd, 10 * sd, 20_001)
    density = stats.norm.pdf(grid, scale=sd) * expit(score + grid)
    mass = integrate.cumulative_trapezoid(density, grid, initial=0)
    test = stats.kstest(effects, lambda u: np.interp(u, grid, mass / mass[-1]))
    assert test.pvalue > 1e-3


def test_nothing_but_single_row_levels():
    X, y = simulate(40, 1, {"g": 40})
    model = bk.HierarchicalLogisticRegression(
        "g", fit_intercept=False, group_prior="normal", random_state=0
    ).fit(X[["g"]], y)
    # One observation of a symmetric effect says nothing of its sd.
    assert np.median(model.posterior_["sd(g)"]) == pytest.approx(
        stats.halfnorm(scale=2.5).median(), rel=0.15
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_chains_start_although_scores_could_overflow():
    X, y = simulate(40, 200)
    model = bk.BayesianLogisticRegression(
        prior_scale=1000, n_chains=1, n_draws=20, random_state=0
    )
    assert model.fit(X, y).score(X, y) == 1
