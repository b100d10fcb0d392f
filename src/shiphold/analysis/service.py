"""Answers questions about experiments, and takes their looks when they fall due."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from shiphold.analysis import schedule
from shiphold.analysis.entries import Looked, Sized
from shiphold.analysis.ledger import Ledger
from shiphold.analysis.live import Reading, after_look, route_history
from shiphold.analysis.planning import History, make_plan, measured_baselines
from shiphold.analysis.state import Life, State
from shiphold.collector.collector import Collector
from shiphold.core.assignment import canonical_id
from shiphold.core.clock import SECOND, Clock
from shiphold.core.config import Config
from shiphold.core.data_dir import DataDir
from shiphold.core.errors import InputError, NotFoundError
from shiphold.core.readout import Readout
from shiphold.stats.power import Baseline
from shiphold.storage.database import Database
from shiphold.storage.schema import migrate
from shiphold.stream.spool_reader import SpoolReader

PATIENCE = 2.0  # seconds that a readout waits for spooled events
SHELF_LIFE = 2 * SECOND  # of a readout whose data has not changed, since time passes regardless
LEAST_HISTORY = 0.75  # of `min_days`, for earlier traffic to size an experiment

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Cached:
    readout: Readout
    inputs: tuple[int, int, bool]
    time: int


class Analysis:
    def __init__(
        self, ledger: Ledger, database: Database, collector: Collector, clock: Clock
    ) -> None:
        self.ledger = ledger
        self.database = database
        self.collector = collector
        self.clock = clock
        self._cache: dict[str, _Cached] = {}
        self._computing = threading.Lock()
        self._checked: dict[str, int] = {}
        self._tried_history: set[str] = set()

    def readout(self, name: str, look: int | None = None) -> Readout:
        life = self.ledger.state.life(name)
        if look is not None:
            if life.look is None or look != life.look.look:
                has = "has had no look yet" if life.look is None else "has only look 1"
                raise NotFoundError(f"{name!r} {has}.")
            return life.look
        if life.look is not None:
            return after_look(life, life.look)
        with self._computing:
            is_behind = not self.collector.catch_up(PATIENCE)
            state, now = self.ledger.state, self.clock.now()
            inputs = (state.version, self.collector.changes, is_behind)
            cached = self._cache.get(name)
            if cached is None or cached.inputs != inputs or abs(now - cached.time) > SHELF_LIFE:
                life = state.life(name)
                reading = Reading(self.database, life, life.stopped or now)
                lost = _lost_events(state, life, reading.end)
                readout = reading.readout(is_look=False, lost_events=lost, is_behind=is_behind)
                cached = self._cache[name] = _Cached(readout, inputs, now)
            return cached.readout

    def last_readouts(self) -> Iterator[Readout]:
        """Without touching ClickHouse. Each says in `as_of` how old it is."""
        for name, life in self.ledger.state.lives.items():
            if life.look is not None:
                yield after_look(life, life.look)
            elif name in self._cache:
                yield self._cache[name].readout

    def history(self, config: Config, name: str) -> History:
        self.collector.catch_up(PATIENCE)
        return route_history(self.database, config, name, self.clock.now())

    def forget(self, user: str | int) -> dict[str, int]:
        user_id = canonical_id(user)
        if user_id is None:
            raise InputError("Give the id that the user's requests carried.")
        return self.collector.forget(user_id, self.clock.now())

    def advance(self, name: str) -> None:
        """Sizes the experiment and takes its look, if the time for either has come."""
        now = self.clock.now()
        life = self.ledger.state.life(name)
        if life.phase != "running" or not self.collector.catch_up(PATIENCE):
            return
        if life.users_per_arm is None and name not in self._tried_history:
            life = self._size_from_history(life)
        day = schedule.due_checkpoint(life, now)
        if day is None or self._checked.get(name) == (end := life.timeline.time_of(day)):
            return
        if life.users_per_arm is None:
            pooled = Reading(self.database, life, end).pooled_summary()
            life = self._size(life, measured_baselines(life.design, pooled), "pooled_data")
        reading = Reading(self.database, life, end)
        if day == life.settings.max_days or schedule.is_ready(life, reading.summary):
            lost = _lost_events(self.ledger.state, life, now)
            look = Looked(name, reading.readout(is_look=True, lost_events=lost))
            # A command that came in meanwhile is seen when the next round tries again.
            state = self.ledger.record(lambda state: [look] if state.lives[name] is life else [])
            if state.lives[name].look is None:
                return
            log.info("%s: %s", name, look.readout.summary)
        self._checked[name] = end

    def _size_from_history(self, life: Life) -> Life:
        start = life.timeline.first_traffic() or life.started
        history = route_history(self.database, life.config, life.name, start)
        self._tried_history.add(life.name)
        if history.growth and history.growth.days >= LEAST_HISTORY * life.settings.min_days:
            return self._size(life, history.baselines, "earlier_traffic")
        return life

    def _size(self, life: Life, baselines: dict[str, Baseline], source: str) -> Life:
        users = None
        if all(metric.name in baselines for metric in life.design.deciding):
            # A goal that the baseline puts out of reach leaves the look to `max_days`.
            with suppress(InputError):
                users = make_plan(life.design, baselines).users_per_arm
        if users is None:
            return life
        log.info("%s needs %s users per arm.", life.name, f"{users:,}")
        return self.ledger.record(lambda _: [Sized(life.name, users, source)]).life(life.name)


def _lost_events(state: State, life: Life, end: int) -> int:
    return sum(gap.events for time, gap in state.gaps if life.started <= time <= end)


@contextmanager
def open_analysis(data: DataDir, clock: Clock) -> Iterator[Analysis]:
    """The caller must hold the data directory."""
    with Ledger(data.ledger, clock) as ledger, Database(data.clickhouse) as database:
        migrate(database)
        collector = Collector(SpoolReader(data.spool), database, data.rejected)
        yield Analysis(ledger, database, collector, clock)
