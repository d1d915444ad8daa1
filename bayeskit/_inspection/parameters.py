"""Named draws of a fit's parameters, in the units of the raw data."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from bayeskit._inspection.units import Units
from bayeskit._inspection.unwrap import Unwrapped
from bayeskit._problem import Floats

Named = tuple[str, Floats]  # draws shaped (draw, output)


@dataclass(frozen=True)
class Parameters:
    """Draws of several parameters, side by side."""

    names: list[str]
    draws: Floats  # (chain, draw, parameter)

    @property
    def flat(self) -> Floats:
        """The draws, chain after chain."""
        n_chains, n_draws, n_parameters = self.draws.shape
        return self.draws.reshape(n_chains * n_draws, n_parameters)


def class_labels(fit: Unwrapped) -> list[Any]:
    """Return the labels of the output axis, which only three or more classes have."""
    if fit.encoding.family != "categorical":
        return []
    return fit.estimator.classes_.tolist()


def effect_names(fit: Unwrapped, term: int) -> list[str]:
    """Return the names of a term's effects."""
    slopes = fit.encoding.terms[term].slopes
    return ["intercept", *(fit.predictors.names[i] for i in slopes)]


def sd_name(term: str, effects: list[str], effect: int) -> str:
    """Return the row name of an effect's standard deviation."""
    return f"sd({effects[effect]}|{term})" if effect else f"sd({term})"


def cor_name(term: str, effects: list[str], first: int, second: int) -> str:
    """Return the row name of the correlation between two effects."""
    return f"cor({effects[first]},{effects[second]}|{term})"


def collect(fit: Unwrapped, named: Iterable[Named]) -> Parameters:
    """Put draws side by side, with an entry per class where there are several."""
    posterior, classes = fit.estimator.posterior_, class_labels(fit)
    names, parts = [], [np.empty((0, posterior.n_draws))]
    for name, draws in named:
        by_class = classes and draws.shape[1] > 1
        names += [f"{name}[{label}]" for label in classes] if by_class else [name]
        parts.append(draws.T)
    shape = (posterior.n_chains, posterior.n_draws // posterior.n_chains, len(names))
    return Parameters(names, np.concatenate(parts).T.reshape(shape))


def coef_draws(fit: Unwrapped) -> Floats:
    """Coefficients in the estimator's units, shaped (draw, predictor, output)."""
    posterior = fit.estimator.posterior_
    return posterior["coef"].reshape(posterior.n_draws, *posterior.mean_coef.shape)


def intercept(fit: Unwrapped, units: Units, coef: Floats) -> Iterator[Named]:
    """Return the intercept, unless the model is held to pass through the origin."""
    posterior = fit.estimator.posterior_
    value = units.baseline @ coef
    if fit.encoding.prior.intercept_scale is not None:
        value = value + posterior["intercept"].reshape(posterior.n_draws, -1)
    value = fit.y_shift + fit.y_scale * value
    if value.any():
        yield "intercept", value


def slopes(fit: Unwrapped, units: Units, coef: Floats) -> Iterator[Named]:
    """Return the coefficients, with full one-hot blocks set against a reference."""
    predictors = fit.predictors
    encoded = {
        position: (block, category)
        for block in predictors.blocks
        if block.full
        for category, position in enumerate(block.positions)
    }
    for i, name in enumerate(predictors.names):
        value = coef[:, i]
        if i in encoded:
            block, category = encoded[i]
            if category == block.reference:
                continue
            base = block.positions[block.reference]
            name = predictors.label(block, category)
            value = value - coef[:, base] * predictors.scale[i] / predictors.scale[base]
        yield name, value * (units.step[i] * fit.y_scale)


def spreads(fit: Unwrapped, units: Units) -> Iterator[Named]:
    """Group sds and correlations, the noise, and a learned prior scale."""
    posterior = fit.estimator.posterior_
    for i, term in enumerate(fit.encoding.terms):
        name, effects = fit.term_names[i], effect_names(fit, i)
        matrix = units.effect_map(term.slopes)
        covariance = matrix @ posterior.covariance(term.name) @ matrix.T
        sd = np.sqrt(np.diagonal(covariance, axis1=2, axis2=3))
        for a in range(len(effects)):
            yield sd_name(name, effects, a), sd[..., a]
        for a, b in combinations(range(len(effects)), 2):
            both = sd[..., a] * sd[..., b]
            cor = covariance[..., a, b] / np.where(both > 0, both, np.nan)
            yield cor_name(name, effects, a, b), cor
    if "sigma" in posterior:
        yield "sigma", abs(fit.y_scale) * posterior["sigma"].reshape(-1, 1)
    if "prior_scale" in posterior:
        yield "prior_scale", posterior["prior_scale"].reshape(-1, 1)


def population(
    fit: Unwrapped, units: Units, *, with_spreads: bool = True
) -> Parameters:
    """Every parameter but the effects of single levels."""
    coef = coef_draws(fit)
    named = [*intercept(fit, units, coef), *slopes(fit, units, coef)]
    return collect(fit, [*named, *(spreads(fit, units) if with_spreads else ())])
