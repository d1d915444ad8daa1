"""The part of the Stan program's data that states the sizes and the priors."""

from typing import Any

import numpy as np

from bayeskit._problem import DEGREES_OF_FREEDOM
from bayeskit._program.coordinates import Coordinates, from_one


def prior_data(where: Coordinates, local_scales: bool) -> dict[str, Any]:
    """Describe the model; ``local_scales`` gives each coefficient an sd to sample."""
    problem, scales = where.problem, where.scales
    prior = problem.prior
    prior_df = np.where(np.isinf(scales.prior_df), 0.0, scales.prior_df)
    intercept = (prior.intercept_scale or np.inf) ** -2
    if prior.horseshoe_scale is None:
        fixed, shrunk = where.by_class(intercept, 0.0), prior.coef_scale**-2
        coef_df = np.nan_to_num(DEGREES_OF_FREEDOM[prior.kind], posinf=0.0)
    else:
        fixed = where.by_class(intercept, prior.coef_scale**-2)
        shrunk, coef_df = prior.horseshoe_scale**-2, 0.0
        prior_df[scales.learned] = DEGREES_OF_FREEDOM["cauchy"]
    is_slope = where.by_class(0.0, 1.0)
    slots = [scales.terms[pool[0]] for pool in where.reduction.pools]
    return {
        "K": where.n_columns,
        "C": problem.n_outputs,
        "T": len(problem.terms),
        "n_levels": [term.n_levels for term in problem.terms],
        "n_effects": [len(term.sd_scale) for term in problem.terms],
        "M": where.n_effect_columns,
        "S": scales.n_sds,
        "H": scales.size,
        "log_prior_scale": np.log(scales.prior_scale),
        "prior_df": prior_df,
        "pool": where.pool + 1,
        "lkj_power": scales.lkj_power,
        "sd_start": [own.sd.min() for own in slots],
        "cor_start": [own.cor.min(initial=scales.size) for own in slots],
        "noise_slot": from_one(where.noise_slot),
        "global_slot": from_one(scales.learned),
        "fixed_precision": fixed,
        "shrunk_precision": where.by_class(0.0, shrunk),
        "is_slope": is_slope,
        "coef_df": coef_df,
        "n_local": int(is_slope.sum()) * local_scales,
        "local_index": np.maximum(np.cumsum(is_slope), 1).astype(int),
    }
