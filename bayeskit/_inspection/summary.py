"""The table of a fit's parameters."""

from typing import Any

import numpy as np
import pandas as pd

from bayeskit._convergence import convergence
from bayeskit._inspection.intervals import describe, describe_odds
from bayeskit._inspection.parameters import Parameters, population
from bayeskit._inspection.units import Units
from bayeskit._inspection.unwrap import Unwrapped, unwrap


def summary(
    model: Any, *, prob: float = 0.95, units: str = "raw", odds_ratio: bool = False
) -> pd.DataFrame:
    """Summarise the posterior of the intercept, coefficients and spreads.

    Scalers in a pipeline are undone draw by draw, so names and units are those of the
    raw data. The outputs of a step that cannot be undone appear under their own names,
    such as ``pca0`` or ``log1p(income)``. A one-hot block with a column for every
    category is reported against its commonest one (``port_Q vs S``), and the intercept
    is then that category's. A target that was scaled is restored too; one that went
    through a logarithm or the like keeps that scale.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted, and ending in a bayeskit estimator. Pass the whole pipeline: its last
        step alone knows only the scaled columns.
    prob : float, default=0.95
        Mass of the central interval from ``lower`` to ``upper``.
    units : {"raw", "standardized"}, default="raw"
        ``"standardized"`` gives effects per standard deviation of each predictor, and
        intercepts at the predictors' means. The target keeps its unit.
    odds_ratio : bool, default=False
        In classifiers, give only the intercept and coefficients, exponentiated, with
        ``median`` in place of ``mean`` and ``sd``. With three or more classes the odds
        are those of a class against the geometric mean of all classes.

    Returns
    -------
    DataFrame
        A row per parameter (``name[class]`` with three or more classes), and columns
        ``mean``, ``sd``, ``lower``, ``upper``, ``ess_bulk``, ``ess_tail`` and
        ``r_hat``. The last three are NaN for an approximate fit.
    """
    fit = unwrap(model)
    parameters = population(fit, Units.of(fit, units), with_spreads=not odds_ratio)
    table = estimates(fit, parameters, prob, odds_ratio)
    fit.warn_if_uncalibrated()
    r_hat = bulk = tail = np.full(len(table), np.nan)
    if fit.estimator.posterior_.sample_stats:
        r_hat, bulk, tail = convergence(parameters.draws)
    return table.assign(ess_bulk=bulk, ess_tail=tail, r_hat=r_hat)


def estimates(
    fit: Unwrapped, parameters: Parameters, prob: float, odds_ratio: bool
) -> pd.DataFrame:
    """Return the columns of a summary that need no diagnostics."""
    if odds_ratio and fit.encoding.family == "gaussian":
        raise ValueError("A regressor has no odds. Leave odds_ratio=False.")
    columns = (describe_odds if odds_ratio else describe)(parameters.flat, prob)
    return pd.DataFrame(columns, index=pd.Index(parameters.names, name="parameter"))
