"""A PyMC model, compiled by Numba and sampled by nutpie."""

import pickle
from functools import lru_cache, partial

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt

from benchmarks.samplers import N_CHAINS, N_CORES
from tests.reference.model import Sample


def _coef(model):
    # One output is a vector, so that the product with X is a matrix-vector product.
    shape = (model.n_outputs, model.X.shape[1])[model.n_outputs == 1 :]
    if model.horseshoe_scale is not None:
        spike = pm.HalfCauchy("global", 1) * pm.HalfCauchy("local", 1, shape=shape)
        scale = (model.coef_scale**-2 + (model.horseshoe_scale * spike) ** -2) ** -0.5
        return pm.Deterministic("coef", pm.Normal("raw", shape=shape) * scale)
    family = partial(pm.StudentT, nu=model.coef_df) if model.coef_df else pm.Normal
    if model.learn_scale:
        scale = pm.HalfStudentT("prior_scale", nu=3, sigma=1)
        return pm.Deterministic("coef", scale * family("raw", shape=shape))
    return family("coef", sigma=model.coef_scale, shape=shape)


def _shift(model, position):
    """A term's part of the linear predictor."""
    term = model.terms[position]
    prior = {"nu": model.group_df, "sigma": model.group_scale}
    if not term.slopes:
        outputs = (model.n_outputs,) * (model.n_outputs > 1)
        sd = pm.HalfStudentT(f"sd{position}", **prior, shape=outputs)
        raw = pm.Normal(f"raw{position}", shape=(len(term.levels), *outputs))
        return (sd * raw)[term.index]
    width = 1 + len(term.slopes)
    packed = pm.LKJCholeskyCov(
        f"packed{position}",
        n=width,
        eta=2,
        sd_dist=pm.HalfStudentT.dist(**prior, shape=width),
        compute_corr=False,
    )
    factor = pm.Deterministic(
        f"factor{position}", pm.expand_packed_triangular(width, packed)
    )
    effects = pm.Normal(f"raw{position}", shape=(len(term.levels), width)) @ factor.T
    return effects[:, 0][term.index] + sum(
        effects[:, e][term.index] * model.X[:, column]
        for e, column in enumerate(term.slopes, 1)
    )


@lru_cache(maxsize=1)
def _compile(pickled_model):
    """Compile once for both kinds of mass matrix."""
    model = pickle.loads(pickled_model)
    with pm.Model() as program:
        outputs = (model.n_outputs,) * (model.n_outputs > 1)
        linear = pm.Normal("intercept", sigma=model.intercept_scale, shape=outputs)
        linear += pt.dot(model.X, _coef(model).T)
        for position in range(len(model.terms)):
            linear += _shift(model, position)
        if model.family == "gaussian":
            sigma = pm.HalfStudentT("sigma", nu=3, sigma=model.sigma_scale)
            pm.Normal("y", linear, sigma, observed=model.y)
        elif model.family == "bernoulli":
            pm.Bernoulli("y", logit_p=linear, observed=model.y)
        else:
            pm.Categorical("y", logit_p=linear, observed=model.y)
    return nutpie.compile_pymc_model(program)


def _read(model, trace):
    draws = {name: array.values for name, array in trace["posterior"].data_vars.items()}
    lead = *draws["intercept"].shape[:2], model.n_outputs
    sds, cor_factors = [], []
    for position, term in enumerate(model.terms):
        if term.slopes:
            factor = draws[f"factor{position}"][:, :, None]
            sds.append(np.linalg.norm(factor, axis=-1))
            cor_factors.append(factor / sds[-1][..., None])
        else:
            sds.append(draws[f"sd{position}"].reshape(*lead, 1))
            cor_factors.append(None)
    return Sample(
        intercept=draws["intercept"].reshape(lead),
        coef=draws["coef"].reshape(*lead, -1).swapaxes(2, 3),
        sds=sds,
        cor_factors=cor_factors,
        n_divergent=int(trace["sample_stats"]["diverging"].sum()),
        sigma=draws.get("sigma"),
        prior_scale=draws.get("prior_scale"),
    )


def prepare(model, n_draws, low_rank):
    sample = partial(
        nutpie.sample,
        _compile(pickle.dumps(model)),
        chains=N_CHAINS,
        cores=N_CORES,
        seed=1,
        save_warmup=False,
        progress_bar=False,
        low_rank_modified_mass_matrix=low_rank,
    )
    sample(draws=5, tune=20, maxdepth=2)
    return partial(sample, draws=n_draws), partial(_read, model)
