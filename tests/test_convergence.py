"""R-hat and effective sample sizes equal ArviZ's."""

import arviz
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from bayeskit._convergence import convergence, plain_r_hat

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def assorted_draws(n_chains, n_draws):
    """Antithetic to sticky chains, ties, heavy tails, and chains that disagree."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(24, n_chains, n_draws))
    memory = np.linspace(-0.8, 0.99, 18)
    chain = np.arange(n_chains)[:, None]
    columns = [lfilter([1], [1, -a], e) for a, e in zip(memory, noise, strict=False)]
    columns += [
        noise[18].round(1),
        noise[19] / noise[20],
        noise[21] + chain,
        noise[22] * (1 + chain),
        1e6 + noise[23],
    ]
    return np.stack(columns, axis=-1)


def by_arviz(statistic, draws, **options):
    return [float(statistic(column, **options)) for column in np.moveaxis(draws, 2, 0)]


@pytest.mark.parametrize(
    "shape", [(4, 1000), (3, 251), (2, 30), (2, 9), (4, 4), (1, 200)]
)
def test_statistics_equal_those_of_arviz(shape):
    draws = assorted_draws(*shape)
    r_hat, bulk, tail = convergence(draws)
    assert_allclose(bulk, by_arviz(arviz.ess, draws, method="bulk"))
    assert_allclose(tail, by_arviz(arviz.ess, draws, method="tail", prob=(0.05, 0.95)))
    if len(draws) > 1:
        assert_allclose(r_hat, by_arviz(arviz.rhat, draws, method="rank"))
        centred = draws - draws.mean(axis=(0, 1))  # ArviZ loses digits to an offset
        split = by_arviz(arviz.rhat, centred, method="split")
        assert_allclose(plain_r_hat(draws), split)


def test_one_chain_is_judged_by_its_halves():
    noise = np.random.default_rng(0).normal(size=(1, 1000, 2))
    draws = noise + np.linspace(0, 1, 1000)[:, None] * [0, 3]
    for steady, drifting in (convergence(draws)[0], plain_r_hat(draws)):
        assert steady < 1.01 < 1.2 < drifting


def test_degenerate_parameters_leave_the_others_alone():
    draws = assorted_draws(4, 100)[..., :5]
    expected = np.array(convergence(draws))[:, 4]
    draws[..., 0] = 0.1
    draws[..., 1] = np.arange(4)[:, None]  # every chain is stuck
    draws[0, 3, 2:4] = np.nan, np.inf
    result = np.array(convergence(draws))
    assert_allclose(result[:, 0], [np.nan, 400, 400])
    assert result[0, 1] > 100
    assert np.isnan(result[:, 2:4]).all()
    assert_allclose(result[:, 4], expected)
    assert_allclose(plain_r_hat(draws)[:4], [np.nan, np.inf, np.nan, np.nan])


@pytest.mark.parametrize("shape", [(4, 1, 2), (4, 3, 2), (4, 100, 0)])
def test_too_little_to_judge_gives_nan(shape):
    draws = np.random.default_rng(0).normal(size=shape)
    for statistic in (*convergence(draws), plain_r_hat(draws)):
        assert_allclose(statistic, np.full(shape[2], np.nan), strict=True)
