"""Leave-one-out cross-validation from a single fit."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeskit._inspection.new_rows import row_index
from bayeskit._inspection.observed import Observed
from bayeskit._inspection.unwrap import unwrap
from bayeskit._posterior.likelihood import Misfit
from bayeskit._posterior.psis import MIN_DRAWS, leave_out


@dataclass(frozen=True, eq=False, repr=False)
class LooResult:
    """The result of `loo`.

    Attributes
    ----------
    elpd : float
        The sum over observations of the log density of each, as predicted without it.
        Higher is better.
    se : float
        The standard error of ``elpd``.
    p_loo : float
        The effective number of parameters: how far ``elpd`` falls below the same sum
        without leaving anything out.
    pointwise : DataFrame
        A row per row of X. ``elpd``, ``p_loo`` and ``pareto_k`` are those of one
        observation, and ``weight`` is how often it counts in the totals. A row of no
        weight has NaN.
    good_k : float
        The largest Pareto k that is reliable with this number of draws.
    """

    elpd: float
    se: float
    p_loo: float
    pointwise: pd.DataFrame
    good_k: float

    @property
    def n_unreliable(self) -> int:
        """The number of rows whose Pareto k is above ``good_k``."""
        return int((self.pointwise["pareto_k"] > self.good_k).sum())

    def __repr__(self) -> str:
        return (
            f"elpd {self.elpd:.1f} (se {self.se:.1f}), p_loo {self.p_loo:.1f}; "
            f"Pareto k is above {self.good_k:.2f} in {self.n_unreliable:,} of "
            f"{len(self.pointwise):,} rows"
        )


def loo(
    model: Any, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> LooResult:
    """Estimate how well each observation would be predicted had it been left out.

    This is Pareto-smoothed importance sampling (PSIS-LOO), which needs no refit. Rows
    are taken in blocks, so memory does not grow with rows times draws.

    One observation is left out at a time: one of the three in a row of weight 3, and
    the whole of a row whose weight is below 1. Its group stays in, as do the earlier
    steps of a pipeline; `compare` scores predictions for new groups. Densities
    are those of the raw target, so fits with different transforms of y can be compared.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted, and ending in a bayeskit estimator.
    X, y, sample_weight
        What was passed to ``fit``, in any row order.

    Returns
    -------
    LooResult
        With the attributes ``elpd``, its standard error ``se``, the effective number of
        parameters ``p_loo``, and ``pointwise``: a DataFrame with each row's ``elpd``,
        ``p_loo``, ``pareto_k`` and ``weight``.

    Raises
    ------
    ValueError
        If the data are not the training data.

    Warns
    -----
    UserWarning
        If a Pareto k is too high for the estimate to be trusted.

    Examples
    --------
    >>> import bayeskit as bk
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = bk.BayesianLinearRegression(random_state=0).fit(X, y)
    >>> round(bk.loo(model, X, y).elpd, -1)
    -2400.0
    """
    fit = unwrap(model)
    n_draws = fit.estimator.posterior_.n_draws
    if n_draws < MIN_DRAWS:
        raise ValueError(
            f"loo needs at least {MIN_DRAWS} draws, and is reliable with thousands; "
            f"this fit has {n_draws}. Fit again with a larger n_draws."
        )
    data = Observed(fit, X, y, sample_weight)
    kept = np.flatnonzero(data.weight)
    power = data.weight / np.maximum(data.count, 1)
    figures = np.full((len(data.y), 3), np.nan)
    for batch, linear in data.linear_draws(kept):
        rows = kept[batch.positions]
        misfit = Misfit.of(data.posterior, linear, data.y[rows])
        figures[rows] = leave_out(misfit, power[rows])

    left_out, in_sample, k = figures.T
    elpd, p_loo = left_out + data.log_jacobian, in_sample - left_out
    count = data.count[kept]
    total, n = count @ elpd[kept], count.sum()
    variance = count @ (elpd[kept] - total / n) ** 2 / (n - 1) if n > 1 else np.nan
    result = LooResult(
        elpd=float(total),
        se=float(np.sqrt(n * variance)),
        p_loo=float(count @ p_loo[kept]),
        pointwise=pd.DataFrame(
            {"elpd": elpd, "p_loo": p_loo, "pareto_k": k, "weight": data.count},
            row_index(X),
        ),
        good_k=min(1 - 1 / float(np.log10(n_draws)), 0.7),
    )
    if result.n_unreliable:
        warnings.warn(
            f"Pareto k is above {result.good_k:.2f} in {result.n_unreliable:,} of "
            f"{len(kept):,} rows, which sway the fit too much for loo to leave them "
            "out, so elpd may be too high. Find them in pointwise['pareto_k'], or "
            "cross-validate with bayeskit.compare.",
            stacklevel=2,
        )
    return result
