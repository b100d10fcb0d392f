"""Sizes an experiment from a baseline for each metric that decides."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from shiphold.analysis.design import Design
from shiphold.analysis.summary import Summary
from shiphold.core.errors import InputError
from shiphold.core.metrics import Metric, Unit
from shiphold.core.readout import Role
from shiphold.stats.growth import Growth
from shiphold.stats.power import Baseline, Hurdle, Split, provable_changes, users_needed

LEAST_USERS = 50  # with a value, for a measured spread to be worth planning on


@dataclass(frozen=True)
class History:
    """What a route's recorded traffic says about an experiment to come."""

    baselines: dict[str, Baseline]
    growth: Growth | None


@dataclass(frozen=True)
class MetricPlan:
    metric: str
    role: Role
    unit: Unit
    baseline: float
    change: float | None  # the mde or margin, in the metric's unit
    relative: bool
    users_alone: int | None  # in the smallest arm, were this the only metric
    provable: float | None  # the smallest mde or margin that `Plan.horizon_users` can support


@dataclass(frozen=True)
class Plan:
    experiment: str
    alpha: float
    power: float
    users_per_arm: int | None  # in the smallest arm; None if no number would do
    users: dict[str, int] | None
    days: float | None
    limited_by: str | None
    horizon_days: float | None
    horizon_users: int | None  # in the smallest arm
    metrics: list[MetricPlan]
    notes: list[str] = field(default_factory=list)


def measured_baselines(design: Design, summary: Summary) -> dict[str, Baseline]:
    """From a summary with all users in one arm. Metrics with too little data are left out."""
    ((arm, counted),) = summary.tally.arms.items()
    found = {}
    for metric in design.deciding:
        estimate = summary.estimates.get((arm, metric))
        if estimate is None or estimate.users < LEAST_USERS or summary.has_only_ones(metric):
            continue
        if trials := estimate.effective_users:
            # Never having seen an event does not make its rate zero.
            value = min(max(estimate.value, 0.5 / trials), 1 - 0.5 / trials)
            found[metric.name] = rate_baseline(value, trials / counted.users)
        elif estimate.variance:
            found[metric.name] = Baseline(
                estimate.value, (estimate.variance * counted.users) ** 0.5
            )
    return found


def rate_baseline(value: float, trials_per_user: float = 1.0) -> Baseline:
    return Baseline(value, math.sqrt(value * (1 - value) / trials_per_user), trials_per_user)


def make_plan(
    design: Design,
    baselines: Mapping[str, Baseline],
    growth: Growth | None = None,
    horizon_days: float | None = None,
    horizon_users: int | None = None,
) -> Plan:
    """`growth` is of enrolled users. The horizon asks the reverse: what could be proven by then?

    Without one, it is the users that all but the limiting metric need.
    """
    split = Split.of(list(design.weights.values()))
    multiples = {arm: w / min(design.weights.values()) for arm, w in design.weights.items()}
    hurdles = [_hurdle(design, metric, baselines[metric.name]) for metric in design.deciding]
    is_sized = design.mde is not None
    needed = users_needed(hurdles, split, design.power) if is_sized else None
    alone = [users_needed([hurdle], split, design.power) for hurdle in hurdles]
    limit = max(range(len(hurdles)), key=lambda index: alone[index] or math.inf)

    if horizon_users is not None:
        horizon_days = None
    elif growth is not None and horizon_days:
        horizon_users = max(2, int(growth.users_after(horizon_days) / sum(multiples.values())))
    else:
        others = hurdles[:limit] + hurdles[limit + 1 :]
        horizon_days = None
        horizon_users = users_needed(others, split, (1 + design.power) / 2) if others else None
    provable: list[float | None] = [None] * len(hurdles)
    if horizon_users is not None:
        provable = provable_changes(hurdles, split, design.power, horizon_users)

    users = {arm: math.ceil(needed * k) for arm, k in multiples.items()} if needed else None
    return Plan(
        experiment=design.name,
        alpha=design.alpha,
        power=design.power,
        users_per_arm=needed,
        users=users,
        days=growth.days_until(sum(users.values())) if growth and users else None,
        limited_by=design.deciding[limit].name if is_sized else None,
        horizon_days=horizon_days,
        horizon_users=horizon_users,
        metrics=[
            MetricPlan(
                metric=metric.name,
                role=design.role(metric),
                unit="share" if hurdle.baseline.trials_per_user else metric.unit,
                baseline=hurdle.baseline.value,
                change=hurdle.change or None,
                relative=hurdle.relative,
                users_alone=users_alone,
                provable=change,
            )
            for metric, hurdle, users_alone, change in zip(
                design.deciding, hurdles, alone, provable, strict=True
            )
        ],
    )


def _hurdle(design: Design, metric: Metric, baseline: Baseline) -> Hurdle:
    role = design.role(metric)
    amount = design.guardrails.get(metric, design.mde)
    if amount and amount.relative and baseline.value == 0:
        raise InputError(f"{metric.name} has a baseline of 0, so state its change in its own unit.")
    hurdle = Hurdle(
        baseline,
        change=amount.absolute(baseline.value) if amount else 0.0,
        is_goal=role == "goal",
        sign=1 if metric.better == "higher" else -1,
        tail=design.interval_alpha(role) / 2,
        relative=amount.relative if amount else False,
        least_effect_size=(design.min_effect_size or 0.0) if role == "goal" else 0.0,
    )
    target = baseline.value + hurdle.sign * hurdle.change
    if hurdle.is_goal and baseline.trials_per_user and not 0 <= target <= 1:
        raise InputError(
            f"{metric.name} is a rate of {baseline.value:.4g}, which cannot move to {target:.4g}. "
            "State a smaller `mde`, as a percentage of control or a fraction such as 0.02."
        )
    return hurdle
