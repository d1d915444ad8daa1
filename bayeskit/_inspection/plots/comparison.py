"""ROC and calibration curves of compared models."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from bayeskit._inspection.compare import Comparison
from bayeskit._inspection.plots import canvas
from bayeskit._problem import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_comparison(
    comparison: Comparison, *, target: Any = None, n_bins: int = 10
) -> "Figure":
    """Plot ROC and calibration curves from out-of-fold predictions.

    For regressors, the share of rows within each error takes the ROC curve's place.

    Parameters
    ----------
    comparison : Comparison
        What `compare` returned.
    target : class label, optional
        The class to set against the rest. By default the second of two classes; more
        classes are pooled.
    n_bins : int, default=10
        Points of a calibration curve, each of equally many rows.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if not isinstance(comparison, Comparison):
        raise TypeError(
            f"Expected the result of compare(); got {type(comparison).__name__}."
        )
    canvas.check_count("n_bins", n_bins)
    names, classify = list(comparison.table.index), comparison.classes is not None
    pairs = [_outcomes(comparison, name, target) for name in names]
    figure = canvas.new_figure(9.5, 4.9 + 0.12 * len(names))
    left, right = figure.subplots(1, 2)
    handles = []
    for i, (observed, predicted) in enumerate(pairs):
        style = canvas.line_style(i)
        if classify:
            x, y, _ = roc_curve(observed, predicted)
        else:
            y = np.linspace(0, 0.99, 100)
            x = np.quantile(abs(observed - predicted), y)
        handles += left.plot(x, y, markevery=(0.03 * i, 0.2), **style)
        # Decision values, from a classifier without probabilities, have no calibration.
        if not classify or (predicted.min() >= 0 and predicted.max() <= 1):
            right.plot(*_binned(observed, predicted, n_bins), **style)

    corner = float(np.mean(right.get_xlim()))
    right.axline((corner, corner), slope=1, **canvas.GUIDE)
    if classify:
        left.axline((0, 0), slope=1, **canvas.GUIDE)
        canvas.set_labels(
            left, "False positive rate", "True positive rate", "ROC curve"
        )
        figure.suptitle(_subject(comparison, target), **canvas.LITERAL)
        canvas.set_labels(
            right, "Predicted probability", "Observed share", "Calibration"
        )
    else:
        canvas.set_labels(left, "Absolute error", "Share of rows within it", "Errors")
        canvas.set_labels(right, "Predicted", "Observed mean", "Calibration")
    canvas.add_legend(figure, handles, names, loc="outside lower center", ncols=2)
    return figure


def _subject(comparison: Comparison, target: Any) -> str:
    assert comparison.classes is not None
    if target is None and len(comparison.classes) > 2:
        return "Each class against the rest, pooled"
    label = comparison.classes[1] if target is None else target
    return f"Class {canvas.shorten(label)} against the rest"


def _outcomes(comparison: Comparison, name: str, target: Any) -> tuple[Floats, Floats]:
    """Return what happened and what a model predicted, in the rows that were tested."""
    observed, predicted = comparison.y, comparison.predictions[name]
    if (classes := comparison.classes) is not None:
        observed = observed[:, None] == classes
        if target is not None or len(classes) == 2:
            k = 1 if target is None else canvas.find_class(classes.tolist(), target)
            observed, predicted = observed[:, k], predicted[:, k]
    tested = ~np.isnan(predicted)
    return observed[tested].astype(float), predicted[tested]


def _binned(observed: Floats, predicted: Floats, n_bins: int) -> Floats:
    edges = np.quantile(predicted, np.linspace(0, 1, n_bins + 1)[1:-1])
    rows = pd.DataFrame({"predicted": predicted, "observed": observed})
    return rows.groupby(np.searchsorted(edges, predicted)).mean().to_numpy().T
