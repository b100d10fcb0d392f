"""Welch's t-test between two arms, and Cohen's d."""

import math
from dataclasses import dataclass

from scipy.special import stdtr, stdtrit

from shiphold.stats.estimates import Estimate


@dataclass(frozen=True)
class Welch:
    difference: float
    standard_error: float
    degrees_of_freedom: float
    effect_size: float  # Cohen's d on the pooled sample SD

    @property
    def statistic(self) -> float:
        return self.difference / self.standard_error

    @property
    def p_value(self) -> float:
        return float(2 * stdtr(self.degrees_of_freedom, -abs(self.statistic)))

    def critical_value(self, alpha: float) -> float:
        """Two-sided."""
        return -float(stdtrit(self.degrees_of_freedom, alpha / 2))

    def interval(self, alpha: float) -> tuple[float, float]:
        reach = self.critical_value(alpha) * self.standard_error
        return self.difference - reach, self.difference + reach


def welch(control: Estimate, treatment: Estimate) -> Welch | None:
    """None if an arm's variance is unknown, or both are zero."""
    if control.variance is None or treatment.variance is None:
        return None
    total = control.variance + treatment.variance
    if total == 0:
        return None
    arms = ((control.variance, control.users), (treatment.variance, treatment.users))
    degrees = 1 / sum((variance / total) ** 2 / (users - 1) for variance, users in arms)
    squares = sum(variance * users * (users - 1) for variance, users in arms)
    pooled_sd = math.sqrt(squares / (control.users + treatment.users - 2))
    difference = treatment.value - control.value
    return Welch(difference, math.sqrt(total), degrees, difference / pooled_sd)
