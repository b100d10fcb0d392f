"""What a metric is made of, and the built-in ones."""

from dataclasses import dataclass
from typing import Literal

from shiphold.core.clock import DAY

Better = Literal["higher", "lower"]
PerUser = Literal["mean", "sum", "count", "any"]
Unit = Literal["", "share", "ms", "money", "tokens"]


@dataclass(frozen=True)
class Term:
    """One number per user: an outcome reduced by `per_user`, or else a total over requests."""

    name: str
    per_user: PerUser | None = None
    window: int | None = None  # microseconds from first exposure
    cap: float | None = None
    cap_quantile: float | None = None  # of the users whose value is not 0, over all arms
    before: bool = False  # from before the experiment, as a covariate


@dataclass(frozen=True)
class Metric:
    """The mean of `numerator` over users, its ratio to `denominator`, or a quantile of it."""

    name: str
    numerator: Term
    denominator: Term | None = None
    quantile: float | None = None
    better: Better = "higher"
    unit: Unit = ""

    @property
    def terms(self) -> list[Term]:
        return [self.numerator, *filter(None, [self.denominator])]

    @property
    def window_days(self) -> float:
        """How long after their first exposure a user starts to count."""
        return (self.numerator.window or 0) / DAY


# The totals that users may put in a ratio.
TOTALS: dict[str, Unit] = {
    "requests": "",
    "errors": "",
    "refusals": "",
    "cost": "money",
    "tokens": "tokens",
    "input_tokens": "tokens",
    "output_tokens": "tokens",
}


def _per_request(name: str, total: str, over: str, unit: Unit) -> Metric:
    return Metric(name, Term(total), Term(over), better="lower", unit=unit)


def _rate(name: str, total: str) -> Metric:
    return Metric(name, Term(total), Term("requests"), better="lower", unit="share")


def _quantile(timing: str, percent: int) -> Metric:
    name = f"{timing}_p{percent}"
    return Metric(name, Term(f"{timing}_ms"), quantile=percent / 100, better="lower", unit="ms")


BUILT_IN = {
    metric.name: metric
    for metric in (
        _rate("error_rate", "errors"),
        _rate("refusal_rate", "refusals"),
        _per_request("latency_mean", "latency_total", "timed_requests", "ms"),
        *(_quantile("latency", percent) for percent in (50, 95, 99)),
        *(_quantile("ttft", percent) for percent in (50, 95)),
        _per_request("cost_per_request", "known_cost", "priced_requests", "money"),
        _per_request("tokens_per_request", "known_tokens", "metered_requests", "tokens"),
        Metric("cost_per_user", Term("cost"), better="lower", unit="money"),
        Metric("requests_per_user", Term("requests")),
    )
}
