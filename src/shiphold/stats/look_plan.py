"""What a schedule of looks costs in power, and saves in time, before there is any data."""

import math
from dataclasses import dataclass
from functools import lru_cache

from scipy.special import ndtr, ndtri

from shiphold.stats.boundaries import Chain, crossing, next_boundary, spent


@dataclass(frozen=True)
class Forecast:
    tail: float  # a single test at this one-sided level has the same power with the same users
    stops: tuple[float, ...]  # for each look, the chance that it is the first to pass


@lru_cache(maxsize=1024)
def forecast(alpha: float, power: float, looks: tuple[tuple[float, float], ...]) -> Forecast:
    """`looks` has each one's share of the planned users, and of `max_days`. The last has all."""
    chain: Chain = ()
    last_share = last_spent = 0.0
    for share, days in looks:
        correlation, total = math.sqrt(last_share / share), spent(alpha, share, days)
        chain += ((correlation, next_boundary(chain, correlation, total - last_spent)),)
        last_share, last_spent = share, total

    def stops(drift: float) -> tuple[float, ...]:
        shifted = tuple(
            (correlation, boundary - drift * math.sqrt(share))
            for (correlation, boundary), (share, _) in zip(chain, looks, strict=True)
        )
        return tuple(crossing(shifted[:index], *look) for index, look in enumerate(shifted))

    # The probit of the power moves almost one for one with the drift.
    wanted = float(ndtri(power))
    drift = chain[-1][1] + wanted
    for _ in range(3):
        drift += wanted - float(ndtri(min(sum(stops(drift)), 1 - 1e-9)))
    return Forecast(float(ndtr(wanted - drift)), stops(drift))


def chance_to_pass(statistic: float, share: float, tail: float) -> float:
    """Of passing a single test at the end, from `share` of the data and a flat prior."""
    return float(ndtr((statistic + ndtri(tail) * math.sqrt(share)) / math.sqrt(1 - share)))
