"""Requests that cannot fit in memory are refused before any work starts."""

import numpy as np

from bayeskit._problem import Problem

MAX_DRAWN_VALUES = 250_000_000  # draws times parameters, 2 GB
MAX_SAMPLED_ENTRIES = 60_000_000  # of the design, which every chain reads as text
MAX_LOADINGS = 150_000_000  # effects times coefficients, held several times over


def check_sampling_size(problem: Problem, n_draws: int) -> None:
    n_effects = sum(term.n_levels * len(term.sd_scale) for term in problem.terms)
    n_parameters = (1 + problem.X.shape[1] + n_effects) * problem.n_outputs
    check_draws_size(n_draws, n_parameters, 'use inference="approx"')


def check_draws_size(
    n_draws: int, n_parameters: int, way_out: str = "read coef_ and group_effects"
) -> None:
    cure = f"Fit with lower n_draws or n_chains, or {way_out}."
    check_size((n_parameters, n_draws), cure, "parameters")


def check_size(shape: tuple[int, ...], cure: str, items: str = "rows") -> None:
    """Refuse (item, ..., draw) draws that would fill the memory."""
    if (size := np.prod(shape, dtype=float)) > MAX_DRAWN_VALUES:
        raise ValueError(
            f"{shape[-1]:,} draws of {shape[0]:,} {items} need {8e-9 * size:,.1f} GB "
            f"of memory; the limit is {8e-9 * MAX_DRAWN_VALUES:.0f} GB. {cure}"
        )


def check_design_size(n_entries: int) -> None:
    if n_entries > MAX_SAMPLED_ENTRIES:
        raise ValueError(
            f"The design has {n_entries:,} entries, too many for the memory of "
            f'inference="nuts"; the limit is {MAX_SAMPLED_ENTRIES:,}. Use '
            'inference="approx", or fewer rows or columns.'
        )


def check_approximation_size(n_latent: int, n_core: int) -> None:
    if n_latent * n_core > MAX_LOADINGS:
        raise ValueError(
            f"The covariance of {n_latent:,} parameters with {n_core:,} coefficients "
            f"needs {8e-9 * n_latent * n_core:,.1f} GB of memory; the limit is "
            f"{8e-9 * MAX_LOADINGS:.1f} GB. Use fewer predictors or levels; a one-hot "
            "block of predictors is much cheaper as a term of group_col."
        )
