"""All that the statistics ever learn about one metric in one arm."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Moments:
    """Over the users who have a value. A mean is a ratio whose denominator is always 1.

    Variances are sample variances.
    """

    users: int
    mean: float
    variance: float
    denominator_mean: float = 1.0
    denominator_variance: float = 0.0
    covariance: float = 0.0
    yes_no: bool = False  # every value behind the numerator was 0 or 1
