"""A posterior that plain Stan cannot sample, by algebra and a grid."""

import numpy as np
from scipy import stats

from tests.reference.model import Sample

GRID_POINTS = 1500
# The grid of each sd ends here, in sds of the target.
GRID_END = 2.0


def single_row_levels(model, n_chains, n_draws, seed):
    """Independent draws of a linear model whose one term has a level for each row.

    The data see only the total variance, sigma^2 + sd^2, so the posterior of the two is
    an arc that reaches zero at both ends. Given them, everything else is normal.
    """
    rng = np.random.default_rng(seed)
    size = n_chains * n_draws
    scale = np.concatenate([[model.intercept_scale], model.coef_scale])
    design = np.column_stack([np.ones(len(model.y)), model.X])
    left, singular, right = np.linalg.svd(design * scale, full_matrices=False)
    along = left.T @ model.y
    n_across, across = len(model.y) - len(along), model.y @ model.y - along @ along

    step = GRID_END / GRID_POINTS
    centres = (np.arange(GRID_POINTS) + 0.5) * step
    sd, sigma = (axis.ravel() for axis in np.meshgrid(centres, centres))
    total = sd**2 + sigma**2
    log_density = (
        stats.t.logpdf(sd, model.group_df, scale=model.group_scale)
        + stats.t.logpdf(sigma, 3, scale=model.sigma_scale)
        - (n_across * np.log(total) + across / total) / 2
    )
    for value, projection in zip(singular, along, strict=True):
        log_density += stats.norm.logpdf(projection, scale=np.sqrt(total + value**2))
    density = np.exp(log_density - log_density.max())
    cells = rng.choice(len(density), size, p=density / density.sum())
    sd, sigma = np.array([sd[cells], sigma[cells]]) + step * (
        rng.random((2, size)) - 0.5
    )

    total = (sd**2 + sigma**2)[:, None]
    precision = 1 + singular**2 / total
    rotated = rng.normal(singular * along / total / precision, precision**-0.5)
    weights = rotated @ right * scale
    share = sd[:, None] ** 2 / total
    effects = rng.normal(
        share * (model.y - weights @ design.T), np.sqrt(share) * sigma[:, None]
    )[:, np.argsort(model.terms[0].index)]

    lead = n_chains, n_draws
    return Sample(
        intercept=weights[:, 0].reshape(*lead, 1),
        coef=weights[:, 1:].reshape(*lead, -1, 1),
        sds=[sd.reshape(*lead, 1, 1)],
        cor_factors=[None],
        n_divergent=0,
        effects=[effects.reshape(*lead, 1, -1, 1)],
        sigma=sigma.reshape(lead),
    )
