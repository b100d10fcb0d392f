"""Every experiment's life and live routing, as a pure function of the ledger."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from shiphold.analysis import entries
from shiphold.analysis.design import Design
from shiphold.analysis.timeline import Timeline
from shiphold.core.assignment import to_buckets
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
    look: Readout | None = None

    @property
    def settings(self) -> Experiment:
        return self.config.experiments[self.name]

    @cached_property
    def design(self) -> Design:
        return Design.of(self.name, self.config)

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
        if self.stopped is not None:
            return ()
        arms = list(self.settings.arms)
        if self.look is not None:
            arms = [arm for arm in arms if self.look.decisions.get(arm) == "ship"]
        return tuple(arm for arm in arms if arm not in self.rolled_back)

    @property
    def live_buckets(self) -> int:
        return 0 if self.paused or self.removed or not self.open_arms else self.buckets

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
            case entries.RolledBack():
                life = replace(self, rolled_back={**self.rolled_back, entry.arm: time})
                has_treatment = set(life.open_arms) - {self.design.control}
                return life if has_treatment else replace(life, stopped=time)
            case entries.Sized():
                return replace(self, size=entry)
            case entries.Looked():
                return replace(self, look=entry.readout)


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
