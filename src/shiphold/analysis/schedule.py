"""When the one planned look is taken. Nothing here sees a difference between arms."""

import math
from collections.abc import Iterator

from shiphold.analysis.state import Life
from shiphold.analysis.summary import Summary
from shiphold.core.clock import DAY, SECOND, to_text
from shiphold.core.readout import Progress, Reason
from shiphold.core.units import count, duration
from shiphold.stats.growth import Growth

_SHORTEST_STEP = 10 * SECOND / DAY


def _step(life: Life) -> float:
    """Days between checkpoints. Whole days weigh every hour of the day alike."""
    return min(1.0, max(life.settings.min_days, _SHORTEST_STEP))


def due_checkpoint(life: Life, now: int) -> float | None:
    """The day of the latest checkpoint whose requests have had time to finish."""
    if life.phase != "running":
        return None
    first, step = life.settings.min_days, _step(life)
    days = life.timeline.days(now - max(2 * SECOND, round(step * DAY / 96)))
    if days >= life.settings.max_days:
        return life.settings.max_days
    return first + (days - first) // step * step if days >= first else None


def users_in_smallest_arm(life: Life, summary: Summary) -> float:
    """Each arm's users scaled to the smallest weight, and of those the fewest."""
    weights = life.design.weights
    arms = [arm for arm in weights if arm not in life.rolled_back]
    return min(summary.users(arm) * min(weights.values()) / weights[arm] for arm in arms)


def is_ready(life: Life, summary: Summary) -> bool:
    """The planned users are in, and the look would not be spent on a metric with no data."""
    planned = life.users_per_arm
    return (
        planned is not None
        and users_in_smallest_arm(life, summary) >= planned
        and all(
            summary.users_with_value(arm, metric) >= 2
            for arm in life.open_arms
            for metric in life.design.deciding
        )
    )


def progress(life: Life, summary: Summary, growth: Growth | None, now: int) -> Progress:
    settings, days = life.settings, life.timeline.days(now)
    to_go = None
    if not life.is_over and (ready := _day_ready(life, summary, growth, days)) is not None:
        steps = math.ceil(max(0.0, ready - settings.min_days) / _step(life))
        to_go = max(0.0, min(settings.min_days + steps * _step(life), settings.max_days) - days)
    source = life.size.source if life.size else "config" if life.users_per_arm else None
    return Progress(days, settings.min_days, settings.max_days, life.users_per_arm, source, to_go)


def _day_ready(life: Life, summary: Summary, growth: Growth | None, days: float) -> float | None:
    have, planned = users_in_smallest_arm(life, summary), life.users_per_arm
    if planned is None or have >= planned:
        return None if planned is None else days
    return growth.days_until(growth.users * planned / have) if growth and have else None


def duration_holds(life: Life, summary: Summary, progress: Progress) -> Iterator[Reason]:
    """Why there is no decision yet. There is always a reason: only a look can Ship."""
    if life.stopped is not None:
        message = (
            f"It ended on {to_text(life.stopped)}, before its planned look, so it cannot Ship."
        )
        yield Reason("stopped", message)
        return
    if life.removed:
        yield Reason("removed", "It is not in the config file. Put it back to carry on.")
    elif life.phase == "paused":
        remedy = "`shiphold resume`" if life.paused else "`traffic` above 0%"
        yield Reason("paused", f"It is paused, and days do not count until {remedy}.")
    have, planned = int(users_in_smallest_arm(life, summary)), life.users_per_arm
    is_early = progress.days < progress.min_days
    if is_early:
        message = f"Day {int(progress.days) + 1} of at least {progress.min_days:g}."
        if progress.min_days < 1:
            message = f"It must run for {duration(progress.min_days)}."
        yield Reason("too_early", message, days_to_go=progress.min_days - progress.days)
    wait = ""
    if progress.days_to_go is not None:
        wait = f" The look is due in about {duration(progress.days_to_go)}."
    if progress.days < progress.max_days and planned is not None and have < planned:
        message = f"It has {have:,} of the {count(planned, 'user')} planned per arm.{wait}"
        yield Reason("too_few_users", message, days_to_go=progress.days_to_go)
    elif not is_early:
        message = "Ship is decided only at the planned look, which is still to come."
        if planned is None:
            wait = " It will be sized once every deciding metric has enough data."
        yield Reason("awaiting_look", message + wait, days_to_go=progress.days_to_go)
