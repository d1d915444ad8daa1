"""The part of the Stan program's data that holds the rows."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from scipy import sparse

from bayeskit._approx.algebra import Columns, scale_rows, to_dense
from bayeskit._approx.evidence import RESOLUTION
from bayeskit._approx.layout import term_matrix, term_values
from bayeskit._contrasts import class_contrasts
from bayeskit._design.merge import merge_rows
from bayeskit._logistic_normal import PROBIT_SLOPES, PROBIT_WEIGHTS
from bayeskit._problem import Floats, Indices
from bayeskit._program.coordinates import Coordinates
from bayeskit._program.pilot import Pilot

_MAX_CROSS_COLUMNS = 3000
_FOLD = 8  # rows of equal weight that share one logarithm
_MAX_PADDING = 1.15


class Form(IntEnum):
    """The values of the program's ``likelihood``."""

    LOGISTIC = 1
    SOFTMAX = 2
    NORMAL = 3
    CROSS_PRODUCTS = 4
    INTEGRATED = 5


@dataclass(frozen=True)
class Design:
    """The columns that the program's coefficients and effects multiply."""

    X: Columns
    Z: sparse.csr_array

    @classmethod
    def of(cls, where: Coordinates) -> "Design":
        problem = where.problem
        ones = np.ones((len(problem.y), where.n_intercepts))
        if isinstance(problem.X, np.ndarray):
            X = np.hstack([ones, problem.X])
        else:
            X = sparse.hstack([sparse.csr_array(ones), problem.X], format="csr")
        center = np.r_[np.zeros(where.n_intercepts), problem.center]
        Z = sparse.csr_array((len(problem.y), 0))
        if problem.terms:
            blocks = [term_matrix(t, term_values(problem, t)) for t in problem.terms]
            columns = np.concatenate(
                [p[..., 0].ravel() for p in where.effect_positions]
            )
            Z = sparse.hstack(blocks, format="csr")
            Z = sparse.csr_array((Z.data, columns[Z.indices], Z.indptr), Z.shape)
        return cls(Columns(X, center), Z)

    def take(self, rows: Indices) -> "Design":
        return Design(Columns(self.X.matrix[rows], self.X.center), self.Z[rows])


def choose_form(where: Coordinates) -> Form:
    """Pick the cheapest form of the likelihood."""
    problem = where.problem
    if problem.family == "gaussian":
        size = where.n_columns * (where.n_columns + where.n_effect_columns)
        by_rows = 10 * (problem.X.size + len(problem.y) * (1 + len(problem.terms)))
        is_narrow = where.n_columns <= min(len(problem.y), _MAX_CROSS_COLUMNS)
        return Form.CROSS_PRODUCTS if is_narrow and size <= by_rows else Form.NORMAL
    if problem.family == "categorical":
        return Form.SOFTMAX
    return Form.INTEGRATED if where.reduction.integrates else Form.LOGISTIC


def count_entries(where: Coordinates) -> int:
    """Count the numbers of the design that every chain has to hold."""
    problem = where.problem
    if choose_form(where) == Form.CROSS_PRODUCTS:
        return where.n_columns * (where.n_columns + where.n_effect_columns)
    n_effects = sum(len(term.sd_scale) for term in problem.terms)
    return problem.X.size + len(problem.y) * n_effects


def likelihood_data(where: Coordinates, pilot: Pilot) -> dict[str, Any]:
    """Describe the rows."""
    problem, form, design = where.problem, choose_form(where), Design.of(where)
    floor = RESOLUTION**2 * problem.weight.sum()
    data: dict[str, Any] = {
        "likelihood": form.value,
        "coef_linear": np.zeros(where.n_coefs),
        "effect_linear": np.zeros(where.n_effects),
        "residual_squares": floor,
        "total_weight": problem.weight.sum(),
        "n_probits": len(PROBIT_WEIGHTS),
        "probit_weight": PROBIT_WEIGHTS,
        "probit_slope": PROBIT_SLOPES,
    }
    for name in ("y", "is_likeliest", "x_by_x", "z_by_x", "coef_origin"):
        data[name] = []
    data["effect_origin"] = []
    if form == Form.CROSS_PRODUCTS:
        return data | _cross_products(where, design, pilot, floor)
    if form == Form.NORMAL:
        return data | _rows(design, problem.weight) | {"y": problem.y}
    if form == Form.INTEGRATED:
        merged = merge_rows(problem.X, [problem.y, *_levels(where)], problem.weight)
        sign = 2 * problem.y[merged.rows] - 1
        return data | _rows(design.take(merged.rows), merged.weight, sign)
    return data | _counts(where, design)


def _levels(where: Coordinates) -> list[Indices]:
    return [term.index for term in where.problem.terms]


