"""Changes in the expected target, averaged over rows draw by draw.

Probabilities are worked out in single precision, in which NumPy's ``exp`` is four
times as fast, and summed over batches in double precision.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayeskit._posterior.batches import Batch, Batches
from bayeskit._posterior.likelihood import Singles, probabilities, to_singles
from bayeskit._posterior.units import Units
from bayeskit._problem import Floats

_LARGEST_LOGIT = 40.0  # of which single precision can take any ratio of exponentials


@dataclass(frozen=True)
class Switch:
    """Values that some predictors take together, each compared with the first."""

    columns: list[int]  # positions among the predictors
    values: Floats  # (setting, column) in standard units


def average_changes(
    units: Units,
    coef: Floats,
    batches: Batches,
    parts: Iterable[tuple[Batch, Floats, list[Floats]]],
    share: Floats,
    switches: Sequence[Switch],
) -> tuple[Floats, list[Floats]]:
    """Return slopes and jumps in standard units, given the rows' `joint_draws`.

    ``coef`` and the slopes are shaped (predictor, output, draw), and each switch's
    jumps (setting but the first, output, draw). The rows' ``share`` sums to one.
    """
    slopes = np.zeros(coef.shape)
    if units.family == "gaussian":
        for batch, _, effects in parts if any(units.slopes) else ():
            for j, own in _own_slopes(units, effects).items():
                slopes[j] += _total(share[batch.positions], own)
        slopes += coef
        steps = [switch.values[1:] - switch.values[0] for switch in switches]
        return slopes, [
            np.tensordot(step, slopes[switch.columns], axes=1)
            for step, switch in zip(steps, switches, strict=True)
        ]

    jacobian = np.zeros((coef.shape[1], *coef.shape[1:]))
    totals = [np.zeros((len(switch.values), *coef.shape[1:])) for switch in switches]
    for batch, linear, effects in parts:
        rows = _Chances(linear, share[batch.positions])
        own_slopes = _own_slopes(units, effects)
        jacobian += rows.jacobian()
        for j, own in own_slopes.items():
            slopes[j] += rows.derivative(own)
        for switch, total in zip(switches, totals, strict=True):
            own_of_columns = {
                i: own_slopes[j]
                for i, j in enumerate(switch.columns)
                if j in own_slopes
            }
            now = batches.columns(batch, switch.columns)
            total += rows.switched(
                now, switch.values, coef[switch.columns], own_of_columns
            )
    slopes += np.einsum("kld,jld->jkd", jacobian, coef)
    return slopes, [total[1:] - total[0] for total in totals]


class _Chances:
    """The (row, output, draw) probabilities of a batch, and their weighted sums."""

    def __init__(self, linear: Floats, share: Floats) -> None:
        self._linear, self._share = linear, share.astype(np.float32)
        self._is_binary = linear.shape[1] == 1
        logits = to_singles(linear)
        self._reach = max(logits.max(), -logits.min())
        if self._reach < _LARGEST_LOGIT:
            self._odds = np.exp(logits, out=logits)
            self._chance = self._normalized(self._odds.copy())
        else:
            self._chance = probabilities(logits)

    def jacobian(self) -> Singles:
        """Sum the (output, output, draw) derivatives of probabilities by logits."""
        chance = self._chance
        if self._is_binary:
            return _total(self._share, chance * (1 - chance))[None]
        outputs = np.arange(chance.shape[1])
        result = np.array(
            [_total(-self._share, chance * chance[:, [k]]) for k in outputs]
        )
        result[outputs, outputs] += _total(self._share, chance)
        return result

    def derivative(self, direction: Floats) -> Singles:
        """Sum the derivatives along each row's own direction of the logits."""
        change = self._chance * to_singles(direction)
        change -= self._chance * change.sum(axis=1, keepdims=True)
        return _total(self._share, change)

    def switched(
        self, now: Floats, settings: Floats, coef: Floats, own: dict[int, Floats]
    ) -> list[Singles]:
        """Sum the probabilities with some columns at each setting in turn.

        ``own`` holds what the rows' levels add to the slopes of some of the columns.
        """
        if not own:
            # Rows hold few distinct values, so one exp serves many: odds are products.
            distinct, pattern = _distinct_rows(now - settings[0])
            back = np.tensordot(-distinct, coef, axes=1)
            forth = np.tensordot(settings - settings[0], coef, axes=1)
            if self._reach + np.abs(back).max() + np.abs(forth).max() < _LARGEST_LOGIT:
                base = np.exp(back, dtype=np.float32)[pattern]
                base *= self._odds
                return [
                    _total(self._share, self._normalized(base * factor))
                    for factor in np.exp(forth, dtype=np.float32)
                ]
        totals = []
        for step in settings[:, None] - now:
            logits = np.tensordot(step, coef, axes=1)
            logits += self._linear
            for column, slope in own.items():
                logits += step[:, column, None, None] * slope
            totals.append(_total(self._share, probabilities(to_singles(logits))))
        return totals

    def _normalized(self, odds: Singles) -> Singles:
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


def _total(share: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    return (share @ values.reshape(len(share), -1)).reshape(values.shape[1:])
