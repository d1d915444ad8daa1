"""Maps standard normals to the scale parameters."""

from typing import Any

import numpy as np

from bayeskit._program.coordinates import from_one
from bayeskit._program.pilot import Pilot

_POOL_SHARE_SD = 1.5  # of the log ratio of two sds that only their prior tells apart
_LOCAL_SD = {"horseshoe": np.pi / 2, "cauchy": 1.1, "student_t": 0.5}  # of a log prior
_LOCAL_MEAN = {"horseshoe": 0.0, "cauchy": 0.6, "student_t": 0.2}
_SKEW, _MAX_SKEW = 0.8, 0.6
_FLATTENING = 0.346  # noise of variance v divides a logit by sqrt(1 + 0.346 v)
_SEPARABLE_VARIANCE = 2.0  # of a row's score


def scale_data(pilot: Pilot, local_scales: bool) -> dict[str, Any]:
    """Whiten theta by the pilot's uncertainty, or by the prior where it has none."""
    where, found, slots = pilot.where, pilot.uncertainty, pilot.slots
    scales, kind = where.scales, where.problem.prior.kind
    mode, correlation = np.zeros(scales.size), np.eye(scales.size)
    below, above = np.full((2, scales.size), _POOL_SHARE_SD)
    mode[slots], below[slots], above[slots] = found.mode, found.below, found.above
    correlation[np.ix_(slots, slots)] = found.correlation
    stretched = np.zeros(scales.size)
    if where.reduction.integrates:
        slot = where.noise_slot
        mode[slot], below[slot], above[slot] = (
            np.log(scales.prior_scale[slot]) - 0.4,
            1.2,
            0.7,
        )
        stretched[slots[slots < scales.n_sds]] = 1
    if kind == "horseshoe":
        slot = scales.learned
        mode[slot], below[slot], above[slot] = 0.0, 0.7, 0.7
        correlation[slot] = correlation[:, slot] = np.eye(scales.size)[slot]
    width = (below + above) / 2
    skew = np.clip(_SKEW * (above - below), -_MAX_SKEW * width, _MAX_SKEW * width)
    n_local = where.problem.X.shape[1] * where.problem.n_outputs * local_scales
    return {
        "theta_center": mode + 0.4 * (above - below),
        "theta_scale": width,
        "theta_skew": skew,
        "theta_root": np.linalg.cholesky(correlation),
        "stretched": stretched,
        **_blur(pilot),
        "local_center": np.full(n_local, _LOCAL_MEAN.get(kind, 0.0)),
        "local_scale": np.full(n_local, _LOCAL_SD.get(kind, 1.0)),
    }


def follows_learned_scale(pilot: Pilot) -> bool:
    """Tell whether the classes nearly separate, so that all scores grow with it."""
    learned = pilot.where.problem.prior.learn_scale
    return learned and pilot.score_variance > _SEPARABLE_VARIANCE


def _blur(pilot: Pilot) -> dict[str, Any]:
    where, slot, blur, gain = pilot.where, None, 0.0, 1.0
    if where.reduction.integrates:
        slot, blur = where.noise_slot, _FLATTENING
    elif follows_learned_scale(pilot):
        slot, at_mode = where.scales.learned, _FLATTENING * pilot.score_variance
        blur = (
            at_mode * np.exp(-2 * pilot.state.theta[pilot.layout.scales.learned]).item()
        )
        gain = 1 + at_mode
    return {"blur_slot": from_one(slot), "blur": blur, "blur_gain": gain}