def _counts(where: Coordinates, design: Design) -> dict[str, Any]:
    """Merge rows that differ only in their class, and score against the likeliest."""
    problem = where.problem
    merged = merge_rows(problem.X, _levels(where), problem.weight)
    rows, is_real, weight = _fold(merged.weight)
    design, n_classes = design.take(merged.rows[rows]), max(problem.n_outputs, 2)
    cells = merged.destination * n_classes + problem.y.astype(np.intp)
    totals = np.bincount(cells, problem.weight, len(merged.rows) * n_classes)
    counts = totals.reshape(-1, n_classes)[rows] * is_real[:, None]
    is_likeliest = np.eye(n_classes)[counts.argmax(axis=1)]
    surplus = counts - is_likeliest * counts.sum(axis=1, keepdims=True)
    if problem.family == "bernoulli":
        data = _rows(design, weight, is_real * (1 - 2 * is_likeliest[:, 1]))
        surplus = surplus[:, 1:]
    else:
        data = _rows(design, weight, is_real) | {"is_likeliest": is_likeliest.T[:-1]}
        surplus = surplus[:, :-1]
    by_class = design.X.transpose_dot(surplus) @ class_contrasts(problem.n_outputs)
    data["coef_linear"] = by_class.T.ravel()
    data["effect_linear"] = (design.Z.T @ surplus).T.ravel()
    return data


def _fold(weight: Floats) -> tuple[Indices, Floats, Floats]:
    """Lay rows out so that equal weights lie an eighth of their number apart.

    Returns the rows, zero for those that only pad and one for the others, and the
    weights. If this would need much padding, all stays as it is.
    """
    order = np.argsort(weight, kind="stable")
    values, counts = np.unique(weight, return_counts=True)
    n_folds = -(-counts // _FOLD)
    size = _FOLD * n_folds.sum()
    if size > _MAX_PADDING * len(weight):
        return np.arange(len(weight)), np.ones(len(weight)), weight
    padding = _FOLD * n_folds - counts
    places = np.arange(len(weight)) + np.repeat(np.cumsum(padding) - padding, counts)
    rows, is_real = np.zeros(size, np.intp), np.zeros(size)
    rows[places], is_real[places] = order, 1
    rows, is_real = (own.reshape(-1, _FOLD).T.ravel() for own in (rows, is_real))
    return rows, is_real, np.repeat(values, n_folds)


def _cross_products(
    where: Coordinates, design: Design, pilot: Pilot, floor: float
) -> dict[str, Any]:
    X, Z, weight = design.X, design.Z, where.problem.weight
    coef, effects = pilot.coef_mean, pilot.effect_mean
    residual = where.problem.y - X.dot(coef) - Z @ effects
    weighted = scale_rows(Z, weight).T.tocsr()
    z_by_z = weighted @ Z
    z_by_x = to_dense(weighted @ X.matrix) - np.outer(weighted.sum(axis=1), X.center)
    no_rows = Design(Columns(np.empty((0, X.count)), X.center), Z[:0])
    return _rows(no_rows, np.empty(0)) | {
        **compressed("z", sparse.triu(z_by_z) + sparse.triu(z_by_z, 1)),
        "x_by_x": X.cross(X, weight),
        "z_by_x": 2 * z_by_x,
        "coef_linear": -2 * X.transpose_dot(weight * residual),
        "effect_linear": -2 * (weighted @ residual),
        "coef_origin": coef,
        "effect_origin": effects,
        "residual_squares": floor + np.sum(weight * residual**2),
    }


def _rows(design: Design, weight: Floats, sign: Floats | None = None) -> dict[str, Any]:
    """Write the design, each row multiplied by its sign."""
    X = design.X.matrix
    sign = np.ones(len(weight)) if sign is None else sign
    data: dict[str, Any] = {"N": len(sign), "weight": weight}
    data["folded"] = len(weight) < len(sign)
    data |= compressed("z", scale_rows(design.Z, sign))
    if isinstance(X, np.ndarray):
        data |= dict.fromkeys(["x_value", "x_column", "x_start", "x_center"], ())
        return data | {"dense": 1, "X": X * sign[:, None], "n_x": 0}
    data |= compressed("x", scale_rows(X, sign))
    return data | {"dense": 0, "X": -sign[:, None], "x_center": design.X.center}


def compressed(name: str, matrix: sparse.sparray) -> dict[str, Any]:
    """Write a sparse matrix by compressed rows, counting from one."""
    rows = sparse.csr_array(matrix)
    return {
        f"n_{name}": rows.nnz,
        f"{name}_value": rows.data,
        f"{name}_column": rows.indices + 1,
        f"{name}_start": rows.indptr + 1,
    }
