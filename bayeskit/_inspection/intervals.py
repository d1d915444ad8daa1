"""Central intervals of draws."""

from numbers import Real

import numpy as np

from bayeskit._problem import Floats


def tail_probabilities(prob: float) -> tuple[float, float]:
    """Return the quantiles that bound a central interval of mass ``prob``."""
    if not isinstance(prob, Real) or not 0 < prob < 1:
        raise ValueError(f"prob must lie between 0 and 1, such as 0.95; got {prob!r}.")
    return (1 - prob) / 2, (1 + prob) / 2


def describe(draws: Floats, prob: float) -> dict[str, Floats]:
    """Mean, sd and interval along the first axis."""
    lower, upper = np.quantile(draws, tail_probabilities(prob), axis=0)
    sd = draws.std(axis=0, ddof=1)
    return {"mean": draws.mean(axis=0), "sd": sd, "lower": lower, "upper": upper}


def describe_odds(log_odds: Floats, prob: float) -> dict[str, Floats]:
    """Median and interval of the odds, whose mean a long tail would dominate."""
    points = np.quantile(log_odds, (0.5, *tail_probabilities(prob)), axis=0)
    with np.errstate(over="ignore"):
        return dict(zip(("median", "lower", "upper"), np.exp(points), strict=True))
