"""Whether two sets of draws come from one distribution, up to Monte Carlo error."""

import arviz as az
import numpy as np
import pandas as pd
from scipy.stats import norm

QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)
# The chance that a comparison of two correct samplers fails, over all its quantiles.
FALSE_ALARM_RATE = 1e-3
# With fewer effective draws, Monte Carlo error would hide a real difference.
MIN_EFFECTIVE_DRAWS = 400
# Of a long vector, this many entries are compared, evenly spaced.
MAX_ENTRIES = 8


def ordered_draws(fitted, model):
    """A fit's ``posterior_``, with levels in the order of a reference model."""
    draws = dict(fitted.posterior_)
    for term in model.terms:
        position = {level: i for i, level in enumerate(fitted.levels_[term.name])}
        order = [position[level] for level in term.levels]
        for name in draws:
            if name.startswith("effect(") and name[7:-1].split("|")[-1] == term.name:
                draws[name] = draws[name][:, :, order]
    return draws


def _with_joint_quantities(draws):
    """Add sums and products, which are wrong if only the dependence is wrong."""
    joint = {}
    for name, values in draws.items():
        if name.startswith("effect("):
            mean = values.mean(axis=2)
            joint[f"mean {name}"] = mean
            joint[f"spread {name}"] = values.std(axis=2) / draws["sd" + name[6:]]
            if "intercept" in draws and "|" not in name:
                joint[f"intercept + mean {name}"] = draws["intercept"] + mean
                joint[f"intercept + {name}"] = draws["intercept"][:, :, None] + values
    if draws["coef"].shape[2] > 1:
        joint["sum coef"] = draws["coef"].sum(axis=2)
        joint["norm coef"] = np.linalg.norm(draws["coef"], axis=2)
    return draws | joint


def _scalars(draws):
    for name, values in _with_joint_quantities(draws).items():
        values = values.reshape(*values.shape[:2], -1)
        size = values.shape[2]
        for entry in np.linspace(0, size - 1, min(size, MAX_ENTRIES)).astype(int):
            if np.ptp(values[:, :, entry]) > 0:
                yield f"{name}[{entry}]", values[:, :, entry]


def differences(ours, theirs):
    """A row per quantity and quantile: the gap, in Monte Carlo standard errors.

    The gap is between the shares of each side's draws below their pooled quantile,
    which has a finite variance however heavy the tails are.
    """
    ours = dict(_scalars({name: ours[name] for name in theirs}))
    rows = []
    for name, reference in _scalars(theirs):
        sides = ours[name], reference
        cuts = np.quantile(np.concatenate(sides, axis=None), QUANTILES)
        for quantile, cut in zip(QUANTILES, cuts, strict=True):
            below = [(side <= cut).astype(float) for side in sides]
            ess = np.array([float(az.ess(side, method="mean")) for side in below])
            error = np.sqrt(quantile * (1 - quantile) * np.sum(1 / ess))
            z = (below[0].mean() - below[1].mean()) / error
            values = [np.quantile(side, quantile) for side in sides]
            rows.append((name, quantile, z, *values, *ess))
    columns = ["name", "quantile", "z", "ours", "theirs", "ess_ours", "ess_theirs"]
    return pd.DataFrame(rows, columns=columns)


def assert_same_distribution(ours, theirs):
    assert set(theirs) <= set(ours)
    for name in theirs:
        assert ours[name].shape[2:] == theirs[name].shape[2:], name
    table = differences(ours, theirs)
    limit = norm.isf(FALSE_ALARM_RATE / (2 * len(table)))
    apart = table[~(table["z"].abs() <= limit)]
    assert apart.empty, f"More than {limit:.1f} errors apart:\n{apart.to_string()}"
    vague = table[table[["ess_ours", "ess_theirs"]].min(axis=1) < MIN_EFFECTIVE_DRAWS]
    assert vague.empty, f"Too few effective draws to tell:\n{vague.to_string()}"
