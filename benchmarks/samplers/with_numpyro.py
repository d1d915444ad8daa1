"""A NumPyro model, with whole chains compiled ahead of time."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro import deterministic, sample
from numpyro.infer import MCMC, NUTS

from benchmarks.samplers import N_CHAINS, N_CORES
from tests.reference.model import Sample

numpyro.set_host_device_count(N_CORES)
numpyro.enable_x64()


def _half_t(name, df, scale, shape=()):
    """A half-t variable: on the positive half-line, the t density is proportional."""
    value = sample(name, dist.ImproperUniform(dist.constraints.positive, (), shape))
    numpyro.factor(f"{name} prior", dist.StudentT(df, 0, scale).log_prob(value).sum())
    return value


def _coef(model):
    shape = model.n_outputs, model.X.shape[1]
    if model.horseshoe_scale is not None:
        spike = _half_t("global", 1, 1) * _half_t("local", 1, 1, shape)
        scale = (model.coef_scale**-2 + (model.horseshoe_scale * spike) ** -2) ** -0.5
        return scale * sample("raw", dist.Normal().expand(shape))
    family = partial(dist.StudentT, model.coef_df) if model.coef_df else dist.Normal
    raw = sample("raw", family(0, model.coef_scale).expand(shape))
    return raw * _half_t("prior_scale", 3, 1) if model.learn_scale else raw


def _shift(model, position):
    """A term's part of the (output, row) linear predictor."""
    term = model.terms[position]
    shape = model.n_outputs, 1 + len(term.slopes)
    sds = _half_t(f"sd{position}", model.group_df, model.group_scale, shape)
    raw = sample(f"raw{position}", dist.Normal().expand((*shape, len(term.levels))))
    if term.slopes:
        lkj = dist.LKJCholesky(shape[1], 2).expand(shape[:1])
        raw = sample(f"cor{position}", lkj) @ raw
    effects = sds[..., None] * raw
    return effects[:, 0][:, term.index] + sum(
        effects[:, e][:, term.index] * model.X[:, column]
        for e, column in enumerate(term.slopes, 1)
    )


def _program(model):
    prior = dist.Normal(0, model.intercept_scale).expand((model.n_outputs,))
    coef = deterministic("coef", _coef(model))
    # One output is a vector, so that the product with X is a matrix-vector product.
    output = 0 if model.n_outputs == 1 else slice(None)
    linear = sample("intercept", prior)[output] + jnp.dot(model.X, coef[output].T)
    for position in range(len(model.terms)):
        linear += _shift(model, position)[output].T
    if model.family == "gaussian":
        likelihood = dist.Normal(linear, _half_t("sigma", 3, model.sigma_scale))
    elif model.family == "bernoulli":
        likelihood = dist.BernoulliLogits(linear)
    else:
        likelihood = dist.CategoricalLogits(linear)
    sample("y", likelihood, obs=model.y)


def _read(model, result):
    draws, diverging = jax.tree.map(
        lambda array: np.asarray(array).reshape(N_CHAINS, *array.shape[2:]), result
    )
    positions = range(len(model.terms))
    return Sample(
        intercept=draws["intercept"],
        coef=draws["coef"].swapaxes(2, 3),
        sds=[draws[f"sd{position}"] for position in positions],
        cor_factors=[draws.get(f"cor{position}") for position in positions],
        n_divergent=int(diverging.sum()),
        sigma=draws.get("sigma"),
        prior_scale=draws.get("prior_scale"),
    )


def prepare(model, n_draws):
    def chain(key):
        kernel = NUTS(partial(_program, model))
        mcmc = MCMC(kernel, num_warmup=n_draws, num_samples=n_draws, progress_bar=False)
        mcmc.run(key)
        return mcmc.get_samples(), mcmc.get_extra_fields()["diverging"]

    # MCMC.run would compile again on a second call.
    keys = jax.random.split(jax.random.PRNGKey(1), (N_CORES, N_CHAINS // N_CORES))
    chains = jax.pmap(partial(jax.lax.map, chain)).lower(keys).compile()
    return lambda: jax.block_until_ready(chains(keys)), partial(_read, model)
