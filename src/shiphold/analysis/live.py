"""Readouts of live experiments, and the history that sizes them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from shiphold.analysis import schedule
from shiphold.analysis.design import Design
from shiphold.analysis.missing import Missing
from shiphold.analysis.planning import History, measured_baselines
from shiphold.analysis.reasons import Outlook
from shiphold.analysis.rule import conclude, decide
from shiphold.analysis.state import Life
from shiphold.analysis.summary import Summary, summarise
from shiphold.core.clock import DAY, to_datetime, to_text
from shiphold.core.config import Config
from shiphold.core.readout import Note, Readout, Reason
from shiphold.core.units import count
from shiphold.stats.growth import Growth
from shiphold.storage.database import Database
from shiphold.storage.traffic import Lull, Scope, Traffic


@dataclass(frozen=True)
class Reading:
    """An experiment's data up to one moment."""

    database: Database
    life: Life
    end: int

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.traffic(), self.life.design.metrics)

    def pooled_summary(self) -> Summary:
        return summarise(self.traffic(pooled=True), self.life.design.deciding)

    def readout(self, *, is_look: bool, missing: Missing) -> Readout:
        life, summary = self.life, self.summary
        days = life.timeline.days(self.end)
        growth = _growth(summary, days)
        progress = schedule.progress(life, summary, growth, self.end)
        requests = sum(arm.requests for arm in summary.tally.arms.values())
        holds = [*missing.holds(requests), *_rollbacks(life)]
        outlook = Outlook()
        if is_look:
            progress = replace(progress, days_to_go=None)
        else:
            holds += schedule.duration_holds(life, summary, progress)
            outlook = Outlook(not life.is_over, growth, life.settings.max_days - days)
        ended = {
            arm: summary if time >= self.end else Reading(self.database, life, time).summary
            for arm, time in life.rolled_back.items()
        }
        readout = decide(life.design, summary, holds, outlook, ended)
        anonymous = self.traffic().requests_without_user()
        return replace(
            readout,
            phase="decided" if is_look else life.phase,
            progress=progress,
            look=1 if is_look else None,
            as_of=to_datetime(self.end),
            excluded=replace(readout.excluded, requests_without_user=anonymous),
            notes=[*readout.notes, *_traffic_notes(life, anonymous), *missing.notes()],
        )

    def traffic(self, pooled: bool = False) -> Traffic:
        life, timeline = self.life, self.life.timeline
        scope = Scope(
            life.settings.route,
            life.name,
            life.settings.unit,
            start=life.started,
            end=self.end,
            midpoint=timeline.time_of(timeline.days(self.end) / 2),
            lulls=tuple(Lull(*lull) for lull in timeline.lulls() if lull[0] < self.end),
        )
        return Traffic(self.database, scope, None if pooled else list(life.design.weights))


def after_look(life: Life, look: Readout) -> Readout:
    """The look's numbers stand, but an arm that was since rolled back has lost its Ship."""
    since = [reason for reason in _rollbacks(life) if reason not in look.reasons]
    return conclude(look, [*since, *look.reasons]) if since else look


def route_history(database: Database, config: Config, name: str, end: int) -> History:
    """The route's traffic over one `min_days` before `end`: spread depends on the time watched."""
    settings, design = config.experiments[name], Design.of(name, config)

    def traffic(start: int) -> Traffic:
        scope = Scope(settings.route, None, settings.unit, start, end, (start + end) // 2)
        return Traffic(database, scope, None)

    start = traffic(end - round(max(settings.min_days, 1) * DAY)).first_time()
    if start is None:
        return History({}, None)
    summary = summarise(traffic(start), design.deciding)
    return History(measured_baselines(design, summary), _growth(summary, (end - start) / DAY))


def _growth(summary: Summary, days: float) -> Growth | None:
    arms = summary.tally.arms.values()
    return Growth.fit(sum(arm.early_users for arm in arms), sum(arm.users for arm in arms), days)


def _rollbacks(life: Life) -> Iterator[Reason]:
    for arm, time in life.rolled_back.items():
        yield Reason("rolled_back", f"{arm} was rolled back on {to_text(time)}.", arm)


def _traffic_notes(life: Life, anonymous: int) -> Iterator[Note]:
    if anonymous:
        unit = life.settings.unit
        yield Note(
            "requests_without_user",
            f"Left out: {count(anonymous, 'request')} on this route with no {unit} id. "
            f"Send one in `X-{unit.title()}-Id`.",
        )
