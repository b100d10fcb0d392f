"""One-sided group sequential boundaries, by recursive integration (Armitage et al. 1969).

Textbook boundaries take the correlation between looks from the numbers of users. Returning users
make it lower than that, so here it is given, look by look, as it was measured.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

# For each look: its correlation with the one before, and its boundary.
Chain = tuple[tuple[float, float], ...]

RESERVE = 0.1
HIGHEST = 8.0
# A lower correlation only raises the boundary, and this one keeps the integrand smooth.
_MOST_CORRELATION = 0.995
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(128)

_Array = NDArray[np.float64]


def obrien_fleming(alpha: float, share: float) -> float:
    """Lan and DeMets' spending function, for a one-sided alpha."""
    return 2 * float(ndtr(ndtri(alpha / 2) / math.sqrt(share))) if share > 0 else 0.0


def spent(alpha: float, share_of_plan: float, share_of_days: float) -> float:
    """By now. The reserve goes day by day, so looks can go on once the planned users are in."""
    share = min(1.0, max(share_of_plan, share_of_days))
    return (1 - RESERVE) * obrien_fleming(alpha, share) + RESERVE * alpha * min(1.0, share_of_days)


def crossing(earlier: Chain, correlation: float, boundary: float) -> float:
    """The chance that this look is the first to cross."""
    if not earlier:
        return float(ndtr(-boundary))
    points, masses = _survivors(earlier)
    slope, spread = _step(correlation)
    return float(masses @ ndtr((slope * points - boundary) / spread))


def next_boundary(earlier: Chain, correlation: float, alpha: float) -> float:
    """The boundary at which this look spends `alpha`."""
    boundary = min(HIGHEST, -float(ndtri(max(alpha, 0.0))))
    if not earlier or boundary == HIGHEST:
        return boundary
    low, high = 0.0, boundary
    while high - low > 1e-4:
        middle = (low + high) / 2
        is_safe = crossing(earlier, correlation, middle) <= alpha
        low, high = (low, middle) if is_safe else (middle, high)
    return high


def skew_allowance(boundary: float, skewness: float) -> float:
    """How much further a t statistic strays against the skew of its estimate (Hall 1992)."""
    return min(1.0, max(0.0, skewness) * (2 * boundary**2 + 1) / 6)


def _step(correlation: float) -> tuple[float, float]:
    slope = min(max(correlation, 0.0), _MOST_CORRELATION)
    return slope, math.sqrt(1 - slope**2)


@lru_cache(maxsize=4096)
def _survivors(chain: Chain) -> tuple[_Array, _Array]:
    """Where the statistic is at the last look if it has never crossed, as weighted points."""
    correlation, boundary = chain[-1]
    half = (boundary - min(-5.5, boundary - 1)) / 2
    points = boundary + half * (_NODES - 1)
    if len(chain) == 1:
        density = np.exp(-(points**2) / 2)
    else:
        before, masses = _survivors(chain[:-1])
        slope, spread = _step(correlation)
        density = (
            np.exp(-(((points[:, None] - slope * before) / spread) ** 2) / 2) @ masses / spread
        )
    return points, density * half * _WEIGHTS / math.sqrt(2 * math.pi)
