"""The plain program of the tests, with CmdStan's default flags."""

from functools import partial

from benchmarks.samplers import N_CHAINS, N_CORES
from tests.reference import plain_stan


def prepare(model, n_draws):
    sample = partial(
        plain_stan.sample,
        model,
        keep_effects=False,
        chains=N_CHAINS,
        parallel_chains=N_CORES,
        seed=1,
    )
    sample(iter_warmup=2, iter_sampling=2, max_treedepth=2)
    return partial(
        sample, iter_warmup=n_draws, iter_sampling=n_draws
    ), lambda done: done
