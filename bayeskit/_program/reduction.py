"""A smaller problem with the same posterior, without what the data cannot tell apart.

Terms with the same levels are sampled as one, whose variance is the sum of theirs.
Terms with one observation per level join the noise, or are integrated out.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayeskit._approx.row_space import RowSpace, find_row_space
from bayeskit._problem import Problem, Term


@dataclass(frozen=True)
class Reduction:
    """Terms are named by their positions in the whole problem."""

    whole: Problem
    row_space: RowSpace | None
    problem: Problem  # has the first term of each pool, from few levels to many
    pools: tuple[tuple[int, ...], ...]
    absorbed: tuple[int, ...]  # the terms with one observation per level

    @property
    def integrates(self) -> bool:
        """Whether a logistic model has an effect per row to integrate out."""
        return bool(self.absorbed) and self.whole.family == "bernoulli"


def reduce_problem(whole: Problem) -> Reduction:
    """Pool, absorb and order the terms, and keep only the row space of wide data."""
    row_space = find_row_space(whole)
    problem = whole if row_space is None else row_space.problem
    terms = problem.terms
    absorbed = [t for t, term in enumerate(terms) if _is_noise(problem, term)]
    pools: list[list[int]] = []
    for t in sorted(range(len(terms)), key=lambda t: terms[t].n_levels):
        if t not in absorbed:
            twins = [pool for pool in pools if _are_twins(terms[pool[0]], terms[t])]
            if twins:
                twins[0].append(t)
            else:
                pools.append([t])
    problem = replace(problem, terms=tuple(terms[pool[0]] for pool in pools))
    return Reduction(
        whole, row_space, problem, tuple(map(tuple, pools)), tuple(absorbed)
    )


def count_pairs(first: Term, second: Term) -> int:
    """Count the combinations of two terms' levels that occur."""
    pairs = np.sort(first.index * second.n_levels + second.index)
    return 1 + int(np.count_nonzero(np.diff(pairs)))


def _is_noise(problem: Problem, term: Term) -> bool:
    has_coefficients = problem.prior.intercept_scale is not None or problem.X.shape[1]
    return (
        bool(has_coefficients)  # or nothing might be left to sample
        and problem.family != "categorical"
        and not term.slopes
        and term.n_levels == len(problem.y)
        and bool((problem.weight == 1).all())
    )


def _are_twins(first: Term, second: Term) -> bool:
    return not (
        first.slopes or second.slopes
    ) and first.n_levels == second.n_levels == count_pairs(first, second)
