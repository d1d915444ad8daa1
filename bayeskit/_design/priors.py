"""The user's prior scales, carried to standard units."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayeskit._design.layout import Layout
from bayeskit._design.specification import DEFAULT_SCALE, Specification
from bayeskit._design.standardize import Units
from bayeskit._problem import Floats, Prior

_MAX_AUTO_NONZERO = 20
# The noise sd that a logistic likelihood amounts to (Piironen and Vehtari, 2017).
_LOGISTIC_PSEUDO_SD = 2.0


@dataclass(frozen=True)
class Conversion:
    """What a prior scale of 1 comes to in standard units."""

    intercept: float
    coef: Floats  # (predictor,)
    sigma_scale: float


def convert(spec: Specification, x: Units, y: Units | None) -> Conversion:
    """Apply ``autoscale``, given the units of X and of a regressor's target."""
    if not spec.autoscale:
        # Nothing depends on y here: dividing by its unit only undoes standardising.
        factor = 1.0 if y is None else 1 / float(y.unit[0])
        return Conversion(factor, factor * x.unit, factor * DEFAULT_SCALE)
    factor = 1.0
    if y is not None and not spec.fit_intercept:
        # The effects must then carry the mean of y as well as its spread.
        factor = max(float(np.hypot(y.mean[0], y.sd[0]) / y.unit[0]), 1.0)
    return Conversion(factor, np.full(len(x.unit), factor), 1.0)


def make_prior(
    spec: Specification, layout: Layout, conversion: Conversion, total_weight: float
) -> Prior:
    """Return the priors on everything but the group sds."""
    learn = isinstance(spec.prior_scale, str)
    common = (
        DEFAULT_SCALE if isinstance(spec.prior_scale, Mapping) else spec.prior_scale
    )
    scales = np.full(len(layout.predictors), 1.0 if learn else float(common))
    scales[list(layout.own_scales)] = list(layout.own_scales.values())

    horseshoe_scale = None
    if spec.prior == "horseshoe":
        noise = _LOGISTIC_PSEUDO_SD if spec.classify else 1.0
        odds = _odds_of_effect(spec.expected_nonzero, len(scales))
        horseshoe_scale = odds * noise / np.sqrt(total_weight) * conversion.coef
    intercept_scale = spec.intercept_prior_scale * conversion.intercept
    return Prior(
        kind=spec.prior,
        coef_scale=scales * conversion.coef,
        learn_scale=learn,
        horseshoe_scale=horseshoe_scale,
        intercept_scale=intercept_scale if spec.fit_intercept else None,
        group_kind=spec.group_prior,
        sigma_scale=conversion.sigma_scale,
    )


def sd_scale(
    spec: Specification, conversion: Conversion, slopes: tuple[int, ...]
) -> Floats:
    """Return the prior scale of a term's sds: the intercept's, then each slope's."""
    factors = np.append(conversion.intercept, conversion.coef[list(slopes)])
    return spec.group_prior_scale * factors


def _odds_of_effect(expected: float | None, n_predictors: int) -> float:
    if not n_predictors:
        return 1.0
    if expected is None:
        expected = min(max(n_predictors / 10, 1), _MAX_AUTO_NONZERO, n_predictors / 2)
    if expected >= n_predictors:
        raise ValueError(
            f"expected_nonzero={expected:g} must be below the number of predictors, "
            f"{n_predictors}. If all of them may matter, use prior='normal'."
        )
    return expected / (n_predictors - expected)
