"""The plot of how a term's levels differ, and how small ones are shrunk."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeskit._inspection.groups import find_effect, find_term, term_table
from bayeskit._inspection.intervals import tail_probabilities
from bayeskit._inspection.parameters import class_labels
from bayeskit._inspection.plots import canvas
from bayeskit._inspection.unwrap import unwrap

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot_groups(
    model: Any,
    term: Any = None,
    *,
    effect: str = "intercept",
    target: Any = None,
    prob: float = 0.95,
) -> "Figure":
    """Plot the effects of a term's levels: in order, and against their size.

    Levels with few rows are pulled towards zero, which the second panel shows. Up to
    60 levels are named; more are drawn by rank.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted, and ending in a hierarchical estimator.
    term : str or tuple of str, optional
        By default, the first.
    effect : str, default="intercept"
        Or a predictor whose slope varies in this term.
    target : class label, optional
        With three or more classes, the one to show; by default the first.
    prob : float, default=0.95
        Mass of the intervals.

    Returns
    -------
    matplotlib.figure.Figure
    """
    tail_probabilities(prob)
    fit = unwrap(model)
    position = find_term(fit, term)
    find_effect(fit, position, effect)
    fit.warn_if_uncalibrated()
    table = term_table(fit, position, prob)
    table = table[table["effect"] == effect]
    name = canvas.shorten(fit.term_names[position])
    title = f"Effects of {name}"
    if classes := class_labels(fit):
        label = classes[0 if target is None else canvas.find_class(classes, target)]
        table = table[table["class"] == label]
        title += f" on class {canvas.shorten(label)}"
    elif target is not None:
        raise ValueError("Only three or more classes have a target. Leave it out.")
    table = table.sort_values("mean", ascending=False)

    named = len(table) <= canvas.MAX_ROWS
    figure = canvas.new_figure(10, max(canvas.rows_height(named * len(table)), 4.5))
    left, right = figure.subplots(1, 2, sharex=True)
    if named:
        names = canvas.shorten_all(map(_level_name, table["level"]))
        canvas.draw_intervals(
            left, names, table["mean"], table["lower"], table["upper"]
        )
    else:
        _draw_by_rank(left, table)
    _draw_by_size(right, table, named)

    what = (
        "Intercept" if effect == "intercept" else f"{canvas.shorten(effect, 24)} slope"
    )
    per = "" if effect == "intercept" else " per unit"
    x_label = f"{what}\nminus overall ({canvas.linear_scale(fit)}{per})"
    y_label = "Level" if named else f"Rank among {len(table):,} levels"
    canvas.set_labels(
        left, x_label, y_label, f"Mean and {canvas.percent(prob)} interval"
    )
    canvas.set_labels(right, x_label, "Rows in the level", "Mean by size")
    for ax in (left, right):
        ax.axvline(0, **canvas.GUIDE)
        ax.locator_params(axis="x", nbins=6)
    figure.suptitle(title, **canvas.LITERAL)
    return figure


def _level_name(level: Any) -> str:
    parts = level if isinstance(level, tuple) else (level,)
    return ":".join("(missing)" if pd.isna(part) else str(part) for part in parts)


def _draw_by_rank(ax: "Axes", table: pd.DataFrame) -> None:
    rank = np.arange(1, len(table) + 1)
    ax.hlines(
        rank,
        table["lower"],
        table["upper"],
        color="0.75",
        linewidth=0.5,
        rasterized=True,
        zorder=-1,  # behind the line at zero
    )
    ax.plot(table["mean"], rank, color="C0", linewidth=2)
    ax.set_ylim(len(table) + 1, 0)


def _draw_by_size(ax: "Axes", table: pd.DataFrame, few: bool) -> None:
    area, alpha = (20, 1.0) if few else (6, 0.35)
    ax.scatter(
        table["mean"], table["size"], area, alpha=alpha, lw=0, rasterized=not few
    )
    if table["size"].max() > 20 * table["size"].min():
        canvas.log_scale(ax, "y")
    else:
        ax.set_ylim(0, 1.1 * table["size"].max())
        ax.locator_params(axis="y", integer=True)
