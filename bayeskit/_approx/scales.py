"""The scale parameters of a model as one unconstrained vector, theta.

Theta holds log sds, then partial correlations on the atanh scale, in the order that
the Stan program uses too.
"""

from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from bayeskit._contrasts import class_contrasts
from bayeskit._problem import DEGREES_OF_FREEDOM, LKJ_SHAPE, Floats, Indices, Problem
from bayeskit._results import Spread

_SCALE_DF = DEGREES_OF_FREEDOM["student_t"]  # of sigma and of a learned scale


@dataclass(frozen=True)
class Slots:
    """Where theta keeps one covariance per class. Slot -1 stands for an sd of one."""

    sd: Indices  # (class, effect)
    cor: Indices  # (class, pair of effects)

    @classmethod
    def shared(cls, slot: int | None, n_outputs: int) -> "Slots":
        """One sd for all classes."""
        sd = np.full((n_outputs, 1), -1 if slot is None else slot)
        return cls(sd, np.empty((n_outputs, 0), np.intp))

    @property
    def used(self) -> Indices:
        return np.array(sorted({*self.sd.flat, *self.cor.flat} - {-1}), np.intp)

    def class_covariance(self, theta: Floats) -> Floats:
        """Map (draw, slot) to (draw, class, effect, effect)."""
        remaining = np.where(self.sd < 0, 1.0, np.exp(_padded(theta)[:, self.sd]))
        n_effects = self.sd.shape[1]
        root = np.zeros((*remaining.shape, n_effects))
        pairs = iter(self.cor.T)
        for k in range(n_effects):
            for before in range(k):
                angle = theta[:, next(pairs)]
                root[..., k, before] = remaining[..., k] * np.tanh(angle)
                remaining[..., k] /= np.cosh(angle)
            root[..., k, k] = remaining[..., k]
        return np.einsum("bcik,bcjk->bcij", root, root)

    def covariance(self, theta: Floats) -> Floats:
        """Return that of the class differences, ordered by effect and then class."""
        contrasts = class_contrasts(len(self.sd))
        size = len(contrasts) * self.sd.shape[1]
        return np.einsum(
            "bcij,qc,rc->biqjr", self.class_covariance(theta), contrasts, contrasts
        ).reshape(-1, size, size)


def _padded(theta: Floats) -> Floats:
    return np.concatenate([theta, np.zeros((len(theta), 1))], axis=1)


@dataclass(frozen=True)
class Scales:
    """The slots of theta and their priors."""

    terms: tuple[Slots, ...]
    noise: int | None  # the slot of sigma
    learned: int | None  # the slot of the coefficients' common scale
    prior_scale: Floats  # (sd,) of each half-t prior
    prior_df: Floats  # (sd,)
    lkj_power: Floats  # (correlation,) its prior is cosh(theta) ** (-2 * power)

    @classmethod
    def of(cls, problem: Problem) -> "Scales":
        prior, n_classes = problem.prior, problem.n_outputs
        scales = [s for t in problem.terms for s in np.tile(t.sd_scale, n_classes)]
        dfs = [DEGREES_OF_FREEDOM[prior.group_kind]] * len(scales)

        def add(wanted: bool, scale: float) -> int | None:
            if not wanted:
                return None
            scales.append(scale)
            dfs.append(_SCALE_DF)
            return len(scales) - 1

        noise = add(problem.family == "gaussian", prior.sigma_scale)
        learned = add(prior.learn_scale, 1.0)
        sd_slots, cor_slots = count(), count(len(scales))
        terms, powers = [], []
        for term in problem.terms:
            size = len(term.sd_scale)
            # Under an LKJ prior the partial correlations are independent betas.
            own = LKJ_SHAPE + (size - 2 - np.tril_indices(size, -1)[1]) / 2
            sd = np.fromiter(islice(sd_slots, n_classes * size), np.intp)
            cor = np.fromiter(islice(cor_slots, n_classes * len(own)), np.intp)
            terms.append(Slots(sd.reshape(n_classes, size), cor.reshape(n_classes, -1)))
            powers += list(own) * n_classes
        arrays = (np.array(values, float) for values in (scales, dfs, powers))
        return cls(tuple(terms), noise, learned, *arrays)

    @property
    def n_sds(self) -> int:
        return len(self.prior_scale)

    @property
    def size(self) -> int:
        return self.n_sds + len(self.lkj_power)

    def prior_slopes(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return the gradient of theta's log prior, and minus its second derivative."""
        square = (np.exp(theta[: self.n_sds]) / self.prior_scale) ** 2
        tail = 1 + square / self.prior_df
        push = (1 + 1 / self.prior_df) * square / tail
        cor = np.tanh(theta[self.n_sds :])
        gradient = np.concatenate([1 - push, -2 * self.lkj_power * cor])
        curvature = np.concatenate([2 * push / tail, 2 * self.lkj_power * (1 - cor**2)])
        return gradient, curvature

    def spread(self, theta: Floats) -> Spread:
        """Turn (draw, slot) into the model's own scales."""
        sigma, learned = (
            None if slot is None else np.exp(theta[:, slot])
            for slot in (self.noise, self.learned)
        )
        covariance = tuple(slots.class_covariance(theta) for slots in self.terms)
        return Spread(covariance, sigma, learned)
