"""Every experiment's life and live routing, as a pure function of the ledger."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from shiphold.analysis import entries
from shiphold.analysis.design import Design
from shiphold.analysis.timeline import Timeline
from shiphold.core.assignment import to_buckets
from shiphold.core.clock import from_datetime
from shiphold.core.config import Config, Experiment
from shiphold.core.errors import NotFoundError, suggest
from shiphold.core.readout import Phase, Readout
from shiphold.core.routing import LiveExperiment, Snapshot


@dataclass(frozen=True)
class Life:
    name: str
    config: Config  # the last applied that had this experiment
    started: int
    buckets: int  # its traffic while nothing holds it back
    timeline: Timeline = field(default_factory=Timeline)
    paused: bool = False
    removed: bool = False
    stopped: int | None = None
    rolled_back: dict[str, int] = field(default_factory=dict)
    size: entries.Sized | None = None
    looks: tuple[entries.Looked, ...] = ()
    withdrawn: dict[str, str] = field(default_factory=dict)  # why, for arms also in `rolled_back`

    @property
    def settings(self) -> Experiment:
        return self.config.experiments[self.name]

    @cached_property
    def design(self) -> Design:
        return Design.of(self.name, self.config)

    @cached_property
    def settled(self) -> dict[str, Readout]:
        """Each arm that has earned its Ship or breached a guardrail, with the look that saw it."""
        found: dict[str, Readout] = {}
        for look in (each.readout for each in self.looks):
            breached = {each.arm for each in look.reasons if each.code == "guardrail_breached"}
            for arm, decision in look.decisions.items():
                if decision == "ship" or arm in breached:
                    found.setdefault(arm, look)
        return found

    @property
    def shipped(self) -> list[str]:
        earned = (arm for arm, look in self.settled.items() if look.decisions[arm] == "ship")
        return [arm for arm in earned if arm not in self.rolled_back]

    @property
    def undecided(self) -> list[str]:
        """The treatment arms that a look may still Ship."""
        if self.looks and self.looks[-1].is_last:
            return []
        ended = {*self.settled, *self.rolled_back}
        return [arm for arm in self.design.treatments if arm not in ended]

    def closed_before(self, time: int) -> set[str]:
        """The arms that a rollback or a breach had ended while the others went on."""
        ends = {
            arm: from_datetime(look.as_of)
            for arm, look in self.settled.items()
            if look.decisions[arm] != "ship" and look.as_of
        }
        return {arm for arm, end in (self.rolled_back | ends).items() if end < time}

    @property
    def look(self) -> Readout | None:
        """The look that ended it."""
        is_ended = self.looks and (self.settled or self.looks[-1].is_last) and not self.undecided
        return self.looks[-1].readout if is_ended else None

    @property
    def phase(self) -> Phase:
        if self.look is not None:
            return "decided"
        if self.stopped is not None:
            return "stopped"
        if self.removed:
            return "removed"
        return "paused" if self.paused or not self.buckets else "running"

    @property
    def is_over(self) -> bool:
        return self.phase in ("decided", "stopped")

    @property
    def open_arms(self) -> tuple[str, ...]:
        """The arms that still get their users."""
        wanted = {*self.shipped, *self.undecided}
        if self.stopped is not None or not wanted:
            return ()
        # Control stays after a Ship, because harm can be seen only against it.
        return self.design.control, *(arm for arm in self.design.treatments if arm in wanted)

    @property
    def live_buckets(self) -> int:
        return 0 if self.paused or self.removed or not self.open_arms else self.buckets

    @property
    def first_traffic(self) -> int:
        return self.timeline.first_traffic() or self.started

    @property
    def users_per_arm(self) -> int | None:
        return self.size.users_per_arm if self.size else self.settings.users_per_arm

    def after(self, time: int, entry: entries.ExperimentEntry) -> "Life":
        match entry:
            case entries.Ramped():
                return replace(self, buckets=entry.buckets)
            case entries.Paused() | entries.Resumed():
                return replace(self, paused=isinstance(entry, entries.Paused))
            case entries.Stopped():
                return replace(self, stopped=time)
            case entries.RolledBack() | entries.Withdrawn():
                life = replace(self, rolled_back={**self.rolled_back, entry.arm: time})
                if isinstance(entry, entries.Withdrawn):
                    life = replace(life, withdrawn={**self.withdrawn, entry.arm: entry.why})
                return life if life.open_arms else replace(life, stopped=time)
            case entries.Sized():
                return replace(self, size=entry)
            case entries.Looked():
                return replace(self, looks=(*self.looks, entry))


@dataclass(frozen=True)
class State:
    version: int = 0
    config: Config | None = None
    lives: dict[str, Life] = field(default_factory=dict)
    gaps: tuple[entries.EventsLost, ...] = ()
    store: str | None = None

    def life(self, name: str) -> Life:
        if name not in self.lives:
            raise NotFoundError(
                f"There is no experiment named {name!r}. {suggest(name, self.lives)}"
            )
        return self.lives[name]

    def lost(self, source: str) -> int:
        return sum(gap.events for gap in self.gaps if gap.source == source)

    def after(self, time: int, entry: entries.Entry) -> "State":
        state = replace(self, version=self.version + 1)
        match entry:
            case entries.EventsLost():
                return replace(state, gaps=(*self.gaps, entry))
            case entries.Paired():
                return replace(state, store=entry.store)
            case entries.ConfigApplied():
                config = Config.model_validate(entry.config)
                state = replace(state, config=config)
                changed = self._under(config, time)
            case _:
                changed = [self.lives[entry.experiment].after(time, entry)]
        lives = {
            life.name: replace(life, timeline=life.timeline.at_level(time, life.live_buckets))
            for life in changed
        }
        return replace(state, lives=self.lives | lives)

    def _under(self, config: Config, time: int) -> list[Life]:
        """Only what the file changed takes effect, so that no unrelated edit undoes a command."""
        lives = [
            replace(life, removed=True)
            for name, life in self.lives.items()
            if name not in config.experiments
        ]
        for name, settings in config.experiments.items():
            buckets = to_buckets(settings.traffic)
            life = self.lives.get(name) or Life(name, config, time, buckets)
            if settings.traffic == life.settings.traffic:
                buckets = life.buckets
            lives.append(replace(life, config=config, buckets=buckets, removed=False))
        return lives

    @cached_property
    def snapshot(self) -> Snapshot | None:
        if self.config is None:
            return None
        return Snapshot(
            version=self.version,
            config_hash=self.config.digest(),
            config=self.config,
            experiments={
                name: LiveExperiment(
                    settings=life.settings, buckets=life.live_buckets, open_arms=life.open_arms
                )
                for name, life in self.lives.items()
                if life.live_buckets
            },
        )
