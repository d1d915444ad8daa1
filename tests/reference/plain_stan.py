"""Run ``plain.stan`` through cmdstanpy."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import cmdstanpy
import numpy as np
import orjson

from stan.toolchain import compile_program
from tests.reference.model import Sample

FAMILIES = {"bernoulli": 1, "categorical": 2, "gaussian": 3}


@cache
def program():
    """The compiled program. The first call on a machine takes a minute or two."""
    source = Path(__file__).with_name("plain.stan")
    return cmdstanpy.CmdStanModel(exe_file=compile_program(source, tuned=False))


def _data(model):
    n_rows, n_predictors = model.X.shape
    slopes = model.terms[0].slopes if model.terms else []
    n_sloped = sum(bool(term.slopes) for term in model.terms)
    if any(term.slopes != slopes for term in model.terms[:n_sloped]):
        raise ValueError("Terms with slopes must come first, and share their slopes.")
    gaussian, horseshoe = model.family == "gaussian", model.horseshoe_scale is not None
    return {
        "family": FAMILIES[model.family],
        "N": n_rows,
        "K": n_predictors,
        "C": model.n_outputs,
        "X": model.X,
        "label": [] if gaussian else model.y + (model.family == "categorical"),
        "y": model.y if gaussian else [],
        "has_intercept": int(model.intercept_scale is not None),
        "intercept_scale": model.intercept_scale or 1.0,
        "coef_df": model.coef_df,
        "coef_scale": model.coef_scale,
        "learn_scale": int(model.learn_scale),
        "horseshoe": int(horseshoe),
        "horseshoe_scale": model.horseshoe_scale if horseshoe else model.coef_scale,
        "sigma_scale": model.sigma_scale,
        "T": len(model.terms),
        "V": n_sloped,
        "S": len(slopes),
        "J": [len(term.levels) for term in model.terms],
        "level": [term.index + 1 for term in model.terms],
        "slope_X": model.X[:, slopes],
        "group_df": model.group_df,
        "sd_scale": [model.group_scale] * (len(model.terms) + n_sloped * len(slopes)),
    }


def _read(model, fit, keep_effects):
    sizes = fit.metadata.stan_vars

    def read(name):
        draws = fit.stan_variable(name)
        return draws.reshape(fit.chains, fit.num_draws_sampling, *draws.shape[1:])

    def read_or_zeros(name, *shape):
        if name in sizes:
            return read(name)
        return np.zeros((fit.chains, fit.num_draws_sampling, *shape))

    widths = [1 + len(term.slopes) for term in model.terms]
    sds = np.split(read_or_zeros("sds", 0), np.cumsum(widths), axis=-1)[:-1]
    effects = None
    if keep_effects and model.terms:
        ends = np.cumsum(
            [w * len(t.levels) for w, t in zip(widths, model.terms, strict=True)]
        )
        parts = np.split(read("effect"), ends[:-1], axis=-1)
        effects = [
            part.reshape(*part.shape[:-1], width, -1).swapaxes(-1, -2)
            for part, width in zip(parts, widths, strict=True)
        ]
    return Sample(
        intercept=read_or_zeros("intercept", model.n_outputs),
        coef=read_or_zeros("coef", 0, model.n_outputs),
        sds=sds,
        cor_factors=[
            read("cor_factor")[:, :, :, position] if term.slopes else None
            for position, term in enumerate(model.terms)
        ],
        n_divergent=int(fit.method_variables()["divergent__"].sum()),
        effects=effects,
        sigma=read_or_zeros("sigma", 1)[..., 0],
        prior_scale=read_or_zeros("prior_scale", 1)[..., 0],
    )


def sample(model, *, centre_first=False, keep_effects=True, **options):
    """Draw from a model. ``options`` go to ``CmdStanModel.sample``."""
    data = _data(model) | {
        "centre_first": int(centre_first),
        "keep_effects": int(keep_effects),
    }
    with TemporaryDirectory() as folder, cmdstanpy.disable_logging():
        path = Path(folder) / "data.json"
        path.write_bytes(orjson.dumps(data, default=lambda array: array.tolist()))
        fit = program().sample(
            data=str(path), output_dir=folder, show_progress=False, **options
        )
        return _read(model, fit, keep_effects)
