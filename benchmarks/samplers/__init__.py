"""Each peer's version of a reference model.

A module's ``prepare(model, n_draws, ...)`` compiles everything, and returns a function
that samples and one that turns its result into a ``Sample``. All peers work in double
precision on standardised predictors, non-centred, with their default warm-up and a
target acceptance of 0.8.
"""

N_CHAINS = 4
N_CORES = 2
