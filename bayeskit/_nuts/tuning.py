"""How hard the sampler tries, at first and after a failed check."""

from dataclasses import dataclass, replace
from math import sqrt

from bayeskit._nuts.chains import Chains, Run
from bayeskit._nuts.settings import Settings
from bayeskit._nuts.verdict import MIN_ESS
from bayeskit._program.coef_whitening import Whitening
from bayeskit._program.data import Plan
from bayeskit._program.pilot import Pilot
from bayeskit._results import Diagnostics

# Bounds on Pilot.score_variance: the more normal a posterior, the longer a safe step.
_NEARLY_NORMAL, _SEPARABLE, _SMOOTH = 0.3, 2.0, 10.0
# Numbers of parameters for which a low target lets so few steps cross the posterior.
_THREE_STEPS, _SEVEN_STEPS = range(3, 17), range(60, 300)
_MAX_START_SCORE = 20.0  # a start that moves scores much further could overflow
_MAX_RERUNS = 4
_MAX_THIN = 9
# Multiply-adds of an attempt that is too long to repeat once it has been careful. They
# take some seconds, but the clock must not decide what a seeded fit returns.
_MAX_REPEATED_WORK = 1e10


@dataclass(frozen=True)
class Attempt:
    """The sampler's coordinates and tuning."""

    plan: Plan
    run: Run
    careful: bool
    n_reruns: int


def first_attempt(pilot: Pilot, settings: Settings) -> Attempt:
    """Choose the quickest settings that the pilot suggests are safe."""
    where, plan = pilot.where, Plan.choose(pilot, careful=False)
    size = where.n_coefs + where.n_effects + where.scales.size
    is_diagonal = plan.whitening == Whitening.DIAGONAL
    # Where the classes nearly separate, a learned scale stretches every score.
    stretch = pilot.score_variance * where.problem.prior.learn_scale
    adapt_metric = plan.local_scales or is_diagonal or stretch > _SEPARABLE
    target = 0.9 if stretch > _SMOOTH else 0.8 if adapt_metric else _target(pilot, size)
    # Thousands of local scales mix slowly, and are too costly to find that out first.
    careful = plan.local_scales and is_diagonal and where.n_coefs > len(where.problem.y)
    n_warmup = 300 if adapt_metric else 100 if where.scales.size else 75
    run = Run(
        n_warmup=n_warmup if settings.n_warmup is None else settings.n_warmup,
        target_accept=settings.target_accept or target,
        step_size=min(1.0, 1.6 * size**-0.25),
        adapt_metric=adapt_metric,
        init_radius=min(1.0, _MAX_START_SCORE / sqrt(1 + pilot.score_variance)),
        thin=2 if careful else 1,
        seed=settings.seed,
    )
    return Attempt(plan, run, careful, n_reruns=0)


def next_attempt(
    pilot: Pilot, settings: Settings, last: Attempt, chains: Chains, found: Diagnostics
) -> Attempt | None:
    """Take shorter steps after divergences, and otherwise run longer; or give up."""
    n_draws = settings.n_chains * settings.n_draws
    work = chains.stats["n_steps"].sum() * last.run.thin * _gradient_work(pilot)
    if (
        found.converged
        or last.n_reruns == _MAX_RERUNS
        or (last.careful and work > _MAX_REPEATED_WORK)
        or found.n_max_treedepth > n_draws / 2
        or (n_draws < 1.5 * MIN_ESS and not found.n_divergent)
    ):
        return None
    run = replace(last.run, seed=(last.run.seed + 1) % 2**31)
    safer = replace(last, n_reruns=last.n_reruns + 1)
    mixes_well = min(found.min_ess_bulk, found.min_ess_tail) > n_draws / 5
    if mixes_well and not found.n_divergent:
        # Among many parameters, an R-hat now and then passes the limit by chance.
        return replace(safer, run=replace(run, thin=run.thin + 1))
    if not found.n_divergent:
        run = replace(run, thin=3 * run.thin)
    if not last.careful:
        target = 0.95 if found.n_divergent else 0.8
        run = replace(
            run,
            n_warmup=400 if settings.n_warmup is None else settings.n_warmup,
            target_accept=settings.target_accept or target,
            adapt_metric=True,
        )
        return replace(safer, plan=Plan.choose(pilot, True), run=run, careful=True)
    if found.n_divergent:
        if settings.target_accept is not None:
            return None
        # Adaptation barely notices rare divergences, however high its target.
        divisor = 4 if found.n_divergent > n_draws / 200 else 2
        step_size = float(chains.stats["step_size"].mean()) / divisor
        run = replace(run, step_size=step_size, inverse_metric=chains.inverse_metric)
    return replace(safer, run=run) if run.thin <= _MAX_THIN else None


def _target(pilot: Pilot, size: int) -> float:
    if pilot.score_variance > _SMOOTH:
        return 0.8
    is_normal = pilot.score_variance < _NEARLY_NORMAL and not pilot.where.problem.terms
    is_worth_longer_steps = size in _SEVEN_STEPS or (is_normal and size in _THREE_STEPS)
    return 0.62 if is_worth_longer_steps else 0.7


def _gradient_work(pilot: Pilot) -> float:
    where, problem = pilot.where, pilot.where.problem
    of_rows = problem.X.size + 25 * len(problem.y) * (1 + len(problem.terms))
    of_parameters = 50 * (where.n_coefs + where.n_effects)
    return 10_000 + of_rows * where.n_differences + of_parameters
