"""The decision rule: from an experiment's summary to Ship or Hold for each arm."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from shiphold.analysis import soundness
from shiphold.analysis.design import Design
from shiphold.analysis.reasons import Outlook, blocker, margin, movement
from shiphold.analysis.results import compare
from shiphold.analysis.summary import Summary
from shiphold.core.readout import ArmCount, Decision, Excluded, Note, Readout, Reason, Result
from shiphold.core.units import count

_NO_MORE_DATA = Outlook()


def decide(
    design: Design,
    summary: Summary,
    holds: Sequence[Reason] = (),
    outlook: Outlook = _NO_MORE_DATA,
    ended: Mapping[str, Summary] | None = None,
) -> Readout:
    """`holds` come from outside the numbers, such as duration.

    `ended` has, for each arm that was rolled back, the summary up to that moment, since only then
    were it and control running side by side.
    """
    ended = ended or {}
    ratio = soundness.sample_ratio(design, summary, [a for a in design.weights if a not in ended])
    reasons = [*soundness.assignment_faults(summary, ratio), *holds]
    results = []
    for arm in design.treatments:
        data = ended.get(arm, summary)
        for metric in design.metrics:
            result = compare(design, data, metric, arm)
            fault = soundness.measurement_fault(design, data, metric, arm)
            if fault and fault.code in design.waived:
                reasons += [fault] if result.role != "secondary" else []
                fault = None
            if fault:
                result = replace(result, verdict="unknown", reason=fault.message)
            results.append(result)
            if result.role != "secondary" and arm not in ended:
                reasons += filter(
                    None, [fault or blocker(result, design.least_effect_size, outlook)]
                )
    waived = [Note("waived", f"Waived: {r.message}") for r in reasons if r.code in design.waived]
    reasons = [reason for reason in reasons if reason.code not in design.waived]
    tally = summary.tally
    readout = Readout(
        experiment=design.name,
        hypothesis=design.hypothesis,
        decision="hold",
        summary="",
        reasons=[],
        control=design.control,
        decisions=dict.fromkeys(design.treatments, "hold"),
        arms={name: ArmCount(arm.users, arm.requests) for name, arm in tally.arms.items()},
        sample_ratio=ratio,
        excluded=Excluded(tally.crossed_users, tally.forced_users),
        results=results,
        notes=[*waived, *_exclusion_notes(summary), *_result_notes(results)],
    )
    return conclude(readout, reasons)


def conclude(readout: Readout, reasons: Sequence[Reason]) -> Readout:
    """An arm ships only if no reason holds it. This is the one place that says so."""
    decisions: dict[str, Decision] = {
        arm: "hold" if any(reason.arm in (None, arm) for reason in reasons) else "ship"
        for arm in readout.decisions
    }
    shipped = [
        f"Ship {goal.arm}: {goal.metric} is {movement(goal)}"
        + (
            ", and every guardrail is proven within its margin."
            if _has_guardrails(readout)
            else "."
        )
        for goal in readout.results
        if goal.role == "goal" and decisions[goal.arm] == "ship"
    ]
    return replace(
        readout,
        decision="ship" if shipped else "hold",
        decisions=decisions,
        reasons=list(reasons),
        summary=" ".join(shipped) if shipped else f"Hold: {_most_telling(reasons).message}",
    )


def _has_guardrails(readout: Readout) -> bool:
    return any(result.role == "guardrail" for result in readout.results)


def _most_telling(reasons: Sequence[Reason]) -> Reason:
    """Broken data first, then harm, and otherwise the rule's own order."""
    ranks = {"sample_ratio_mismatch": 0, "crossed_users": 0, "guardrail_breached": 1}
    return min(reasons, key=lambda reason: ranks.get(reason.code, 2))


def _exclusion_notes(summary: Summary) -> Iterator[Note]:
    if crossed := summary.tally.crossed_users:
        message = f"Left out: {count(crossed, 'user')} seen in more than one arm."
        yield Note("crossed_users", message)
    if forced := summary.tally.forced_users:
        yield Note("forced_users", f"Left out: {count(forced, 'user')} forced into an arm.")


def _result_notes(results: Sequence[Result]) -> Iterator[Note]:
    for result in results:
        said = f"{result.metric} is {movement(result)} in {result.arm}"
        if result.verdict in ("trade_off", "unclear") and result.is_significant_loss():
            message = f"Trade-off: {said}, a real loss but inside its margin of {margin(result)}."
            yield Note("trade_off", message)
        elif result.role == "secondary" and result.verdict == "worse":
            yield Note("secondary_worse", f"{said}. It is not a guardrail, so it does not decide.")
