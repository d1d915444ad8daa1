"""The difference between two levels, or two categories."""

from contextlib import suppress
from dataclasses import replace
from numbers import Real
from reprlib import repr as brief
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from bayeskit._design.encoding import TermEncoding
from bayeskit._design.levels import match_levels
from bayeskit._design.table import Table
from bayeskit._inspection.groups import find_effect, term_name, term_positions
from bayeskit._inspection.intervals import describe, describe_odds
from bayeskit._inspection.parameters import class_labels, coef_draws
from bayeskit._inspection.units import Units
from bayeskit._inspection.unwrap import OneHotBlock, Unwrapped, unwrap
from bayeskit._problem import Floats


def contrast(
    model: Any,
    term: Any,
    a: Any,
    b: Any,
    *,
    effect: str = "intercept",
    prob: float = 0.95,
) -> pd.Series | pd.DataFrame:
    """Summarise level ``a`` minus level ``b``, draw by draw.

    The difference is often far better known than either level's own effect, which
    shares its uncertainty with the intercept.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted, and ending in a bayeskit estimator.
    term : str or tuple of str
        A term, a one-hot encoded column, or a predictor that has two values. A column
        that is both a term and a predictor counts as both.
    a, b : label
        Its levels or categories: tuples if the term has several columns, and None for
        the level of missing values.
    effect : str, default="intercept"
        Or a predictor whose slope varies in the term, to contrast those slopes.
    prob : float, default=0.95
        Mass of the central intervals.

    Returns
    -------
    Series
        ``mean``, ``sd``, ``lower``, ``upper`` and ``prob_positive``; in classifiers
        also the median ``odds_ratio``, ``odds_ratio_lower`` and ``odds_ratio_upper``.
        With three or more classes, a DataFrame with such a row for each class.
    """
    fit, name = unwrap(model), term_name(term)
    terms, blocks = term_positions(fit), _categorical_predictors(fit)
    if name not in terms and name not in blocks:
        raise ValueError(
            f"{term!r} has no levels to contrast. The terms are {list(fit.term_names)} "
            f"and the categorical predictors are {brief(list(blocks))}. If its numbers "
            "are labels, fit with a categorical dtype in scaled_pipeline."
        )
    if name not in terms and effect != "intercept":
        raise ValueError(
            f"No slope varies with the predictor {term!r}. Leave out effect={effect!r}."
        )
    parts = []
    if name in terms:
        parts.append(_between_levels(fit, terms[name], a, b, effect))
    if name in blocks and effect == "intercept":
        parts.append(_between_categories(fit, blocks[name], a, b))
    draws = np.sum(parts, axis=0)

    fit.warn_if_uncalibrated()
    table = pd.DataFrame(describe(draws, prob) | {"prob_positive": (draws > 0).mean(0)})
    if fit.encoding.family != "gaussian":
        odds = ["odds_ratio", "odds_ratio_lower", "odds_ratio_upper"]
        table = table.assign(
            **dict(zip(odds, describe_odds(draws, prob).values(), strict=True))
        )
    if classes := class_labels(fit):
        return table.set_axis(pd.Index(classes, name="class"))
    return table.iloc[0].rename(f"{name}: {a} - {b}")


def _between_levels(
    fit: Unwrapped, position: int, a: Any, b: Any, effect: str
) -> Floats:
    levels = [_find_level(fit.terms[position], label) for label in (a, b)]
    draws = fit.estimator.posterior_.effect_draws(position, levels)
    weights = Units.of(fit).effect_map(fit.terms[position].slopes)
    return weights[find_effect(fit, position, effect)] @ (draws[:, 0] - draws[:, 1])


def _find_level(term: TermEncoding, label: Any) -> int:
    parts = label if isinstance(label, tuple) else (label,)
    if len(parts) == len(term.columns) and not any(map(is_list_like, parts)):
        wanted = Table(pd.DataFrame([parts], dtype=object).astype("category"))
        alone = replace(term, columns=tuple(range(len(parts))))
        with suppress(ValueError):  # text among numbers, or the reverse
            if (level := match_levels(wanted, alone)[0]) >= 0:
                return int(level)
    raise ValueError(
        f"{label!r} is not a level of {term.name!r}, whose levels are "
        f"{brief(term.levels[:7].tolist())}."
    )


def _categorical_predictors(fit: Unwrapped) -> dict[str, OneHotBlock | int]:
    """One-hot blocks, and the positions of two-valued predictors, by name."""
    two_valued = np.flatnonzero(~np.isnan(fit.encoding.two_values[:, 0])).tolist()
    blocks = fit.predictors.blocks
    encoded = {position for block in blocks for position in block.positions}
    plain = {fit.predictors.names[i]: i for i in two_valued if i not in encoded}
    return {**plain, **{block.name: block for block in blocks}}


def _between_categories(
    fit: Unwrapped, predictor: OneHotBlock | int, a: Any, b: Any
) -> Floats:
    change = _raw_values(fit, predictor, a) - _raw_values(fit, predictor, b)
    return (change / fit.predictors.scale * fit.y_scale) @ coef_draws(fit)


def _raw_values(fit: Unwrapped, predictor: OneHotBlock | int, label: Any) -> Floats:
    """Return the raw predictors of a row in this category, with all others at zero."""
    predictors = fit.predictors
    values = np.zeros(len(predictors.names))
    if isinstance(predictor, OneHotBlock):
        name, known = predictor.name, list(predictor.categories)
        found = [
            i
            for i, category in enumerate(known)
            if _or_missing(category) == _or_missing(label)
        ]
        if found and (position := predictor.positions[found[0]]) is not None:
            values[position] = 1
    else:
        name, scale = predictors.names[predictor], predictors.scale[predictor]
        ends = predictors.shift[predictor] + scale * fit.encoding.two_values[predictor]
        known, gap = ends.tolist(), abs(ends[1] - ends[0])
        number = float(label) if isinstance(label, Real | np.bool_) else np.nan
        found = np.flatnonzero(abs(ends - number) < 1e-6 * gap).tolist()
        values[predictor] = number
    if not found:
        raise ValueError(
            f"{label!r} is not a category of {name!r}, which has {brief(known)}."
        )
    return values


def _or_missing(label: Any) -> Any:
    return "missing" if pd.isna(label) is True else label
