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
_FAIR_MIXING, _GOOD_MIXING = 0.05, 0.2  # effective draws per draw
# Multiply-adds that a rerun may take once one has been careful: about half a minute of
# one core. The clock must not decide what a seeded fit returns.
_MAX_FURTHER_WORK = 6e10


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
    stretches = where.problem.prior.learn_scale and pilot.score_variance > _SEPARABLE
    adapt_metric = plan.local_scales or is_diagonal or stretches
    target = _target(pilot, size, adapt_metric)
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
    if (
        found.converged
        or last.n_reruns == _MAX_RERUNS
        or found.n_max_treedepth > n_draws / 2
        or (n_draws < 1.5 * MIN_ESS and not found.n_divergent)
    ):
        return None
    run = replace(last.run, seed=(last.run.seed + 1) % 2**31)
    safer = replace(last, n_reruns=last.n_reruns + 1)
    efficiency = min(found.min_ess_bulk, found.min_ess_tail) / n_draws
    # Among many parameters, an R-hat now and then passes the limit by chance.
    mixes_well = efficiency > _GOOD_MIXING
    if not found.n_divergent:
        run = replace(run, thin=run.thin + 1 if mixes_well else 3 * run.thin)
        may_suffice = mixes_well or (efficiency > _FAIR_MIXING and not last.n_reruns)
        if may_suffice and not last.careful:
            return replace(safer, run=run)
    if not last.careful:
        target = 0.95 if found.n_divergent else max(run.target_accept, 0.8)
        run = replace(
            run,
            n_warmup=400 if settings.n_warmup is None else settings.n_warmup,
            target_accept=settings.target_accept or target,
            adapt_metric=True,
        )
        return replace(safer, plan=Plan.choose(pilot, True), run=run, careful=True)
    n_steps = chains.stats["n_steps"].mean()
    if found.n_divergent:
        if settings.target_accept is not None:
            return None
        # Adaptation barely notices rare divergences, however high its target.
        divisor = 4 if found.n_divergent > n_draws / 200 else 2
        step_size = float(chains.stats["step_size"].mean()) / divisor
        run = replace(run, step_size=step_size, inverse_metric=chains.inverse_metric)
        n_steps *= divisor
    n_iterations = settings.n_chains * run.n_warmup + run.thin * n_draws
    work = n_iterations * n_steps * _gradient_work(pilot, last.plan)
    is_affordable = run.thin <= _MAX_THIN and work <= _MAX_FURTHER_WORK
    return replace(safer, run=run) if is_affordable else None


def _target(pilot: Pilot, size: int, adapt_metric: bool) -> float:
    if pilot.score_variance > _SMOOTH:
        return 0.9 if pilot.where.problem.prior.learn_scale else 0.8
    if adapt_metric:
        return 0.8
    is_normal = pilot.score_variance < _NEARLY_NORMAL and not pilot.where.problem.terms
    is_worth_longer_steps = size in _SEVEN_STEPS or (is_normal and size in _THREE_STEPS)
    return 0.62 if is_worth_longer_steps else 0.7


def _gradient_work(pilot: Pilot, plan: Plan) -> float:
    """Estimate a gradient's cost in multiply-adds, by weights fitted to timings."""
    where, problem = pilot.where, pilot.where.problem
    size = where.n_coefs + where.n_effects
    of_rows = problem.X.size + 25 * len(problem.y) * (1 + len(problem.terms))
    if plan.whitening == Whitening.JOINT:
        of_whitening = 60 * size**2
    else:
        entries = [len(t.sd_scale) * where.n_differences for t in problem.terms]
        of_whitening = 3000 * sum(n**3 for n in entries)
        of_whitening += 60 * where.n_coefs**2 * (plan.whitening == Whitening.CHOLESKY)
    return 10_000 + of_rows * where.n_differences + 50 * size + of_whitening
