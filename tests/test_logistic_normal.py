"""The logistic-normal integral against brute-force integration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, log_expit, logsumexp, ndtr

from bayeskit._logistic_normal import (
    PROBIT_ERROR,
    PROBIT_SLOPES,
    PROBIT_WEIGHTS,
    log_mean_expit,
    log_mean_expit_slopes,
)

TAIL_ERROR = 1e-4
SLOPE_ERROR = 2e-7
VARIANCES = [0.0, 1e-8, 1e-3, 0.029, 0.031, 0.5, 4.0, 30.0, 400.0]


def integrate(mean, variance):
    """Return log Z, its slope and its curvature by the trapezoidal rule."""
    z = np.linspace(-40, 40, 8001)
    x = mean[:, None] + np.sqrt(variance) * z
    log_terms = log_expit(x) - z**2 / 2 - logsumexp(-(z**2) / 2)
    log_mass = logsumexp(log_terms, axis=1)
    tilted, q = np.exp(log_terms - log_mass[:, None]), expit(-x)
    slope = (tilted * q).sum(axis=1)
    curvature = (tilted * (q * expit(x) - (q - slope[:, None]) ** 2)).sum(axis=1)
    return log_mass, slope, curvature


def test_the_mixture_is_the_logistic_function():
    x = np.linspace(-60, 60, 48001)
    mixture = ndtr(np.outer(x, PROBIT_SLOPES)) @ PROBIT_WEIGHTS
    assert np.abs(mixture - expit(x)).max() < PROBIT_ERROR
    assert PROBIT_WEIGHTS.min() > 0
    assert PROBIT_WEIGHTS.sum() == pytest.approx(1, abs=1e-15)


@pytest.mark.parametrize("variance", VARIANCES)
def test_values_match_integration_in_the_middle_and_the_tails(variance):
    mean = np.r_[np.linspace(-12, 12, 49), -600, -100, -30, -variance / 2]
    expected = integrate(mean, variance)[0]
    actual = log_mean_expit(mean, variance)
    assert_allclose(np.exp(actual), np.exp(expected), rtol=0, atol=PROBIT_ERROR)
    assert_allclose(actual, expected, rtol=0, atol=TAIL_ERROR)


@pytest.mark.parametrize("variance", VARIANCES)
def test_slopes_match_integration(variance):
    mean = np.r_[np.linspace(-12, 12, 49), -100, -30, 30, 100]
    _, slope, curvature = integrate(mean, variance)
    actual = log_mean_expit_slopes(mean, variance)
    assert_allclose(actual[0], slope, rtol=TAIL_ERROR)
    assert_allclose(actual[1], curvature, rtol=TAIL_ERROR, atol=SLOPE_ERROR)


def test_extreme_arguments_give_a_proper_update():
    size = np.geomspace(1e-3, 1e4, 300)
    mean = np.r_[-size[::-1], 0, size]
    variance = np.r_[0, np.geomspace(1e-12, 1e6, 100)][:, None]
    value = log_mean_expit(mean, variance)
    slope, curvature = log_mean_expit_slopes(mean, variance)
    assert np.isfinite(value).all()
    assert (np.diff(value) >= 0).all()
    assert ((slope >= 0) & (slope <= 1)).all()
    assert ((curvature >= 0) & (curvature * variance < 1)).all()


def test_slopes_do_not_depend_on_their_neighbours():
    rng = np.random.default_rng(0)
    mean, variance = rng.normal(0, 3, 9000), 10 ** rng.uniform(-4, 1, 9000)
    together = np.array(log_mean_expit_slopes(mean, variance))
    alone = [log_mean_expit_slopes(mean[i], variance[i]) for i in range(0, 9000, 45)]
    assert_allclose(together[:, ::45].T, alone, rtol=0, atol=SLOPE_ERROR)
