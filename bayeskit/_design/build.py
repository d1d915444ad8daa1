"""Training data to a problem for the engines."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeskit._design import priors
from bayeskit._design.classes import Classes, find_classes
from bayeskit._design.constants import idle_predictors
from bayeskit._design.encoding import Encoding, TermEncoding
from bayeskit._design.layout import lay_out
from bayeskit._design.levels import find_levels
from bayeskit._design.merge import merge_rows
from bayeskit._design.oddities import find_oddities
from bayeskit._design.specification import Specification
from bayeskit._design.standardize import standardize
from bayeskit._design.storage import copy_rows
from bayeskit._design.table import Table
from bayeskit._design.target import read_labels, read_numbers, read_weights
from bayeskit._problem import Family, Indices, Problem, Term


@dataclass(frozen=True)
class Design:
    """A problem, and all that is needed to read its solution."""

    problem: Problem
    encoding: Encoding
    classes: Classes | None  # None in regressors
    idle: Indices  # predictors whose coefficients are fixed at zero
    oddities: tuple[str, ...]  # what is valid but probably not meant


def build_design(
    table: Table, y: Any, sample_weight: Any, spec: Specification
) -> Design:
    """Check, merge, sort and standardise the training data."""
    layout = lay_out(table, spec)
    raw = table.numbers(layout.predictors)
    frequency = read_weights(sample_weight, table.n_rows)
    classes = None
    if spec.classify:
        codes, labels = read_labels(y, table.n_rows)
        classes = find_classes(codes, labels, frequency, spec.class_weight)
        y, frequency = classes.encode(codes, labels, frequency)
    else:
        y = read_numbers(y, table.n_rows)
    found = [find_levels(table, term.columns, frequency > 0) for term in layout.terms]

    # Whatever follows sees only the merged rows, and so nothing of how they came.
    merged = merge_rows(raw, [y, *(index for index, _ in found)], frequency)
    X, y, weight = copy_rows(raw, merged.rows), y[merged.rows], merged.weight
    del raw
    calibrated = np.array_equal(weight, np.floor(weight))

    family: Family = "gaussian"
    n_outputs, y_units = 1, None
    if classes:
        if spec.class_weight == "balanced":
            classes = classes.balanced(y, weight)
        calibrated &= bool((classes.factors == 1).all())
        weight, y = weight * classes.factors[y], y.astype(np.float64)
        family = "bernoulli"
        if len(classes.labels) > 2:
            family, n_outputs = "categorical", len(classes.labels)
    else:
        y += 0.0  # no negative zeros
        centered = spec.fit_intercept and spec.autoscale
        y_units = standardize(
            y[:, None], weight, ["y"], centered=centered, by_gap=False
        )

    names = tuple(map(table.name, layout.predictors))
    units = standardize(X, weight, names, centered=spec.fit_intercept, by_gap=True)
    conversion = priors.convert(spec, units, y_units)
    prior = priors.make_prior(spec, layout, conversion, weight.sum())

    terms, encoded_terms = [], []
    for term, (index, levels) in zip(layout.terms, found, strict=True):
        index = index[merged.rows]
        scale = priors.sd_scale(spec, conversion, term.slopes)
        sizes = np.bincount(index, weight).astype(np.float64)
        terms.append(Term(index, len(levels), term.slopes, scale))
        encoded_terms.append(
            TermEncoding(term.name, term.columns, levels, sizes, term.slopes, scale)
        )

    problem = Problem(
        family, X, units.still_to_subtract, y, weight, n_outputs, tuple(terms), prior
    )
    encoding = Encoding(
        family=family,
        predictor_names=names,
        predictor_columns=np.array(layout.predictors, dtype=np.intp),
        center=units.center,
        unit=units.unit,
        sd=units.sd,
        two_values=units.two_values,
        y_center=float(y_units.center[0]) if y_units else 0.0,
        y_unit=float(y_units.unit[0]) if y_units else 1.0,
        terms=tuple(encoded_terms),
        prior=prior,
        calibrated=calibrated,
        fingerprint=merged.fingerprint,
    )
    oddities = tuple(find_oddities(spec, frequency, classes, y_units))
    return Design(problem, encoding, classes, idle_predictors(spec, units), oddities)
