"""The average change in the prediction when one predictor changes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayeskit._inspection.intervals import describe, tail_probabilities
from bayeskit._inspection.new_rows import NewRows, choose_draws
from bayeskit._inspection.parameters import class_labels
from bayeskit._inspection.predictions import raw_target
from bayeskit._inspection.unwrap import Unwrapped, unwrap
from bayeskit._posterior.averages import Switch, curved_changes, linear_changes
from bayeskit._posterior.joint import joint_draws
from bayeskit._posterior.source import Chosen
from bayeskit._problem import Floats


@dataclass(frozen=True)
class _Row:
    """A row of the table."""

    position: int  # of a predictor, to keep their order
    name: str
    change: str


def marginal_effects(
    model: Any,
    X: Any,
    *,
    terms: Any = None,
    prob: float = 0.95,
    n_draws: int | None = None,
) -> pd.DataFrame:
    """Average, over the rows of X, how much each predictor changes the prediction.

    The prediction is a classifier's probability or a regressor's expected target. A
    number gets its slope per raw unit. A category, or a predictor with two values, gets
    the change when every row is switched to it from the reference. Each row keeps its
    other predictors and its groups, with their own slopes.

    Names and units are those of `summary`. So the outputs of a step that cannot
    be undone, such as splines, each move alone; `plot_effect` moves the raw
    column instead.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted, and ending in a bayeskit estimator.
    X : array, sparse matrix or data frame
        The rows to average over, as ``model`` takes them.
    terms : list of str, optional
        The terms whose fitted effects count; in the others every level is treated as
        unseen. By default all count.
    prob : float, default=0.95
        Mass of the central interval from ``lower`` to ``upper``.
    n_draws : int, optional
        How many draws to use, evenly from all chains. By default all; time grows with
        rows times draws.

    Returns
    -------
    DataFrame
        A row per predictor (``name[class]`` with three or more classes). ``change`` is
        ``"per unit"`` or a switch such as ``"0 to 1"``; ``mean``, ``sd``, ``lower`` and
        ``upper`` describe its average effect.

    Examples
    --------
    >>> import bayeskit as bk
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> X = X[["mean radius", "mean texture"]]
    >>> model = bk.BayesianLogisticRegression(random_state=0).fit(X, y)
    >>> bk.marginal_effects(model, X)["mean"].round(2).tolist()
    [-0.08, -0.02]
    """
    tail_probabilities(prob)
    fit = unwrap(model)
    new = NewRows(fit, X, terms)
    fit.warn_if_uncalibrated()
    posterior, predictors = new.posterior, fit.predictors
    draws = choose_draws(posterior.n_draws, n_draws)
    found = [*_category_switches(fit), *_two_value_switches(fit)]
    switches = [switch for _, switch in found]
    slopes, jumps = _average_changes(fit, new, switches, draws)

    switched = {column for switch in switches for column in switch.columns}
    per_raw_unit = 1 / (posterior.units.unit * predictors.scale)
    effects = {
        _Row(i, name, "per unit"): slopes[i] * per_raw_unit[i]
        for i, name in enumerate(predictors.names)
        if i not in switched
    }
    for (rows, _), of_switch in zip(found, jumps, strict=True):
        effects |= zip(rows, of_switch, strict=True)

    rows = sorted(effects, key=lambda row: row.position)
    suffixes = [f"[{label}]" for label in class_labels(fit)] or [""]
    values = np.reshape([effects[row] for row in rows], (-1, slopes.shape[2]))
    return pd.DataFrame(
        {"change": [row.change for row in rows for _ in suffixes]}
        | describe(values.T, prob),
        pd.Index(
            [row.name + end for row in rows for end in suffixes], name="predictor"
        ),
    )


def _average_changes(
    fit: Unwrapped, new: NewRows, switches: list[Switch], draws: Chosen
) -> tuple[Floats, list[Floats]]:
    """Return slopes per standard unit and jumps, in the raw unit of the target."""
    source, units = new.posterior.source, new.posterior.units
    batches, share = new.distinct()
    parts = joint_draws(source, batches, new.seeds(np.random.default_rng(0)), draws)
    coef = source.fixed_draws()[1:, :, draws]
    if units.family != "gaussian" or fit.target.derived:
        curve = partial(raw_target, fit, kind="mean") if fit.target.derived else None
        return curved_changes(units, coef, parts, share, switches, batches, curve)
    slopes, jumps = linear_changes(units, coef, parts, share, switches)
    scale = units.y_unit * fit.y_scale
    return scale * slopes, [scale * jump for jump in jumps]


def _category_switches(fit: Unwrapped) -> Iterator[tuple[list[_Row], Switch]]:
    for block in fit.predictors.blocks:
        encoded = {c: p for c, p in enumerate(block.positions) if p is not None}
        others = [category for category in encoded if category != block.reference]
        raw = np.equal.outer([block.reference, *others], list(encoded))
        reference = block.categories[block.reference]
        rows = [
            _Row(
                encoded[category],
                fit.predictors.label(block, category),
                f"{reference} to {block.categories[category]}",
            )
            for category in others
        ]
        yield rows, _switch(fit, list(encoded.values()), raw)


def _two_value_switches(fit: Unwrapped) -> Iterator[tuple[list[_Row], Switch]]:
    predictors = fit.predictors
    encoded = {position for block in predictors.blocks for position in block.positions}
    for i in np.flatnonzero(~np.isnan(fit.encoding.two_values[:, 0])).tolist():
        if i not in encoded:
            raw = predictors.shift[i] + predictors.scale[i] * fit.encoding.two_values[i]
            low, high = sorted(raw)
            # Undoing a scaler leaves rounding errors, which a zero would show.
            digits = 9 - int(np.log10(high - low))
            change = " to ".join(f"{round(v, digits) + 0:.12g}" for v in (low, high))
            row = _Row(i, predictors.names[i], change)
            yield [row], _switch(fit, [i], np.array([[low], [high]]))


def _switch(fit: Unwrapped, columns: list[int], raw: NDArray[Any]) -> Switch:
    predictors, encoding = fit.predictors, fit.encoding
    seen = (raw - predictors.shift[columns]) / predictors.scale[columns]
    return Switch(columns, (seen - encoding.center[columns]) / encoding.unit[columns])
