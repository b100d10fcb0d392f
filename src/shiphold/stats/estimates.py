"""One arm's value of a metric, with an error that treats the user as the unit."""

import math
from dataclasses import dataclass

from scipy.special import ndtri

from shiphold.core.moments import Moments

_Z = float(ndtri(0.975))


@dataclass(frozen=True)
class Estimate:
    value: float
    variance: float | None  # of `value`; None where the data is too thin to tell
    users: int
    effective_users: float | None = None  # rates only: independent trials worth as much
    lean: float = 0.0  # quantiles only: the share by which its interval reaches further up


def ratio(moments: Moments) -> Estimate | None:
    """A ratio of totals by the delta method (Deng, Knoblich and Lu 2018, arXiv:1803.06336)."""
    if moments.users == 0 or moments.denominator_mean == 0:
        return None
    value = moments.mean / moments.denominator_mean
    if moments.users < 2:
        return Estimate(value, None, moments.users)
    spread = _residual_variance(moments, value) / moments.denominator_mean**2
    return Estimate(value, spread / moments.users, moments.users)


def rate(moments: Moments) -> Estimate | None:
    """A ratio that lies between 0 and 1, with the sample size that a score interval may use.

    The design effect is estimated as if one more user had failed on every trial. So with no event
    seen, a user counts as one trial however many they made, and a user's trials count separately
    only as far as the data shows that events do not cluster.
    """
    estimate = ratio(moments)
    if estimate is None or estimate.variance is None:
        return estimate
    users, size, p = moments.users, moments.denominator_mean, estimate.value
    trials = users * size
    # The size of the user that a randomly chosen trial belongs to.
    typical = size + moments.denominator_variance * (users - 1) / trials
    squares = _residual_variance(moments, p) * (users - 1)
    design_effect = (squares + typical**2) / (trials * p * (1 - p) + typical)
    return Estimate(p, estimate.variance, users, trials / design_effect)


def quantile_levels(level: float, share_below: Moments) -> tuple[float, float] | None:
    """The levels whose quantiles bound this one's 95% interval, or None if they leave the data.

    This is Woodruff's interval. `share_below` is each user's requests at or below the sample
    quantile over all their requests, which is how one user's many requests are allowed for.
    """
    share = ratio(share_below)
    if share is None or share.variance is None:
        return None
    reach = _Z * math.sqrt(share.variance)
    # Ties can hide the share's variance, so a tail must also hold enough values to bound it.
    values = share_below.users * share_below.denominator_mean
    least = max(reach, _Z * math.sqrt(level * (1 - level) / values))
    return (level - reach, level + reach) if least < min(level, 1 - level) else None


def quantile(value: float, bounds: tuple[float, float] | None, users: int) -> Estimate:
    """`bounds` are the sample quantiles at `quantile_levels`."""
    if bounds is None:
        return Estimate(value, None, users)
    low, high = bounds
    lean = (high + low - 2 * value) / (high - low) if high > low else 0.0
    # Ties can leave one side no length at all, and it would then have none at any level.
    return Estimate(value, ((high - low) / (2 * _Z)) ** 2, users, lean=min(0.5, max(-0.5, lean)))


def _residual_variance(moments: Moments, value: float) -> float:
    """The variance of numerator - value * denominator, with rounding noise read as zero."""
    parts = moments.variance + value**2 * moments.denominator_variance
    residual = parts - 2 * value * moments.covariance
    noise = 1e-12 * parts + (1e-14 * moments.mean) ** 2
    return residual if residual > noise else 0.0
