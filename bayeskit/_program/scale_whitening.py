"""Maps standard normals to the scale parameters."""

from typing import Any

import numpy as np

from bayeskit._program.pilot import Pilot

_POOL_SHARE_SD = 1.5  # of the log ratio of two sds that only their prior tells apart
_LOCAL_SD = {"horseshoe": np.pi / 2, "cauchy": 1.1, "student_t": 0.5}  # of a log prior
_LOCAL_MEAN = {"horseshoe": 0.0, "cauchy": 0.6, "student_t": 0.2}
_SKEW, _MAX_SKEW = 0.8, 0.6
_FLATTENING = 0.346  # noise of variance v divides a logit by sqrt(1 + 0.346 v)
_MIN_RATE = 0.01  # of flattening; below it, well-known levels hold nearly all the rows
_MAX_BLURRED_SHARE = 0.99  # keeps the precision finite as the sds shrink
_BLUR_MARGIN = 1.25  # the rate leans to the best-known rows, which flatten least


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


def _blur(pilot: Pilot) -> dict[str, Any]:
    """Let the likelihood's precision fall as the sds make the rows' scores unsure."""
    where, n_sds = pilot.where, pilot.layout.scales.n_sds
    blur = np.zeros(where.scales.n_sds)
    if where.reduction.integrates:
        blur[where.noise_slot] = _FLATTENING
        return {"blur": blur, "blur_base": 1.0, "blur_power": 1.0}
    rates = np.maximum(pilot.uncertainty.flattening[:n_sds], 0)
    if where.problem.prior.kind == "horseshoe":  # its global scale is not the pilot's
        rates[pilot.layout.scales.learned] = 0
    if rates.sum() < _MIN_RATE:
        return {"blur": blur, "blur_base": 1.0, "blur_power": 0.0}
    # The rate at the mode is the power times the sds' share of the noise. Making the
    # two alike keeps a small rate small far out, where large levels stay well known.
    share = min(np.sqrt(rates.sum()), _MAX_BLURRED_SHARE)
    own = share * rates / rates.sum()
    blur[pilot.slots[:n_sds]] = own * np.exp(-2 * pilot.state.theta[:n_sds])
    power = min(_BLUR_MARGIN * share, 1.0)
    return {"blur": blur, "blur_base": 1 - share, "blur_power": power}
