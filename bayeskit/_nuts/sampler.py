"""The exact engine: a problem in, draws and a verdict on them out."""

import os
from dataclasses import replace

import numpy as np

from bayeskit._limits import check_design_size, check_sampling_size
from bayeskit._nuts.chains import Run, run_chains
from bayeskit._nuts.settings import Settings
from bayeskit._nuts.verdict import MIN_ESS, judge
from bayeskit._problem import Problem
from bayeskit._program.coef_whitening import Whitening
from bayeskit._program.coordinates import Coordinates
from bayeskit._program.data import Plan, program_data
from bayeskit._program.draws import Output, restore
from bayeskit._program.pilot import Pilot
from bayeskit._program.reduction import reduce_problem
from bayeskit._results import Diagnostics, Draws

_RERUN_TARGETS = (0.95, 0.995)


def sample(problem: Problem, settings: Settings) -> tuple[Draws, Diagnostics]:
    """Sample the posterior, again with safer settings if the checks fail."""
    check_sampling_size(problem, settings.n_chains * settings.n_draws)
    n_effects = sum(len(term.sd_scale) for term in problem.terms)
    if problem.family != "gaussian":
        check_design_size(problem.X.size + len(problem.y) * n_effects)
    where = Coordinates(reduce_problem(problem))
    pilot = Pilot.fit(where)
    for n_reruns in range(1 + len(_RERUN_TARGETS)):
        plan = Plan.choose(pilot, careful=n_reruns > 0)
        run = _tune(pilot, plan, settings, n_reruns)
        chains = run_chains(program_data(pilot, plan), run, settings)
        output = Output.of(where, chains.values)
        draws = restore(where, output, chains.stats, settings.seed)
        diagnostics = judge(draws, output.theta, n_reruns)
        if diagnostics.converged or os.environ.get("ONCE"):
            break
        if settings.n_chains * settings.n_draws < 2 * MIN_ESS and not diagnostics.n_divergent:
            break
    return draws, diagnostics


def _tune(pilot: Pilot, plan: Plan, settings: Settings, n_reruns: int) -> Run:
    where = pilot.where
    size = where.n_coefs + where.n_effects + where.scales.size
    adapt_metric = (
        n_reruns > 0 or plan.local_scales or plan.whitening == Whitening.DIAGONAL
    )
    adapt_metric = bool(int(os.environ.get("AM", adapt_metric)))
    n_warmup = 300 if adapt_metric else 100 if where.scales.size else 75
    target = _RERUN_TARGETS[n_reruns - 1] if n_reruns else 0.8
    return Run(
        n_warmup=n_warmup if settings.n_warmup is None else settings.n_warmup,
        target_accept=settings.target_accept or target,
        step_size=min(1.0, 1.4 * size**-0.25),
        max_depth=int(os.environ.get("MD", 10)),
        adapt_metric=adapt_metric,
        init_radius=1.0,
        seed=(settings.seed + n_reruns) % 2**31,
    )
