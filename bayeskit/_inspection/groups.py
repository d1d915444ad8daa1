"""The table of each level's effects."""

from typing import Any

import numpy as np
import pandas as pd

from bayeskit._inspection.intervals import tail_probabilities
from bayeskit._inspection.parameters import class_labels, effect_names
from bayeskit._inspection.units import Units
from bayeskit._inspection.unwrap import Unwrapped, unwrap


def group_effects(model: Any, term: Any = None, *, prob: float = 0.95) -> pd.DataFrame:
    """Summarise how each level departs from the model's intercept and slopes.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted, and ending in a hierarchical estimator.
    term : str or tuple of str, optional
        One term, such as ``"district"`` or ``"school:class"``. By default, all.
    prob : float, default=0.95
        Mass of the central interval from ``lower`` to ``upper``.

    Returns
    -------
    DataFrame
        A row per ``term``, ``level`` and ``effect`` (``"intercept"`` or a predictor),
        and per ``class`` if there are three or more. ``size`` is the level's total
        weight; ``mean``, ``sd``, ``lower`` and ``upper`` are in raw units, with
        intercepts at the raw zero of the predictors whose slopes vary.
    """
    tail_probabilities(prob)
    fit = unwrap(model)
    fit.warn_if_uncalibrated()
    if term is not None or len(fit.term_names) < 2:
        return term_table(fit, find_term(fit, term), prob)
    tables = [term_table(fit, i, prob) for i in range(len(fit.term_names))]
    # As objects, one term's 64-bit ids survive beside another's floats.
    return pd.concat([t.astype({"level": object}) for t in tables], ignore_index=True)


def term_positions(fit: Unwrapped) -> dict[str, int]:
    """Each term's position, under its raw name and the estimator's name for it."""
    own = {term.name: i for i, term in enumerate(fit.encoding.terms)}
    return own | {name: i for i, name in enumerate(fit.term_names)}


def term_name(term: Any) -> str:
    """Return the name of a term that was given as a column or a tuple of columns."""
    return ":".join(map(str, term)) if isinstance(term, tuple) else str(term)


def find_term(fit: Unwrapped, term: Any) -> int:
    """Return the position of the named term, or of the first."""
    if not fit.term_names:
        raise ValueError(
            "This model has no groups. Fit a hierarchical estimator with a group_col."
        )
    position = 0 if term is None else term_positions(fit).get(term_name(term))
    if position is None:
        raise ValueError(
            f"Unknown term {term!r}. Give one of the names {list(fit.term_names)}."
        )
    return position


def find_effect(fit: Unwrapped, term: int, effect: str) -> int:
    """Return the position of the named effect within a term."""
    if effect not in (effects := effect_names(fit, term)):
        raise ValueError(f"Unknown effect {effect!r}. This term has {effects}.")
    return effects.index(effect)


def term_table(fit: Unwrapped, position: int, prob: float) -> pd.DataFrame:
    """Return the rows of one term."""
    term, classes = fit.terms[position], class_labels(fit)
    matrix = Units.of(fit).effect_map(term.slopes)
    posterior = fit.estimator.posterior_
    mean, sd, lower, upper = posterior.effect_summary(position, prob, matrix)
    level, effect, output = np.indices(mean.shape).reshape(3, -1)
    return pd.DataFrame(
        {
            "term": term.name,
            "level": term.levels.to_flat_index()[level],
            "effect": pd.Index(effect_names(fit, position))[effect],
            **({"class": pd.Index(classes)[output]} if classes else {}),
            "size": term.sizes[level],
            "mean": mean.ravel(),
            "sd": sd.ravel(),
            "lower": lower.ravel(),
            "upper": upper.ravel(),
        }
    )
