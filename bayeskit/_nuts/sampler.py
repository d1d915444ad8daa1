"""The exact engine: a problem in, draws and a verdict on them out."""

from bayeskit._blas import one_blas_thread
from bayeskit._limits import check_design_size, check_sampling_size
from bayeskit._nuts.chains import run_chains
from bayeskit._nuts.settings import Settings
from bayeskit._nuts.tuning import first_attempt, next_attempt
from bayeskit._nuts.verdict import judge
from bayeskit._problem import Problem
from bayeskit._program.coordinates import Coordinates
from bayeskit._program.data import program_data
from bayeskit._program.draws import Output, restore
from bayeskit._program.likelihood import count_entries
from bayeskit._program.pilot import Pilot
from bayeskit._program.reduction import reduce_problem
from bayeskit._results import Diagnostics, Draws


def sample(problem: Problem, settings: Settings) -> tuple[Draws, Diagnostics]:
    """Sample the posterior, again with safer settings while the checks fail."""
    check_sampling_size(problem, settings.n_chains * settings.n_draws)
    with one_blas_thread():
        where = Coordinates(reduce_problem(problem))
        check_design_size(count_entries(where))
        pilot = Pilot.fit(where)
        attempt = first_attempt(pilot, settings)
    while True:
        with one_blas_thread():
            data = program_data(pilot, attempt.plan)
        chains = run_chains(data, attempt.run, settings)
        output = Output.of(where, chains.values)
        with one_blas_thread():
            draws = restore(where, output, chains.stats, settings.seed)
        diagnostics = judge(draws, output.theta, attempt.n_reruns)
        safer = next_attempt(pilot, settings, attempt, chains, diagnostics)
        if safer is None:
            return draws, diagnostics
        attempt = safer
        del chains, output, draws  # they may be large
