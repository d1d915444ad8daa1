"""The model that an estimator's parameters describe, as the manual defines it.

Nothing here calls the package, so a fault in its design matrices, priors or units
shows as a disagreement. Weights must be whole numbers: rows are simply repeated.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

# Zero stands for a normal distribution.
DEGREES_OF_FREEDOM = {"normal": 0, "student_t": 3, "cauchy": 1, "horseshoe": 0}


@dataclass(frozen=True)
class Term:
    name: str
    levels: list
    index: np.ndarray
    slopes: list  # positions among the predictors


@dataclass(frozen=True)
class Model:
    """Data and priors in standard units, ``(raw - center) / unit``."""

    family: str
    X: np.ndarray
    y: np.ndarray
    n_outputs: int
    terms: list
    predictors: list
    center: np.ndarray
    unit: np.ndarray
    y_center: float
    y_unit: float
    intercept_scale: float | None
    coef_df: int
    coef_scale: np.ndarray
    learn_scale: bool
    horseshoe_scale: np.ndarray | None
    group_df: int
    group_scale: float
    sigma_scale: float


@dataclass(frozen=True)
class Sample:
    """Draws in standard units. Every array leads with (chain, draw)."""

    intercept: np.ndarray  # (output,)
    coef: np.ndarray  # (predictor, output)
    sds: list  # per term (output, effect)
    cor_factors: list  # per term (output, effect, effect), or None without slopes
    n_divergent: int
    effects: list | None = None  # per term (output, level, effect)
    sigma: np.ndarray | None = None
    prior_scale: np.ndarray | None = None


def _term_columns(params):
    groups = params.get("group_col", [])
    groups = groups if isinstance(groups, list) else [groups]
    return [list(group) if isinstance(group, tuple) else [group] for group in groups]


def _term(X, columns, predictors, varying_slopes):
    name = ":".join(columns)
    labels = (
        X[columns[0]] if len(columns) == 1 else pd.MultiIndex.from_frame(X[columns])
    )
    index, levels = labels.factorize()
    slopes = varying_slopes or []
    slopes = slopes.get(name, []) if isinstance(slopes, dict) else slopes
    return Term(name, list(levels), index, [predictors.index(s) for s in slopes])


def _unit(column):
    values = np.unique(column)
    return np.ptp(values) if len(values) == 2 else column.std() or 1.0


def describe(estimator, X, y, sample_weight=None):
    """The model of an unfitted estimator on a data frame."""
    params = estimator.get_params()
    y = np.asarray(y)
    if sample_weight is not None:
        rows = np.repeat(np.arange(len(y)), sample_weight)
        X, y = X.iloc[rows], y[rows]
    groups = _term_columns(params)
    predictors = params.get("predictors") or [
        column for column in X if not any(column in group for group in groups)
    ]
    raw = X[predictors].to_numpy(float)
    n_rows, n_predictors = raw.shape
    centred, scaled = params["fit_intercept"], params["autoscale"]
    center = raw.mean(axis=0) * centred
    unit = np.array([_unit(column) if scaled else 1.0 for column in raw.T])

    if is_classifier(estimator):
        classes, y = np.unique(y, return_inverse=True)
        family = "bernoulli" if len(classes) == 2 else "categorical"
        n_outputs = 1 if len(classes) == 2 else len(classes)
        y_center, y_unit, sigma_scale, noise = 0.0, 1.0, 1.0, 2.0
    else:
        family, n_outputs, noise = "gaussian", 1, 1.0
        y_center = y.mean() * centred * scaled
        y_unit = np.sqrt(np.mean((y - y_center) ** 2)) if scaled else 1.0
        y = (y - y_center) / y_unit
        sigma_scale = y.std() if scaled else 2.5

    scale = params["prior_scale"]
    if isinstance(scale, dict):
        coef_scale = np.array([scale.get(name, 2.5) for name in predictors])
    else:
        coef_scale = np.full(n_predictors, 1.0 if scale == "learn" else float(scale))
    horseshoe_scale = None
    if params["prior"] == "horseshoe":
        odds = params["expected_nonzero"] / (n_predictors - params["expected_nonzero"])
        horseshoe_scale = np.full(n_predictors, odds * noise / np.sqrt(n_rows))

    return Model(
        family=family,
        X=(raw - center) / unit,
        y=y,
        n_outputs=n_outputs,
        terms=[_term(X, g, predictors, params["varying_slopes"]) for g in groups],
        predictors=predictors,
        center=center,
        unit=unit,
        y_center=y_center,
        y_unit=y_unit,
        intercept_scale=params["intercept_prior_scale"] if centred else None,
        coef_df=DEGREES_OF_FREEDOM[params["prior"]],
        coef_scale=coef_scale,
        learn_scale=scale == "learn",
        horseshoe_scale=horseshoe_scale,
        group_df=DEGREES_OF_FREEDOM[params.get("group_prior", "normal")],
        group_scale=params.get("group_prior_scale", 1.0),
        sigma_scale=sigma_scale,
    )


def _centre_classes(draws):
    return draws - draws.mean(-1, keepdims=True) if draws.shape[-1] > 1 else draws


def _raw_term(model, sample, position):
    """One term's draws by name, each with a last axis of outputs."""
    term = model.terms[position]
    names = ["intercept", *(model.predictors[s] for s in term.slopes)]
    labels = [term.name, *(f"{name}|{term.name}" for name in names[1:])]
    to_raw = np.diag([1.0, *(1 / model.unit[term.slopes])])
    to_raw[0, 1:] = -(model.center / model.unit)[term.slopes]
    to_raw *= model.y_unit

    cor_factor = sample.cor_factors[position] if term.slopes else 1.0
    factor = to_raw @ (sample.sds[position][..., None] * cor_factor)
    covariance = factor @ factor.swapaxes(-1, -2)
    sds = np.linalg.norm(factor, axis=-1)
    draws = {f"sd({label})": sds[..., e] for e, label in enumerate(labels)}
    for a, b in combinations(range(len(names)), 2):
        draws[f"cor({names[a]},{names[b]}|{term.name})"] = covariance[..., a, b] / (
            sds[..., a] * sds[..., b]
        )
    if sample.effects is not None:
        effects = sample.effects[position] @ to_raw.T
        for e, label in enumerate(labels):
            draws[f"effect({label})"] = _centre_classes(effects[..., e].swapaxes(2, 3))
    return draws


def raw_draws(model, sample):
    """Draws under the names, shapes and units of ``posterior_``."""
    coef = _centre_classes(sample.coef) * model.y_unit / model.unit[:, None]
    intercept = model.y_center + model.y_unit * _centre_classes(sample.intercept)
    draws = {"intercept": intercept - model.center @ coef, "coef": coef}
    if model.intercept_scale is None:
        del draws["intercept"]
    for position in range(len(model.terms)):
        draws |= _raw_term(model, sample, position)
    if model.n_outputs == 1:
        draws = {name: values[..., 0] for name, values in draws.items()}
    if model.family == "gaussian":
        draws["sigma"] = sample.sigma * model.y_unit
    if model.learn_scale:
        draws["prior_scale"] = sample.prior_scale
    return draws
