"""The interval plot of a fit's coefficients."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayeskit._inspection.parameters import coef_draws, collect, slopes
from bayeskit._inspection.plots import canvas
from bayeskit._inspection.summary import estimates
from bayeskit._inspection.units import Units
from bayeskit._inspection.unwrap import unwrap

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_coefficients(
    model: Any,
    *,
    prob: float = 0.95,
    units: str = "raw",
    odds_ratio: bool = False,
    max_rows: int = canvas.MAX_ROWS,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot each coefficient with its interval, as in `summary`.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted, and ending in a bayeskit estimator.
    prob : float, default=0.95
        Mass of the intervals.
    units : {"raw", "standardized"}, default="raw"
        ``"standardized"`` makes predictors of different units comparable.
    odds_ratio : bool, default=False
        Plot odds ratios, on a logarithmic axis.
    max_rows : int, default=60
        Of more coefficients than this, plot those most clearly different from zero.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    canvas.check_count("max_rows", max_rows)
    fit = unwrap(model)
    parameters = collect(fit, slopes(fit, Units.of(fit, units), coef_draws(fit)))
    if not parameters.names:
        raise ValueError("This model has no coefficients. See plot_groups.")
    table = estimates(fit, parameters, prob, odds_ratio)
    fit.warn_if_uncalibrated()
    title = f"{'Median' if odds_ratio else 'Mean'} and {canvas.percent(prob)} interval"
    if len(table) > max_rows:
        title += f"\nof the {max_rows} clearest effects among {len(table):,}"
        sd = parameters.flat.std(axis=0)
        clarity = abs(parameters.flat.mean(axis=0)) / np.where(sd > 0, sd, np.inf)
        table = table.iloc[np.sort(np.argsort(-clarity)[:max_rows])]
    if odds_ratio and not np.isfinite(table + 1 / table).all(axis=None):
        raise ValueError(
            "Some odds ratios per raw unit are too extreme to draw. Use "
            'units="standardized".'
        )

    ax = ax or canvas.new_figure(7.5, canvas.rows_height(len(table))).subplots()
    names = canvas.shorten_all(table.index)
    canvas.draw_intervals(ax, names, table.iloc[:, 0], table["lower"], table["upper"])
    ax.axvline(1 if odds_ratio else 0, **canvas.GUIDE)
    if odds_ratio:
        canvas.log_scale(ax, "x")
    what = "Odds ratio" if odds_ratio else f"Change in {canvas.linear_scale(fit)}"
    per = "unit" if units == "raw" else "standard deviation"
    canvas.set_labels(ax, f"{what} per {per}", "Predictor", title)
    return ax
