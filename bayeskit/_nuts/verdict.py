"""Whether the chains can be trusted."""

import numpy as np

from bayeskit._convergence import convergence, plain_r_hat
from bayeskit._problem import Floats
from bayeskit._results import Diagnostics, Draws

MAX_R_HAT = 1.01
MIN_ESS = 400
# Of a long vector, only the entries that a cheap test finds worst get the full ones.
_MAX_COEFS_CHECKED = 100
_MAX_EFFECTS_CHECKED = 10


def judge(draws: Draws, theta: Floats, n_reruns: int) -> Diagnostics:
    """Check the draws, and those of the unconstrained scales."""

    def by_chain(values: Floats) -> Floats:
        return values.reshape(draws.n_chains, len(values) // draws.n_chains, -1)

    parts = [by_chain(draws.intercept), by_chain(theta)]
    parts.append(_worst(by_chain(draws.coef), _MAX_COEFS_CHECKED))
    parts += [_worst(by_chain(own), _MAX_EFFECTS_CHECKED) for own in draws.effects]
    values = np.concatenate(parts, axis=2)
    r_hats, bulk, tail = convergence(values[..., values.any(axis=(0, 1))])
    r_hat, ess_bulk, ess_tail = r_hats.max(), bulk.min(), tail.min()
    n_divergent = int(draws.sample_stats["diverging"].sum())
    n_deep = int(draws.sample_stats["reached_max_treedepth"].sum())

    problems = []
    if n_divergent:
        problems.append(
            f"{n_divergent} of {len(theta)} draws diverged: narrow the priors "
            '(prior_scale, group_prior_scale), and leave target_accept at "auto".'
        )
    if np.isnan(r_hat):
        problems.append(
            "The chains are too short to check, or never moved: raise n_draws and "
            "n_warmup."
        )
    if r_hat >= MAX_R_HAT:
        problems.append(
            f"The chains disagree (R-hat is {r_hat:.3f}, not under {MAX_R_HAT}): "
            "raise n_draws and n_warmup, or narrow the priors."
        )
    if min(ess_bulk, ess_tail) < MIN_ESS:
        problems.append(
            f"The effective sample size is {min(ess_bulk, ess_tail):.0f}, under "
            f"{MIN_ESS}: raise n_draws."
        )
    figures = float(r_hat), float(ess_bulk), float(ess_tail)
    return Diagnostics(
        not problems, tuple(problems), *figures, n_divergent, n_deep, n_reruns
    )


def _worst(values: Floats, count: int) -> Floats:
    if values.shape[2] <= count:
        return values
    return values[..., np.argsort(plain_r_hat(values))[-count:]]
