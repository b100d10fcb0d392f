"""Whether a guardrail is significantly worse, by tests that may be checked at any time."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from shiphold.analysis.design import Design
from shiphold.analysis.summary import ENOUGH_TELLING, Summary
from shiphold.core.metrics import Metric
from shiphold.core.readout import Result
from shiphold.stats.always_valid import excess_p_value, sequence_alpha
from shiphold.stats.intervals import Bounds


@dataclass(frozen=True)
class Affected:
    """Users with a rare kind of value. Harm means too many of them in the `suspect` arm."""

    suspect: str
    other: str
    counts: dict[str, int]


def rare_events(summary: Summary, metric: Metric, control: str, arm: str) -> Affected | None:
    moments = {each: summary.moments(each, metric) for each in (control, arm)}
    half = sum(each.users for each in moments.values()) / 2
    counts = {name: each.nonzero for name, each in moments.items()}
    is_bad = metric.better == "lower"
    if sum(counts.values()) > half and summary.is_rate(metric):
        counts, is_bad = {name: each.imperfect for name, each in moments.items()}, not is_bad
    if metric.quantile is not None or (sum(counts.values()) > half and not summary.is_rate(metric)):
        return None
    return Affected(arm, control, counts) if is_bad else Affected(control, arm, counts)


def with_harm_tests(
    result: Result,
    design: Design,
    summary: Summary,
    metric: Metric,
    bounds_at: Callable[[float], Bounds | None],
    *,
    is_watched: bool,
) -> Result:
    """Each of the two tests takes half of the guardrail's alpha."""
    alpha, bounds, p_value = design.breach_alpha, None, None
    if not is_watched:
        bounds = bounds_at(alpha)
    else:
        # With few affected users the normal test raises false alarms, above all in uneven splits.
        if summary.telling_users((design.control, result.arm), metric) >= ENOUGH_TELLING:
            bounds = bounds_at(sequence_alpha(alpha, min(result.users, result.control_users)))
        if rare := rare_events(summary, metric, design.control, result.arm):
            here, there = design.weights[rare.suspect], design.weights[rare.other]
            counts = rare.counts[rare.suspect], rare.counts[rare.other]
            p_value = excess_p_value(*counts, here / (here + there))
    low, high = bounds.difference if bounds else (None, None)
    least_loss = (result.losses(low, high) or (0, 0))[0]
    is_worse = (result.change(relative=False) or 0) * (1 if metric.better == "lower" else -1) > 0
    return replace(
        result,
        breach_ci_low=low,
        breach_ci_high=high,
        rare_harm_p_value=p_value,
        harmed=least_loss > 0 or (p_value is not None and p_value < alpha / 2 and is_worse),
    )
