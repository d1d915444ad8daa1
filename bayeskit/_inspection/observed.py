"""The training data, shown again to score the fit on it."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from bayeskit._design.encoding import Rows
from bayeskit._inspection.unwrap import Unwrapped
from bayeskit._posterior import Posterior
from bayeskit._posterior.batches import Batches, Parts
from bayeskit._problem import Floats, Indices

_STEP = 1e-5  # of a central difference, in standard units
_ROUNDING = 1e-5  # relative; allows for single precision


class Observed:
    """Training rows with their targets. Any other data are refused."""

    def __init__(self, fit: Unwrapped, X: Any, y: Any, sample_weight: Any) -> None:
        self.posterior: Posterior = fit.estimator.posterior_
        self.rows, self.y, self.weight = _recognize(fit, X, y, sample_weight)
        classes = fit.estimator._classes
        # The number of observations in a row; the rest of its weight is its class's.
        self.count = self.weight / classes.factors[self.y] if classes else self.weight
        if classes:
            whole = np.round(self.count)
            self.count = np.where(
                np.isclose(self.count, whole, 1e-12, 0), whole, self.count
            )
        self.log_jacobian = np.zeros(len(self.y))
        if fit.target_steps:
            step = _STEP * fit.encoding.y_unit
            rise = fit.restore_y(self.y + step) - fit.restore_y(self.y - step)
            self.log_jacobian = np.log(2 * step / np.abs(rise))

    def linear_draws(self, chosen: Indices) -> Parts:
        """Yield draws of the linear predictor, for batches of the chosen rows."""
        batches = Batches(self.rows, self.posterior.units, chosen)
        return self.posterior.source.linear_draws(batches)


def _recognize(
    fit: Unwrapped, X: Any, y: Any, sample_weight: Any
) -> tuple[Rows, NDArray[Any], Floats]:
    transformed, y = fit.transform(X), fit.transform_y(y)
    try:
        return fit.estimator._observed(transformed, y, sample_weight)
    except ValueError as error:
        if not fit.steps:
            raise
        # The estimator saw the steps' fit_transform, which in PCA rounds differently.
        with suppress(ValueError):
            for step in fit.steps:
                X = clone(step).fit_transform(X, y)
            rows, target, weight = fit.estimator._observed(X, y, sample_weight)
            gap = abs(rows.X - fit.estimator._rows(transformed).X)
            if gap.max() <= _ROUNDING * abs(rows.X).max():
                return rows, target, weight
        raise ValueError(
            f"{error} If these are the training data, the pipeline has a step, such as "
            "TargetEncoder, whose transform differs from its fit_transform; "
            "cross-validate it with bayeskit.compare."
        ) from None
