"""Signs that the approximation is far from the posterior.

The limits are set so that a fit which passes is, on the data of the accuracy tests,
within 0.15 sds of NUTS in its coefficients, 15% in their sds, half an sd in its group
sds, and 0.01 in its probabilities.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import softmax

from bayeskit._approx.algebra import outer_square
from bayeskit._approx.normal import Normal
from bayeskit._approx.skewness import Margins
from bayeskit._approx.state import State
from bayeskit._approx.sweeps import Outcome
from bayeskit._approx.uncertainty import Uncertainty
from bayeskit._problem import DEGREES_OF_FREEDOM

_MAX_PROBABILITY_ERROR = 0.007
_MAX_SKEWNESS = 1.0
_MAX_SOFTMAX_VARIANCE = 4.0  # of a typical class difference
_MAX_TAIL_ERROR = 0.08
_MAX_WIDTH = 0.8  # of a log sd, above its mode
_MAX_LEAN = 0.2  # the width of a log sd times the sds that it moves a coefficient by
_MAX_RIVALRY = 0.4  # the correlation of two log sds, unless both are narrow
_NARROW = 0.15
_MAX_CORRECTION = 2.5  # in sds, of which about a fifth stays wrong
_N_CHECKED_ROWS = 2000
_LOG_LOCAL_VARIANCES = np.linspace(-5, 9, 29)


def find_doubts(
    outcome: Outcome, uncertainty: Uncertainty, normal: Normal, names: Sequence[str]
) -> tuple[str, ...]:
    """Return each reason not to trust a fit whose terms have these names."""
    reasons = [
        *_about_shape(outcome.state),
        *_about_scales(outcome.state, uncertainty, normal, names),
    ]
    if outcome.adrift:
        reasons.append(
            "the groups nearly separate the classes, so their sds may all be larger; "
            "that matters little to predictions"
        )
    elif not outcome.converged:
        reasons.append(f"it had not settled after {outcome.n_sweeps} sweeps")
    return tuple(
        f'The approximation may be off, because {reason}. Use inference="nuts".'
        for reason in dict.fromkeys(reasons)
    )


def _about_shape(state: State) -> Iterator[str]:
    problem = state.layout.problem
    if problem.prior.kind != "normal" and _tail_error(state) > _MAX_TAIL_ERROR:
        yield f'the tails of prior="{problem.prior.kind}" matter to some coefficients'
    if problem.family == "gaussian":
        return
    if (error := _probability_error(state)) > _MAX_PROBABILITY_ERROR:
        yield (
            "the model can fit almost any labels, which a normal posterior misstates "
            f"by about {error:.2f} in the probabilities of the training rows"
        )
    variance = (state.cavities.spread**2).sum(axis=2).mean(axis=1)
    if (
        _skewness(state) > _MAX_SKEWNESS
        or state.is_saturated
        or (
            problem.family == "categorical"
            and np.average(variance, weights=problem.weight) > _MAX_SOFTMAX_VARIANCE
        )
    ):
        yield "the classes are nearly separable, which skews the coefficients"


def _about_scales(
    state: State, uncertainty: Uncertainty, normal: Normal, term_names: Sequence[str]
) -> Iterator[str]:
    layout, scales = state.layout, state.layout.scales
    names = {scales.noise: "sigma", scales.learned: "the learned prior_scale"}
    for slots, name in zip(scales.terms, term_names, strict=True):
        names |= dict.fromkeys(slots.sd.ravel().tolist(), f"the sd of {name}")
    fixed = layout.intercept, layout.coef
    response = np.vstack([uncertainty.response[part.span] for part in fixed])
    sd = np.sqrt(np.concatenate([normal.variances(part).ravel() for part in fixed]))
    widths = uncertainty.above
    leans = np.abs(response / sd[:, None]).max(axis=0, initial=0.0) * widths**2
    for slot in range(scales.n_sds):
        if widths[slot] > _MAX_WIDTH or leans[slot] > _MAX_LEAN:
            yield f"the data say little about {names[slot]}"
        if abs(uncertainty.correction[slot]) > _MAX_CORRECTION * widths[slot]:
            yield f"{names[slot]} rests on levels with very few rows each"
        for other in range(slot):
            if (
                uncertainty.correlation[slot, other] < -_MAX_RIVALRY
                and max(widths[slot], widths[other]) > _NARROW
                and names[other] != names[slot]
            ):
                yield f"the data can hardly tell {names[other]} from {names[slot]}"


def _probability_error(state: State) -> float:
    """Estimate the mean error of the training rows' probabilities."""
    weight = state.layout.problem.weight
    rows = slice(None, None, 1 + len(weight) // _N_CHECKED_ROWS)
    errors = Margins.of(state, rows).probability_error()
    return float(np.average(errors, weights=weight[rows]))


def _skewness(state: State) -> float:
    """Estimate the largest skewness of a coefficient from the least certain rows."""
    layout = state.layout
    weight = layout.problem.weight
    variance = outer_square(state.cavities.spread)
    leverage = (state.information.rows * variance).sum(axis=(1, 2))
    n_rows = min(_N_CHECKED_ROWS, len(weight))
    rows = np.argpartition(-leverage, n_rows - 1)[:n_rows]
    margins = Margins.of(state, rows)
    loading = state.normal.loading[:, : layout.n_core]
    # The core starts with the intercepts, and then the coefficients if it has them.
    fixed = loading[
        : (layout.coef if layout.coef.in_core else layout.intercept).span.stop
    ]
    unit = fixed / np.linalg.norm(fixed, axis=1, keepdims=True)
    shared = np.einsum("nq,nqs->ns", margins.direction, layout.scores(loading, rows))
    skewness = (weight[rows] * margins.cumulants()[3]) @ (shared @ unit.T) ** 3
    return float(np.abs(skewness).max(initial=0.0))


def _tail_error(state: State) -> float:
    """Return the worst error in a coefficient's mean or sd, as a share of that sd.

    Each coefficient is set against its own t prior, as a mixture of normals.
    """
    coef, df = state.layout.coef, DEGREES_OF_FREEDOM[state.layout.problem.prior.kind]
    mean = coef.items(state.normal.mean)
    variance = state.normal.variances(coef)
    nominal = coef.item_variance[:, None] * state.covariances[1].diagonal()
    learned = 1 - variance / (nominal * state.local[:, None])
    seen = learned > 1e-9  # a constant column is reported as zero
    mean, variance, nominal, learned = (
        a[seen] for a in (mean, variance, nominal, learned)
    )
    logs = _LOG_LOCAL_VARIANCES[:, None]
    variances = 1 / (learned / variance + np.exp(-logs) / nominal)
    means = variances * mean / variance
    density = (
        np.log(variances) + means**2 / variances - (df + 1) * logs - df * np.exp(-logs)
    )
    shares = softmax(density / 2, axis=0)
    true_mean = (shares * means).sum(axis=0)
    sd = np.sqrt((shares * (variances + (means - true_mean) ** 2)).sum(axis=0))
    errors = np.abs([true_mean - mean, np.sqrt(variance) - sd]) / sd
    return float(errors.max(initial=0.0))
