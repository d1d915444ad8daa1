"""The approximate fit that whitens the sampler, in the Stan program's coordinates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeskit._approx.algebra import invert, trace
from bayeskit._approx.cavity import cavities
from bayeskit._approx.layout import Layout, arrange
from bayeskit._approx.propagation import propagate
from bayeskit._approx.state import State
from bayeskit._approx.uncertainty import Uncertainty, explore
from bayeskit._contrasts import class_contrasts, from_differences
from bayeskit._limits import check_approximation_size
from bayeskit._problem import Floats, Indices
from bayeskit._program.coordinates import Coordinates, with_normal_prior

_TOLERANCE = 0.05
_MAX_SWEEPS = 40
_MAX_SOLVER_STEPS = 50


@dataclass(frozen=True)
class Swept:
    """Some coefficients with the means of the effects added, as class differences."""

    columns: Indices
    mean: Floats  # (column * difference,)
    precision: Floats
    response: Floats  # (latent, column * difference) regression of all else on them


@dataclass(frozen=True)
class Pilot:
    """The approximation's latent vector runs over items, then class differences."""

    where: Coordinates
    state: State
    uncertainty: Uncertainty

    @classmethod
    def fit(cls, where: Coordinates) -> "Pilot":
        layout = arrange(with_normal_prior(where.problem))
        check_approximation_size(layout.n_latent, layout.n_core)
        outcome = propagate(layout, _TOLERANCE, _MAX_SWEEPS)
        return cls(where, outcome.state, explore(outcome))

    @property
    def layout(self) -> Layout:
        return self.state.layout

    @cached_property
    def coef_entries(self) -> Indices:
        """The latent positions of the coefficients, (column, difference)."""
        entries = np.r_[self.layout.intercept.span, self.layout.coef.span]
        return entries.astype(np.intp).reshape(-1, self.where.n_differences)

    @cached_property
    def effect_entries(self) -> Indices:
        return effect_entries(self.where, self.layout)

    @property
    def coef_mean(self) -> Floats:
        return self.to_classes(self.state.normal.mean[self.coef_entries.ravel()])

    @property
    def effect_mean(self) -> Floats:
        return self.state.normal.mean[self.effect_entries]

    @cached_property
    def slots(self) -> Indices:
        """Where the program keeps each of the pilot's scales."""
        return self.where.slots_of(self.layout.scales)

    @cached_property
    def coef_variance(self) -> Floats:
        """The prior variance of each of the program's coefficients."""
        learned = self.layout.scales.learned
        variance = self.layout.coef.item_variance * self.state.local
        if learned is not None:
            variance = variance * np.exp(2 * self.state.theta[learned])
        return self.where.by_class(self.layout.intercept.item_variance.sum(), variance)

    @cached_property
    def score_variance(self) -> float:
        """How unsure a classifier is of the rows that matter; small if near normal."""
        if self.where.problem.family == "gaussian":
            return 0.0
        variance = trace(cavities(self.state.normal, self.state.sites)[1])
        importance = trace(self.state.information.rows) + 1e-100
        return (
            float(np.average(variance, weights=importance)) / self.where.n_differences
        )

    def to_classes(self, values: Floats) -> Floats:
        """Map (column * difference, ...) values to (class * column, ...)."""
        return self._lift(from_differences(self.where.problem.n_outputs), values)

    def pull_to_classes(self, pull: Floats) -> Floats:
        """Do the same for slopes with respect to those values."""
        return self._lift(class_contrasts(self.where.problem.n_outputs).T, pull)

    def to_differences(self, values: Floats) -> Floats:
        """Map (class * column, ...) values to (column * difference, ...)."""
        contrasts = class_contrasts(self.where.problem.n_outputs)
        n_columns = len(values) // contrasts.shape[1]
        by_class = values.reshape(contrasts.shape[1], n_columns, *values.shape[1:])
        differences = np.tensordot(contrasts, by_class, axes=1).swapaxes(0, 1)
        return differences.reshape(n_columns * len(contrasts), *values.shape[1:])

    def info_to_classes(self, info: Floats) -> Floats:
        return self.pull_to_classes(self.pull_to_classes(info).T)

    def _lift(self, matrix: Floats, values: Floats) -> Floats:
        size = self.where.n_differences
        columns = values.reshape(len(values) // size, size, *values.shape[1:])
        lifted = np.tensordot(matrix, columns, axes=(1, 1))
        return lifted.reshape(len(matrix) * len(columns), *values.shape[1:])

    @property
    def sweeps(self) -> bool:
        return bool(self.where.n_intercepts and self.layout.terms)

    def sweep(self, latent: Floats) -> Floats:
        """Move the mean of each term's effects into the coefficients."""
        swept = latent.copy()
        if self.sweeps:
            for term, own in zip(
                self.layout.terms, self.where.swept_columns, strict=True
            ):
                mean = term.items(latent).mean(axis=0)
                term.items(swept)[...] -= mean
                swept[self.coef_entries[own].ravel()] += mean
        return swept

    def swept(self, columns: Indices) -> Swept:
        """Describe the posterior of some coefficients, among them all that sweep."""
        entries = self.coef_entries[columns].ravel()
        functionals = np.zeros((self.layout.n_latent, len(entries)))
        functionals[entries, np.arange(len(entries))] = 1
        if self.sweeps:
            for term, own in zip(
                self.layout.terms, self.where.swept_columns, strict=True
            ):
                n_levels = len(term.item_variance)
                term.items(functionals)[...] = (
                    functionals[self.coef_entries[own].ravel()] / n_levels
                )
        normal = self.state.normal
        covariance = self.sweep(normal.covariance_with(functionals, _MAX_SOLVER_STEPS))
        own_covariance = (covariance[entries] + covariance[entries].T) / 2
        precision = invert(own_covariance)
        mean = self.sweep(normal.mean)[entries]
        return Swept(columns, mean, precision, covariance @ precision)

    def swept_prior(self, columns: Indices) -> Floats:
        """Return the prior covariance of those coefficients, by class."""
        where, size = self.where, self.where.n_differences
        of_means = np.zeros((len(columns) * size,) * 2)
        if self.sweeps:
            terms = zip(
                where.problem.terms,
                where.swept_columns,
                self.state.covariances[2:],
                strict=True,
            )
            for term, own, covariance in terms:
                at = (
                    np.searchsorted(columns, own)[:, None] * size + np.arange(size)
                ).ravel()
                of_means[np.ix_(at, at)] += covariance / term.n_levels
        variance = self.coef_variance.reshape(where.problem.n_outputs, -1)[:, columns]
        return self.to_classes(self.to_classes(of_means).T) + np.diag(variance.ravel())


def effect_entries(where: Coordinates, layout: Layout) -> Indices:
    """Return the latent position of each of the program's effects."""
    entries = np.empty(where.n_effects, np.intp)
    for term, positions in zip(layout.terms, where.effect_positions, strict=True):
        entries[positions.ravel()] = np.r_[term.span]
    return entries
