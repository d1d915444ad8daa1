"""What expectation propagation leaves out of the evidence for small levels.

Rows of one level share its effect, and so do the third and fourth cumulants that their
normal sites drop. This is the leading term of Opper, Paquet and Winther's expansion
(2013). Without it an sd of 2 comes out 3% low from levels of four binary rows.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import factorial, prod

import numpy as np
from scipy.special import logsumexp

from bayeskit._approx.algebra import apply, root
from bayeskit._approx.state import State
from bayeskit._logistic_normal import log_mean_expit, log_mean_expit_slopes
from bayeskit._problem import Floats, Indices

_MAX_ENTRIES = 6  # of a level; the work grows with the fourth power


def missed_evidence(state: State) -> float:
    """Return the correction to the log marginal likelihood."""
    layout, problem = state.layout, state.layout.problem
    skewed = [
        (term, own)
        for term in layout.terms
        if (own := state.normal.own(term)) is not None and term.size <= _MAX_ENTRIES
    ]
    if problem.family == "gaussian" or not skewed:
        return 0.0
    margins = Margins.of(state)
    direction, cumulants = margins.direction, margins.cumulants()
    weight, total = problem.weight, 0.0
    for term, own in skewed:
        assert term.index is not None
        assert term.values is not None
        entries = (term.values[:, :, None] * direction[:, None]).reshape(
            len(weight), -1
        )
        loading = apply(root(own).swapaxes(1, 2)[term.index], entries).T
        for order, cumulant in cumulants.items():
            for axes in combinations_with_replacement(range(term.size), order):
                values = weight * cumulant * loading[list(axes)].prod(axis=0)
                sums = np.bincount(term.index, values)
                with_itself = values @ (values / np.maximum(weight, 1.0))
                repeats = prod(map(factorial, Counter(axes).values()))
                total += float(sums @ sums - with_itself) / (2 * repeats)
    return float(total)


@dataclass(frozen=True)
class Margins:
    """The log odds of each row's own class against all others, under its cavity."""

    direction: Floats  # (row, difference) their slope in the scores
    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, state: State, rows: slice | Indices = slice(None)) -> "Margins":
        problem, cavities = state.layout.problem, state.cavities
        y, scores = problem.y[rows, None], cavities.mean[rows]
        if problem.family == "bernoulli":
            direction = 2 * y - 1
            mean = (direction * scores)[:, 0]
        else:
            is_own = y == np.arange(problem.n_outputs)
            scores = np.pad(scores, [(0, 0), (0, 1)])
            others = np.where(is_own, -np.inf, scores)
            level = logsumexp(others, axis=1)
            direction = (is_own - np.exp(others - level[:, None]))[:, :-1]
            mean = scores[is_own] - level
        spread = apply(cavities.spread[rows].swapaxes(1, 2), direction)
        return cls(direction, mean, (spread**2).sum(axis=1))

    def cumulants(self) -> dict[int, Floats]:
        """Return the posterior's, by order, each over the variance to that power."""
        step = 0.2 * np.sqrt(self.variance + 3)
        low, middle, high = (
            log_mean_expit_slopes(self.mean + side * step, self.variance)[1]
            for side in (-1, 0, 1)
        )
        kept = 1 - self.variance * middle
        third = (low - high) / (2 * step) / kept**3
        fourth = (2 * middle - low - high) / step**2 / kept**4
        return {3: third, 4: fourth}

    def probability_error(self) -> Floats:
        """Return what a normal posterior gets wrong of the own class's probability."""
        slope, curvature = log_mean_expit_slopes(self.mean, self.variance)
        mean = self.mean + self.variance * slope
        variance = self.variance * np.maximum(1 - self.variance * curvature, 0.0)
        return np.abs(np.exp(log_mean_expit(mean, variance)) - (1 - slope))
