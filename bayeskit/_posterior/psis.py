"""Pareto-smoothed importance sampling, for many rows at once.

The method is that of Vehtari, Simpson, Gelman, Yao and Gabry (2024), with the values
of ArviZ at a relative efficiency of one.
"""

from math import ceil

import numpy as np
from scipy.special import logsumexp, softmax

from bayeskit._problem import Floats

MIN_DRAWS = 25  # for a tail of five


def leave_out(log_lik: Floats, power: Floats) -> Floats:
    """Return (row, 3) left-out and in-sample log predictive densities, and Pareto k."""
    n = log_lik.shape[1]
    m = ceil(min(n / 5, 3 * n**0.5))
    log_lik.sort(axis=1)
    log_ratio = -power[:, None] * (log_lik - log_lik[:, :1])
    ratio = np.exp(log_ratio[:, m::-1])
    x = ratio[:, 1:] - ratio[:, :1]
    size = 30 + int(m**0.5)
    c = np.sqrt(size / (np.arange(size) + 0.5)) - 1
    b = 1 / x[:, -1:] - c / (3 * x[:, int(m / 4 + 0.5) - 1, None])
    k = np.log1p(-b[..., None] * x[:, None]).mean(axis=2)
    b = np.vecdot(b, softmax(m * (np.log(-b / k) - k - 1), axis=1))[:, None]
    k = np.log1p(-b * x).mean(axis=1, keepdims=True)
    sigma, k = -k / b, (m * k + 5) / (m + 10)
    tail = sigma / k * np.expm1(-k * np.log1p(-(np.arange(m) + 0.5) / m))
    log_ratio[:, m - 1 :: -1] = np.minimum(np.log(tail + ratio[:, :1]), 0)
    elpd = logsumexp(log_ratio + log_lik, axis=1) - logsumexp(log_ratio, axis=1)
    return np.column_stack([elpd, logsumexp(log_lik, axis=1) - np.log(n), k[:, 0]])
