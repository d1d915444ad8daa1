"""What the posterior says about each row's scores when the row is left out."""

import numpy as np

from bayeskit._approx.algebra import (
    apply,
    invert,
    multiply,
    outer_square,
    trace,
)
from bayeskit._approx.layout import Component
from bayeskit._approx.normal import Normal
from bayeskit._approx.overlap import joint_variance
from bayeskit._approx.sites import Sites
from bayeskit._blocks import product_blocks
from bayeskit._problem import Floats


def cavities(normal: Normal, sites: Sites) -> tuple[Floats, Floats]:
    """Return the mean and variance of each row's scores, less one unit of weight."""
    layout = normal.layout
    weight = layout.problem.weight
    size = layout.n_differences
    mean = layout.scores(normal.mean)
    variance = np.empty((len(weight), size, size))
    loading = np.ascontiguousarray(normal.loading[:, : layout.n_core])
    for rows in product_blocks(len(weight), size * layout.n_core):
        variance[rows] = outer_square(layout.scores(loading, rows))
    estimated = None
    if len(terms := layout.rest_terms) > 1:
        fixed, estimated = joint_variance(normal)
        variance += fixed
    elif terms:
        variance += _own_variance(normal, terms[0])

    # A row lighter than one unit loses a whole one too, as far as the posterior has it.
    leverage = trace(multiply(variance, sites.precision))
    share = np.clip(0.5 / (leverage + 1e-100), np.minimum(weight, 1.0), 1.0)[:, None]
    # The margin keeps the variance finite where one row alone sets a coefficient.
    removed = multiply(variance, share[..., None] * sites.precision)
    growth = invert((1 + 1e-9) * np.eye(size) - removed)
    variance = multiply(growth, variance)
    if estimated is not None:  # to first order, since it is noisy
        variance += multiply(multiply(growth, estimated), growth.swapaxes(1, 2))
    if not layout.coef.in_core:
        covariance = normal.item_covariance(layout.coef).reshape(-1, size * size)
        variance += layout.squares.dot(covariance).reshape(-1, size, size)
    slope = share * (sites.shift - apply(sites.precision, mean))
    return mean - apply(variance, slope), variance


def _own_variance(normal: Normal, term: Component) -> Floats:
    own, values = normal.own(term), term.values
    assert own is not None
    assert values is not None
    n_effects = values.shape[1]
    size = term.size // n_effects
    own = own.reshape(len(own), n_effects, size, n_effects, size)
    total = np.zeros((len(values), size, size))
    for e, f in np.ndindex(n_effects, n_effects):
        product = values[:, e] * values[:, f]
        total += product[:, None, None] * own[:, e, :, f][term.index]
    return total
