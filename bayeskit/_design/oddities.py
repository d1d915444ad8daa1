"""Requests that are valid, but probably not what the user meant."""

from collections.abc import Iterator

import numpy as np

from bayeskit._design.classes import Classes
from bayeskit._design.specification import Specification
from bayeskit._design.standardize import Units
from bayeskit._problem import Floats

_MANY_CLASSES = 20
_FAR = 5  # prior sds


def find_oddities(
    spec: Specification, frequency: Floats, classes: Classes | None, y: Units | None
) -> Iterator[str]:
    """Yield the text of a warning for each."""
    total, n_rows = frequency.sum(), np.count_nonzero(frequency)
    if n_rows > 1 and np.isclose(total, 1):
        yield (
            "sample_weight sums to 1, so all the rows together count as one "
            "observation and the prior decides the fit. Weights are frequencies: "
            "rescale them to a mean of 1."
        )
    if classes and len(classes.labels) > max(total / 2, n_rows / 2, _MANY_CLASSES):
        yield (
            f"y has {len(classes.labels):,} classes in {n_rows:,} rows, which is slow "
            "to fit. If y is a measurement or a count, use a regressor."
        )
    literal_intercept = spec.fit_intercept and not spec.autoscale
    if y and literal_intercept and abs(y.mean[0]) > _FAR * spec.intercept_prior_scale:
        yield (
            f"The mean of y is {y.mean[0]:.3g}, but with autoscale=False the prior "
            f"holds the intercept near 0, with sd {spec.intercept_prior_scale:g}. "
            "Raise intercept_prior_scale, or centre y."
        )
