"""Changes in the expected target, averaged over rows draw by draw.

Probabilities are worked out in single precision, in which NumPy's ``exp`` is four
times as fast, and summed over batches in double precision.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayeskit._posterior.batches import Batch, Batches
from bayeskit._posterior.likelihood import probabilities
from bayeskit._posterior.units import Units
from bayeskit._problem import Floats

Array: TypeAlias = NDArray[Any]  # of single or double precision
Curve: TypeAlias = Callable[[Floats], Array]
JointParts: TypeAlias = Iterable[tuple[Batch, Floats, list[Floats]]]

_LARGEST_LOGIT = 80.0  # whose odds single precision holds
_STEP = 1e-5  # of a central difference, in standard units


@dataclass(frozen=True)
class Switch:
    """Values that some predictors take together, each compared with the first."""

    columns: list[int]  # positions among the predictors
    values: Floats  # (setting, column) in standard units


def linear_changes(
    units: Units,
    coef: Floats,
    parts: JointParts,
    share: Floats,
    switches: Sequence[Switch],
) -> tuple[Floats, list[Floats]]:
    """Return slopes and jumps of the linear predictor, given the rows' `joint_draws`.

    ``coef`` and the slopes are shaped (predictor, output, draw), and each switch's
    jumps (setting but the first, output, draw). The rows' ``share`` sums to one.
    """
    slopes = coef.copy()
    if any(units.slopes):
        for batch, _, effects in parts:
            for j, own in _own_slopes(units, effects).items():
                slopes[j] += _total(share[batch.positions], own)
    return slopes, [
        np.tensordot(switch.values[1:] - switch.values[0], slopes[switch.columns], 1)
        for switch in switches
    ]


def curved_changes(
    units: Units,
    coef: Floats,
    parts: JointParts,
    share: Floats,
    switches: Sequence[Switch],
    batches: Batches,
    curve: Curve | None,
) -> tuple[Floats, list[Floats]]:
    """Return the same for a curve of the linear predictor, or else probabilities."""
    slopes, jacobian = np.zeros(coef.shape), np.zeros((coef.shape[1], *coef.shape[1:]))
    totals = [np.zeros((len(switch.values), *coef.shape[1:])) for switch in switches]
    for batch, linear, effects in parts:
        weight = share[batch.positions]
        rows = _Curved(linear, weight, curve) if curve else _Chances(linear, weight)
        own = _own_slopes(units, effects)
        jacobian += rows.jacobian()
        for j, direction in own.items():
            slopes[j] += rows.derivative(direction)
        for switch, total in zip(switches, totals, strict=True):
            total += rows.switched(
                batches.columns(batch, switch.columns),
                switch.values,
                coef[switch.columns],
                {i: own[j] for i, j in enumerate(switch.columns) if j in own},
            )
    slopes += np.einsum("kld,jld->jkd", jacobian, coef)
    return slopes, [total[1:] - total[0] for total in totals]


class _Curved:
    """Weighted sums over a batch of a curve of its (row, output, draw) predictor."""

    def __init__(self, linear: Floats, share: Array, curve: Curve) -> None:
        self._linear, self._share, self._curve = linear, share, curve

    def jacobian(self) -> Array:
        """Sum the (output, output, draw) derivatives of the curve."""
        return self.derivative(np.ones(1))[None]

    def derivative(self, direction: Floats) -> Array:
        """Sum the derivatives along each row's own direction."""
        step = _STEP * direction
        rise = self._curve(self._linear + step) - self._curve(self._linear - step)
        return _total(self._share, rise) / (2 * _STEP)

    def switched(
        self, now: Floats, settings: Floats, coef: Floats, own: dict[int, Floats]
    ) -> list[Array]:
        """Sum the curve with some columns at each setting in turn.

        ``own`` holds what the rows' levels add to the slopes of some of the columns.
        """
        totals = []
        for step in settings[:, None] - now:
            moved = np.tensordot(step, coef, axes=1)
            moved += self._linear
            for column, slope in own.items():
                moved += step[:, column, None, None] * slope
            totals.append(_total(self._share, self._curve(moved)))
        return totals


class _Chances(_Curved):
    """The same for probabilities, which have quicker forms."""

    def __init__(self, linear: Floats, share: Floats) -> None:
        curve = partial(probabilities, dtype=np.float32)
        super().__init__(linear, share.astype(np.float32), curve)
        self._is_binary = linear.shape[1] == 1
        self._reach = max(linear.max(), -linear.min())
        if self._reach < _LARGEST_LOGIT:
            self._odds = np.exp(linear, dtype=np.float32)
            self._chance = self._normalized(self._odds.copy())
        else:
            self._chance = curve(linear)

    def jacobian(self) -> Array:
        chance, share = self._chance, self._share
        if self._is_binary:
            return _total(share, chance * (1 - chance))[None]
        result = np.zeros((chance.shape[1], *chance.shape[1:]))
        for j, k in combinations(range(len(result)), 2):
            both = share @ (chance[:, j] * chance[:, k])
            result[[j, k], [k, j]] = -both
            result[[j, k], [j, k]] += both
        return result

    def derivative(self, direction: Floats) -> Array:
        change = np.multiply(self._chance, direction, dtype=np.float32)
        change -= self._chance * change.sum(axis=1, keepdims=True)
        return _total(self._share, change)

    def switched(
        self, now: Floats, settings: Floats, coef: Floats, own: dict[int, Floats]
    ) -> list[Array]:
        # Rows hold few distinct values, so one exp serves many: odds are products.
        distinct, pattern = _distinct_rows(now - settings[0])
        back = np.tensordot(-distinct, coef, axes=1)
        forth = np.tensordot(settings - settings[0], coef, axes=1)
        reach = self._reach + np.abs(back).max() + np.abs(forth).max()
        if own or reach >= _LARGEST_LOGIT:
            return super().switched(now, settings, coef, own)
        base = np.exp(back, dtype=np.float32)[pattern]
        base *= self._odds
        return [
            _total(self._share, self._normalized(base * factor))
            for factor in np.exp(forth, dtype=np.float32)
        ]

    def _normalized(self, odds: Array) -> Array:
        odds /= odds + 1 if self._is_binary else odds.sum(axis=1, keepdims=True)
        return odds


def _own_slopes(units: Units, effects: list[Floats]) -> dict[int, Floats]:
    """Return, by predictor, what the rows' levels add to its slope."""
    slopes: dict[int, Floats] = {}
    for varying, of_term in zip(units.slopes, effects, strict=True):
        for k, j in enumerate(varying, start=1):
            slopes[j] = slopes[j] + of_term[:, k] if j in slopes else of_term[:, k]
    return slopes


def _distinct_rows(values: Floats) -> tuple[Floats, list[int]]:
    # For a few dozen rows, a tenth of the time of numpy.unique along an axis.
    numbers: dict[tuple[float, ...], int] = {}
    index = [numbers.setdefault(tuple(row), len(numbers)) for row in values.tolist()]
    return np.array(list(numbers)), index


def _total(share: Array, values: Array) -> Array:
    return (share @ values.reshape(len(share), -1)).reshape(values.shape[1:])
