"""All that the statistics ever learn about one metric in one arm."""

from dataclasses import dataclass

Pair = tuple[float, float]


@dataclass(frozen=True)
class Covariates:
    """Two numbers per user from before the experiment: the metric's numerator and denominator.

    Both are 0 for a new user. A mean's denominator is 1 for a user who had a value.
    """

    means: Pair
    variances: Pair
    covariance: float
    with_numerator: Pair
    with_denominator: Pair = (0.0, 0.0)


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
    nonzero: int = 0  # users whose numerator is not 0
    imperfect: int = 0  # users whose numerator is below their denominator
    covariates: Covariates | None = None


# What one user adds to an estimate's error: weights on numerator, denominator, both covariates, 1.
Line = tuple[float, float, float, float, float]


@dataclass(frozen=True)
class Residuals:
    """Of a `Line` over one arm's users."""

    skewness: float
    correlation: float | None = None  # with the same users' residuals at the look before
