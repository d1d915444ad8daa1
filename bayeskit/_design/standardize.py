"""Bring columns to standard units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bayeskit._blocks import row_blocks
from bayeskit._problem import Floats, Matrix

# A column whose sd is this small beside its mean differs only by rounding.
_ROUNDING = 32 * np.finfo(np.float64).eps
_SMALLEST = 1e-140  # below this, the squares of differences underflow
_SCREENING_ROWS = 64


@dataclass(frozen=True)
class Units:
    """What was measured of each column; see `Encoding`."""

    mean: Floats
    sd: Floats
    two_values: Floats
    center: Floats
    unit: Floats
    still_to_subtract: Floats  # Problem.center


def standardize(
    X: Matrix, weight: Floats, names: Sequence[str], *, centered: bool, by_gap: bool
) -> Units:
    """Overwrite X with ``(X - center) / unit``, but keep a sparse X's zeros.

    The unit is the sd or, with ``by_gap``, the gap of a column that has two values.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        mean, sd = _mean_and_sd(X, weight)
    _refuse_extremes(mean, sd, names)
    constant = sd <= _ROUNDING * np.abs(mean)
    sd[constant] = 0.0
    two_values = _two_values(X) if by_gap else np.full((len(sd), 2), np.nan)
    two_values[constant] = np.nan
    gap = two_values[:, 1] - two_values[:, 0]
    unit = np.where(constant, np.abs(mean), np.where(np.isnan(gap), sd, gap))
    unit[unit == 0] = 1.0

    center = mean if centered else np.zeros_like(mean)
    factor = np.where(constant & centered, 0.0, 1 / unit)
    if isinstance(X, np.ndarray):
        subtracted = center
        for block in row_blocks(*X.shape):
            piece = X[block]
            piece -= subtracted
            piece *= factor
    else:
        # Only a column without zeros can have a mean that dwarfs its spread.
        subtracted = np.where(_is_full(X), center, 0.0)
        X.data -= subtracted[X.indices]
        X.data *= factor[X.indices]
        X.eliminate_zeros()
    return Units(mean, sd, two_values, center, unit, (center - subtracted) * factor)


def _refuse_extremes(mean: Floats, sd: Floats, names: Sequence[str]) -> None:
    if (large := np.flatnonzero(~np.isfinite(sd))).size:
        raise ValueError(
            f"The values of {names[large[0]]!r} are too large: their variance "
            "overflows. Rescale them, or remove codes for missing values."
        )
    if (small := np.flatnonzero((mean != 0) & (np.hypot(mean, sd) < _SMALLEST))).size:
        raise ValueError(
            f"The values of {names[small[0]]!r} are too small: their variance "
            "underflows. Rescale them, or take logarithms."
        )


def _is_full(X: csr_array) -> NDArray[np.bool_]:
    return np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]


def _mean_and_sd(X: Matrix, weight: Floats) -> tuple[Floats, Floats]:
    """Measure in one pass, from the heaviest row so that no offset costs precision.

    The sums avoid BLAS, whose rounding depends on the number of threads.
    """
    share = weight / weight.sum()
    heaviest = int(weight.argmax())
    first, second = np.zeros((2, X.shape[1]))
    if isinstance(X, np.ndarray):
        origin = X[heaviest]
        for block in row_blocks(*X.shape):
            deviation = X[block] - origin
            first += np.einsum("i,ij->j", share[block], deviation)
            deviation *= deviation
            second += np.einsum("i,ij->j", share[block], deviation)
    else:
        origin = np.where(_is_full(X), X[[heaviest]].toarray()[0], 0.0)
        deviation = X.data - origin[X.indices]
        weighted = share.repeat(np.diff(X.indptr)) * deviation
        first += np.bincount(X.indices, weighted, X.shape[1])
        second += np.bincount(X.indices, weighted * deviation, X.shape[1])
    return origin + first, np.sqrt(np.maximum(second - first**2, 0.0))


def _two_values(X: Matrix) -> Floats:
    """Return each column's low and high value, or NaN if it has any in between."""
    ends = np.full((X.shape[1], 2), np.nan)
    if isinstance(X, np.ndarray):
        # The first rows rule out most continuous columns.
        head = np.sort(X[:_SCREENING_ROWS], axis=0)
        columns = np.flatnonzero((head[1:] != head[:-1]).sum(axis=0) < 2)
        if not len(columns):
            return ends
        first = X[0, columns]
        second, more = first.copy(), np.zeros(len(columns), dtype=bool)
        for block in row_blocks(len(X), len(columns)):
            piece = X[block].take(columns, axis=1)
            differs = piece != first
            if (unknown := np.flatnonzero(second == first)).size:
                second[unknown] = piece[differs[:, unknown].argmax(axis=0), unknown]
            more |= (differs & (piece != second)).any(axis=0)
        ends[columns[~more]] = np.sort(np.column_stack([first, second])[~more])
        return ends
    low = np.where(_is_full(X), np.inf, 0.0)
    high = 0.0 - low
    np.minimum.at(low, X.indices, X.data)
    np.maximum.at(high, X.indices, X.data)
    ends[:, 0], ends[:, 1] = low, high
    ends[X.indices[(X.data != low[X.indices]) & (X.data != high[X.indices])]] = np.nan
    return ends
