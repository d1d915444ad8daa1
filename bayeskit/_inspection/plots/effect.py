"""The fitted curve over one predictor."""

from numbers import Integral
from reprlib import repr as brief
from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from bayeskit._design.table import Table, describe_non_numbers, to_floats
from bayeskit._inspection.intervals import describe, tail_probabilities
from bayeskit._inspection.parameters import class_labels
from bayeskit._inspection.plots import canvas
from bayeskit._inspection.predictions import predict_draws
from bayeskit._inspection.scores import take_rows
from bayeskit._inspection.unwrap import Unwrapped, unwrap
from bayeskit._problem import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID_POINTS = 30
_FEW_VALUES = 5
_MAX_DRAWS = 2000  # more would not visibly move a band


def plot_effect(
    model: Any,
    X: Any,
    predictor: str | int,
    *,
    prob: float = 0.95,
    target: Any = None,
    max_rows: int = 300,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot the average prediction, with its band, as one column of X varies.

    At each value the column is set to that value in every row, while the other columns
    and the groups stay as they are: a partial dependence. The column goes through the
    whole pipeline, so splines and other transforms show as one curve.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted, and ending in a bayeskit estimator.
    X : array, sparse matrix or data frame
        The rows to average over, as ``model`` takes them.
    predictor : str or int
        The name or position of a column of X. Categories, and numbers with at most
        five values, are drawn as intervals; of many categories, the commonest 60.
    prob : float, default=0.95
        Mass of the band.
    target : class label, optional
        The class whose probability is shown. By default the second of two classes, and
        all of three or more.
    max_rows : int, default=300
        Of more rows than this, a fixed random sample is used.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    tail_probabilities(prob)
    canvas.check_count("max_rows", max_rows)
    fit, table = unwrap(model), Table(X)
    position = _find_column(table, predictor)
    column = table.column(position)
    grid, continuous = _grid(column, table.name(position))
    rows = np.sort(np.random.default_rng(0).permutation(table.n_rows)[:max_rows])
    sample = take_rows(table.source, rows)
    n_draws = min(fit.estimator.posterior_.n_draws, _MAX_DRAWS)
    changed = (_with_value(sample, position, value) for value in grid)
    averages = [predict_draws(model, X, n_draws=n_draws).mean(axis=1) for X in changed]
    curves, what = _curves(fit, np.stack(averages, axis=1), target)
    fit.warn_if_uncalibrated()

    name = table.name(position)
    title = f"Average prediction and {canvas.percent(prob)} interval"
    figures = [describe(draws, prob) for draws in curves.values()]
    width = 7.5 if len(curves) == 1 else 9.5  # with room for a legend
    if continuous:
        ax = ax or canvas.new_figure(width, 4.5).subplots()
        handles = _draw_curves(ax, grid, figures, to_floats(column)[rows])
        canvas.set_labels(ax, canvas.shorten(name, 50), what, title)
    else:
        if len(grid) < (n_values := column.nunique()):
            title += f"\nof the {len(grid)} commonest values among {n_values:,}"
        height = canvas.rows_height(len(grid) * (len(curves) + 1) // 2)
        ax = ax or canvas.new_figure(width, height).subplots()
        handles = canvas.draw_intervals(
            ax,
            canvas.shorten_all(grid),
            *([f[key] for f in figures] for key in ("mean", "lower", "upper")),
        )
        canvas.set_labels(ax, what, canvas.shorten(name, 24), title)
    if len(curves) > 1:
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "title": "Class"}
        canvas.add_legend(ax, handles, curves, 24, **place)
    return ax


def _find_column(table: Table, predictor: str | int) -> int:
    names = list(map(table.name, range(table.n_columns)))
    if predictor in names:
        return names.index(predictor)
    if isinstance(predictor, Integral) and -len(names) <= predictor < len(names):
        return int(predictor) % len(names)
    raise ValueError(f"{predictor!r} is not a column of X, which has {brief(names)}.")


def _grid(column: pd.Series, name: str) -> tuple[list[Any], bool]:
    """Return the values to predict at, and whether those between can occur."""
    counts = column.value_counts()
    counts = counts[counts > 0]
    if counts.empty:
        raise ValueError(f"The column {name!r} has only missing values.")
    if describe_non_numbers(column) or len(counts) <= _FEW_VALUES:
        return counts.iloc[: canvas.MAX_ROWS].sort_index().index.tolist(), False
    values = np.sort(to_floats(pd.Series(counts.index)))
    if len(values) > _GRID_POINTS:
        whole = (values % 1 == 0).all()
        values = np.linspace(values[0], values[-1], _GRID_POINTS)
        values = np.unique(values.round()) if whole else values
    return values.tolist(), True


def _with_value(X: Any, position: int, value: Any) -> Any:
    """Return a copy of X in which one column holds one value."""
    if isinstance(X, pd.DataFrame):
        dtype = X.dtypes.iloc[position]
        kept = dtype if isinstance(dtype, pd.CategoricalDtype) else None
        X = X.copy()
        X.isetitem(position, pd.Series(value, X.index, kept))
        return X
    if nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        constant = nw.lit(value).alias(frame.columns[position])
        return frame.with_columns(constant).to_native()
    # Every value of the grid fits the dtype: that of a whole-number column is whole.
    copy = X.tolil() if sparse.issparse(X) else X.copy()
    copy[:, position] = value
    return copy.tocsr() if sparse.issparse(X) else copy


def _curves(
    fit: Unwrapped, draws: Floats, target: Any
) -> tuple[dict[Any, Floats], str]:
    """Return the (draw, value) arrays to show, by class, and what they measure."""
    if fit.encoding.family == "gaussian":
        return {None: draws}, "Predicted y"
    classes = fit.estimator.classes_.tolist()
    if not class_labels(fit):
        draws = np.stack([1 - draws, draws], axis=-1)
        target = classes[1] if target is None else target
    if target is None:
        return {label: draws[..., k] for k, label in enumerate(classes)}, "Probability"
    k = canvas.find_class(classes, target)
    return {target: draws[..., k]}, f"Probability of class {canvas.shorten(target, 24)}"


def _draw_curves(
    ax: "Axes", grid: list[float], figures: list[dict[str, Floats]], seen: Floats
) -> list[Any]:
    handles = []
    for i, curve in enumerate(figures):
        style = canvas.line_style(i)
        ax.fill_between(
            grid, curve["lower"], curve["upper"], color=style["color"], alpha=0.2, lw=0
        )
        style |= {"markevery": (0.03 * i, 0.2)} if len(figures) > 1 else {"marker": ""}
        handles += ax.plot(grid, curve["mean"], **style)
    ax.locator_params(axis="x", nbins=7)
    # A rug shows where the data lie, and so where the curve is a guess.
    foot = ax.get_xaxis_transform()
    ax.plot(seen, np.zeros(len(seen)), "|", color="0.3", markersize=12, transform=foot)
    return handles
