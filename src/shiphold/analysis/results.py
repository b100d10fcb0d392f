"""One metric in one arm against control: its numbers, and what they amount to."""

from msgspec.structs import replace

from shiphold.analysis.design import Design
from shiphold.analysis.summary import Summary
from shiphold.core.metrics import Metric
from shiphold.core.readout import Result, Verdict
from shiphold.stats.estimates import Estimate
from shiphold.stats.intervals import score_bounds, welch_bounds
from shiphold.stats.welch import welch

_NO_INTERVAL = (None, None)


def compare(design: Design, summary: Summary, metric: Metric, arm: str) -> Result:
    role, margin = design.role(metric), design.guardrails.get(metric)
    control = summary.estimates.get((design.control, metric))
    treatment = summary.estimates.get((arm, metric))
    result = Result(
        metric=metric.name,
        arm=arm,
        role=role,
        better=metric.better,
        unit=summary.unit(metric),
        control_users=summary.users_with_value(design.control, metric),
        users=summary.users_with_value(arm, metric),
        control_value=control.value if control else None,
        value=treatment.value if treatment else None,
        method="score" if summary.is_rate(metric) else "welch",
        decision_level=1 - design.interval_alpha(role),
        breach_level=1 - design.breach_alpha if margin else None,
        margin=margin.size if margin else None,
        margin_is_relative=margin.relative if margin else False,
    )
    if control is None or treatment is None:
        empty = design.control if control is None else arm
        has_users = summary.users_with_value(empty, metric)
        cause = "its denominator is zero" if has_users else "no user has a value"
        return replace(result, reason=f"{cause} in {empty}")
    result = _with_plain_test(result, metric, control, treatment)

    bounds_at = score_bounds if result.method == "score" else welch_bounds
    bounds = bounds_at(control, treatment, design.interval_alpha(role))
    if bounds is None:
        return result
    breach = bounds_at(control, treatment, design.breach_alpha) if margin else None
    result = replace(
        result,
        decision_ci_low=bounds.difference[0],
        decision_ci_high=bounds.difference[1],
        decision_relative_ci_low=(bounds.relative or _NO_INTERVAL)[0],
        decision_relative_ci_high=(bounds.relative or _NO_INTERVAL)[1],
        breach_ci_low=breach.difference[0] if breach else None,
        breach_ci_high=breach.difference[1] if breach else None,
    )
    verdict = _guardrail_verdict(result) if margin else _verdict(result, design.least_effect_size)
    return replace(result, verdict=verdict)


def _with_plain_test(
    result: Result, metric: Metric, control: Estimate, treatment: Estimate
) -> Result:
    difference = treatment.value - control.value
    relative = difference / abs(control.value) if control.value else None
    result = replace(result, difference=difference, relative_difference=relative)
    test, bounds = welch(control, treatment), welch_bounds(control, treatment, 0.05)
    if test is None or bounds is None:
        if control.variance is not None and treatment.variance is not None:
            return replace(result, reason="the value does not vary within either arm")
        what = "users" if metric.quantile is None else "values in the tail"
        return replace(result, reason=f"there are too few {what} to measure its error")
    return replace(
        result,
        ci_low=bounds.difference[0],
        ci_high=bounds.difference[1],
        p_value=test.p_value,
        effect_size=test.effect_size,
        standard_error=test.standard_error,
        statistic=test.statistic,
        degrees_of_freedom=test.degrees_of_freedom,
        relative_ci_low=(bounds.relative or _NO_INTERVAL)[0],
        relative_ci_high=(bounds.relative or _NO_INTERVAL)[1],
        reason=None if bounds.relative else "control is too near zero to bound a relative change",
    )


def _verdict(result: Result, least_effect_size: float) -> Verdict:
    least, most = result.losses(result.decision_ci_low, result.decision_ci_high) or (0, 0)
    if most >= 0:
        return "worse" if least > 0 else "unclear"
    # Rates of 0% against 100% have no spread to divide by, and are no small effect.
    is_small = result.effect_size is not None and abs(result.effect_size) <= least_effect_size
    return "too_small" if result.role == "goal" and is_small else "better"


def _guardrail_verdict(result: Result) -> Verdict:
    margin, proven = result.margin or 0, result.loss_interval()
    if proven is not None and proven[1] < margin:
        return "trade_off" if result.is_significant_loss() else "within_margin"
    loss = result.loss()
    # Any loss from a control of zero is past a relative margin.
    is_past = loss is None or loss > margin
    return "breached" if result.is_significant_loss() and is_past else "unclear"
