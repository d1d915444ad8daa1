"""The table of a fit's priors."""

from collections.abc import Iterator
from itertools import combinations
from math import nan
from typing import Any, NamedTuple

import pandas as pd

from bayeskit._inspection.parameters import cor_name, effect_names, sd_name
from bayeskit._inspection.unwrap import Unwrapped, unwrap
from bayeskit._problem import DEGREES_OF_FREEDOM, LKJ_SHAPE, Floats


class _Row(NamedTuple):
    parameter: str
    distribution: str
    location: float
    scale: float
    note: str = ""


def priors(model: Any) -> pd.DataFrame:
    """List the priors as they were fitted, in the units of the raw data.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted, and ending in a bayeskit estimator.

    Returns
    -------
    DataFrame
        A row per parameter, with its ``distribution``, ``location``, ``scale`` and a
        ``note`` on where it holds. Every class has the same prior. Under the horseshoe
        ``scale`` is the slab's, and a column ``global_scale`` is added.
    """
    fit = unwrap(model)
    encoding, prior = fit.encoding, fit.encoding.prior
    y_unit = encoding.y_unit * abs(fit.y_scale)
    coef_unit = y_unit / (encoding.unit * abs(fit.predictors.scale))

    rows = []
    if prior.intercept_scale is not None:
        location = fit.y_shift + fit.y_scale * encoding.y_center
        scale, note = prior.intercept_scale * y_unit, "at the mean of the predictors"
        rows.append(_Row("intercept", "normal", location, scale, note))
    first_coef = len(rows)
    note = "scale is multiplied by prior_scale" if prior.learn_scale else ""
    rows += [
        _Row(name, _spelled(prior.kind), 0.0, scale, note)
        for name, scale in zip(
            fit.predictors.names, prior.coef_scale * coef_unit, strict=True
        )
    ]
    rows += _group_rows(fit, y_unit, coef_unit)
    half_t = f"half-{_spelled('student_t')}"
    if encoding.family == "gaussian":
        rows.append(_Row("sigma", half_t, 0.0, prior.sigma_scale * y_unit))
    if prior.learn_scale:
        rows.append(_Row("prior_scale", half_t, 0.0, 1.0))

    table = pd.DataFrame(rows, columns=_Row._fields)
    if prior.horseshoe_scale is not None:
        scales = pd.Series(prior.horseshoe_scale * coef_unit)
        table.insert(4, "global_scale", scales.set_axis(scales.index + first_coef))
    return table.set_index("parameter")


def _spelled(kind: str) -> str:
    return f"{kind}({DEGREES_OF_FREEDOM[kind]:g})" if kind == "student_t" else kind


def _group_rows(fit: Unwrapped, y_unit: float, coef_unit: Floats) -> Iterator[_Row]:
    prior = fit.encoding.prior
    half = f"half-{_spelled(prior.group_kind)}"
    for i, term in enumerate(fit.encoding.terms):
        name, effects = fit.term_names[i], effect_names(fit, i)
        scales = term.sd_scale * [y_unit, *coef_unit[list(term.slopes)]]
        centred = term.slopes and prior.intercept_scale is not None
        note = "at the mean of the predictors" if centred else ""
        for a, scale in enumerate(scales):
            yield _Row(sd_name(name, effects, a), half, 0.0, scale, "" if a else note)
        for a, b in combinations(range(len(effects)), 2):
            lkj = f"lkj({LKJ_SHAPE:g})"
            yield _Row(cor_name(name, effects, a, b), lkj, nan, nan, "" if a else note)
