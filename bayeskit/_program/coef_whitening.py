"""Maps standard normals to the coefficients, given the scales."""

from enum import IntEnum
from typing import Any

import numpy as np

from bayeskit._approx.algebra import clip_eigenvalues
from bayeskit._approx.information import Information
from bayeskit._approx.layout import arrange
from bayeskit._approx.normal import covariance_root
from bayeskit._contrasts import class_contrasts
from bayeskit._problem import Floats, Indices
from bayeskit._program.pilot import Pilot, Swept, effect_entries

_ROUNDING = 1e-14


class Whitening(IntEnum):
    """The values of the program's ``whitening``."""

    ROTATION = 1  # fixed; the scales only stretch its axes
    DIAGONAL = 2
    CHOLESKY = 3  # factorised anew for each value of the scales
    JOINT = 4  # the same, with the effects included


def sweeping_columns(pilot: Pilot) -> Indices:
    """Return the columns whose coefficients take up the mean of some effect."""
    columns = [c for own in pilot.where.swept_columns for c in own if pilot.sweeps]
    return np.unique(np.array(columns, np.intp))


def coef_data(pilot: Pilot, swept: Swept, whitening: Whitening) -> dict[str, Any]:
    """Whiten the coefficients with the effects integrated out."""
    where = pilot.where
    columns = np.tile(np.arange(where.n_columns), where.problem.n_outputs)
    is_unswept = ~np.isin(columns, sweeping_columns(pilot))
    own_prior = is_unswept / pilot.coef_variance

    prior_covariance = pilot.swept_prior(swept.columns)
    prior = np.linalg.inv(prior_covariance)
    of_differences = pilot.to_differences(pilot.to_differences(prior_covariance).T)
    info = pilot.info_to_classes(swept.precision - np.linalg.inv(of_differences))
    pull = pilot.pull_to_classes(swept.precision @ swept.mean)

    data = _block(whitening, where.n_coefs) | {"is_unswept": is_unswept.astype(float)}
    if whitening == Whitening.DIAGONAL:
        total = _conditional_info(pilot) + own_prior
        total[np.isin(columns, swept.columns)] = (info + prior).diagonal()
        mean = pilot.to_classes(
            pilot.sweep(pilot.state.normal.mean)[pilot.coef_entries.ravel()]
        )
        own_info = np.maximum(total - own_prior, 0)
        return data | {"block_info": own_info, "block_pull": total * mean}
    if whitening == Whitening.CHOLESKY:
        matrix = clip_eigenvalues(info + prior - np.diag(own_prior), 0.0)
        return data | {"block_matrix": _factorable(matrix), "block_pull": pull}

    # Find axes along which both the prior and the rest of the precision are diagonal.
    axes = covariance_root(info + prior)
    prior_share, shrinkage = np.zeros(where.n_coefs), 1.0
    learned = pilot.layout.scales.learned
    if learned is not None:
        prior = np.diag(own_prior * where.by_class(0.0, 1.0))
        shrinkage = np.exp(-2 * pilot.state.theta[learned])
    if where.scales.size:
        prior_share, rotation = np.linalg.eigh(axes.T @ prior @ axes)
        axes, prior_share = axes @ rotation, np.clip(prior_share, 0, 1)
    return data | {
        "block_matrix": axes,
        "block_pull": axes.T @ pull,
        "block_info": 1 - prior_share,
        "block_prior": prior_share / shrinkage,
    }


def joint_data(pilot: Pilot) -> dict[str, Any]:
    """Whiten the coefficients and the effects together."""
    where, gain = pilot.where, pilot.state.gain
    layout = arrange(pilot.layout.problem, all_core=True)
    information = Information(layout, pilot.state.sites)
    latent = np.eye(layout.n_latent)
    n_fixed = where.n_columns * where.n_differences
    to_block = np.vstack(
        [pilot.pull_to_classes(latent[:n_fixed]), latent[effect_entries(where, layout)]]
    )
    return _block(Whitening.JOINT, len(to_block)) | {
        "is_unswept": np.ones(where.n_coefs),
        "block_matrix": _factorable(gain * to_block @ information.core @ to_block.T),
        "block_pull": gain * to_block @ information.pull,
    }


def _block(whitening: Whitening, size: int) -> dict[str, Any]:
    unused = dict.fromkeys(["block_info", "block_prior", "block_matrix"], ())
    return {"whitening": whitening.value, "B": size, **unused}


def _factorable(info: Floats) -> Floats:
    """Keep rounding from outweighing the prior where the data say nothing."""
    return info + _ROUNDING * np.diag(info.diagonal())


def _conditional_info(pilot: Pilot) -> Floats:
    """Return what the rows say about each coefficient if all the others are known."""
    information = pilot.state.information
    of_intercept = information.rows.sum(axis=0)[None][: pilot.where.n_intercepts]
    blocks = np.concatenate([of_intercept, information.within(pilot.layout.coef)])
    contrasts = class_contrasts(pilot.where.problem.n_outputs)
    diagonal = np.einsum("qc,kqr,rc->ck", contrasts, blocks, contrasts)
    return pilot.state.gain * diagonal.ravel()
