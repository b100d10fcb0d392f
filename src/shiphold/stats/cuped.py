"""Takes out of an estimate what users' earlier behaviour explains (Deng et al. 2013, CUPED).

A ratio is linearised first, so a mean and a ratio are one regression, with one slope for all arms.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shiphold.core.moments import Line, Moments
from shiphold.stats.estimates import Estimate

LEAST_USERS = 50  # in each arm, so that fitting two slopes costs nothing to speak of
LEAST_GAIN = 0.01  # of the variance

_Array = NDArray[np.float64]


@dataclass(frozen=True)
class Adjusted:
    estimate: Estimate
    line: Line


def plain_line(moments: Moments) -> Line:
    size = moments.denominator_mean
    return 1 / size, -moments.mean / size**2, 0.0, 0.0, 0.0


def adjust(arms: Sequence[tuple[Estimate, Moments]]) -> list[Adjusted] | None:
    """None where it cannot be done or would not help. The result is in the order of `arms`."""
    if any(m.covariates is None or m.users < LEAST_USERS or not e.variance for e, m in arms):
        return None
    users = np.array([moments.users for _, moments in arms], dtype=float)
    means, spreads, links = map(np.array, zip(*(_parts(m) for _, m in arms), strict=True))
    slopes = _solve(np.tensordot(users - 1, spreads, 1), (users - 1) @ links)
    shifts = (means - users @ means / users.sum()) @ slopes
    before = np.array([estimate.variance for estimate, _ in arms], dtype=float)
    after = before + (spreads @ slopes - 2 * links) @ slopes / users
    # A covariate that explains everything leaves only rounding noise, which is no evidence.
    if after.sum() > (1 - LEAST_GAIN) * before.sum() or (after <= 1e-9 * before).any():
        return None
    return [
        Adjusted(
            _moved(estimate, float(shift), float(variance)),
            (*plain_line(moments)[:2], -float(slopes[0]), -float(slopes[1]), float(mean @ slopes)),
        )
        for (estimate, moments), shift, variance, mean in zip(
            arms, shifts, after, means, strict=True
        )
    ]


def _parts(moments: Moments) -> tuple[_Array, _Array, _Array]:
    """The covariates' means, their covariance matrix, and their covariance with the residual."""
    found = moments.covariates
    assert found is not None
    top, bottom, *_ = plain_line(moments)
    spread = [[found.variances[0], found.covariance], [found.covariance, found.variances[1]]]
    link = top * np.array(found.with_numerator) + bottom * np.array(found.with_denominator)
    return np.array(found.means), np.array(spread), link


def _solve(spread: _Array, link: _Array) -> _Array:
    """On the scale of correlations, so that a constant or repeated covariate just drops out."""
    scale = np.sqrt(np.diag(spread))
    scale[scale == 0] = 1
    fitted = np.linalg.lstsq(spread / np.outer(scale, scale), link / scale, rcond=1e-9)[0]
    return np.asarray(fitted / scale, dtype=np.float64)


def _moved(estimate: Estimate, shift: float, variance: float) -> Estimate:
    value, trials = estimate.value - shift, estimate.effective_users
    if trials is None or not estimate.variance:
        return Estimate(value, variance, estimate.users)
    worth = trials * estimate.variance / variance
    return Estimate(min(1.0, max(0.0, value)), variance, estimate.users, worth)
