"""Answers questions about experiments, and takes their looks when they fall due."""

import logging
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from shiphold.analysis import letters, schedule
from shiphold.analysis.entries import Looked, Sized
from shiphold.analysis.feeds import Feed, wait_until_stored
from shiphold.analysis.ledger import Ledger
from shiphold.analysis.live import Reading, after_look, route_history
from shiphold.analysis.missing import Missing
from shiphold.analysis.planning import History, make_plan, measured_baselines
from shiphold.analysis.routers import Routers
from shiphold.analysis.state import Life
from shiphold.core.assignment import canonical_id
from shiphold.core.clock import SECOND, Clock
from shiphold.core.config import Config
from shiphold.core.errors import InputError, NotFoundError
from shiphold.core.letters import LetterList, Replayed, Selection
from shiphold.core.readout import Readout
from shiphold.stats.power import Baseline
from shiphold.storage.database import Database
from shiphold.storage.erasure import Erasures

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
        self,
        ledger: Ledger,
        database: Database,
        feed: Feed,
        clock: Clock,
        routers: Routers | None = None,
    ) -> None:
        self.ledger = ledger
        self.database = database
        self.feed = feed
        self.routers = routers
        self.erasing = threading.Lock()
        self._edits = 0
        self.clock = clock
        self._cache: dict[str, _Cached] = {}
        self._computing = threading.Lock()
        self._checked: dict[str, int] = {}
        self._tried_history: set[str] = set()

    @property
    def changes(self) -> int:
        """Moves whenever stored data does."""
        return self.feed.changes + self._edits

    def settle(self, seconds: float = 10) -> bool:
        """Waits for the events recorded so far to be stored. False if some still are not."""
        return wait_until_stored(self.feed, self.clock.now(), seconds)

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
            began = self.clock.now()
            is_behind = self.feed.stored_through(PATIENCE) < began - self.feed.usual_delay
            state, now = self.ledger.state, self.clock.now()
            inputs = (state.version, self.changes, is_behind)
            cached = self._cache.get(name)
            if cached is None or cached.inputs != inputs or abs(now - cached.time) > SHELF_LIFE:
                life = state.life(name)
                reading = Reading(self.database, life, life.stopped or now)
                backlog = self.feed.pipeline() if is_behind else None
                missing = Missing.find(state, self.database, life, reading.end, backlog)
                readout = reading.readout(is_look=False, missing=missing)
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
        self.feed.stored_through(PATIENCE)
        return route_history(self.database, config, name, self.clock.now())

    def forget(self, user: str | int) -> dict[str, int]:
        user_id = canonical_id(user)
        if user_id is None:
            raise InputError("Give the id that the user's requests carried.")
        erased: Counter[str] = Counter()
        # The second round catches a batch that a collector checked just before the first.
        for _ in range(2):
            self.settle()
            with self.erasing, self._editing():
                erased.update(Erasures(self.database).erase(user_id, self.clock.now()))
        return dict(erased)

    def dead_letters(self, limit: int) -> LetterList:
        self.feed.stored_through(PATIENCE)
        return letters.list_letters(self.database, limit)

    def replay(self, selection: Selection) -> Replayed:
        with self._editing():
            return letters.replay(self.database, selection)

    def discard(self, selection: Selection) -> int:
        with self._editing():
            return letters.discard(self.database, selection)

    @contextmanager
    def _editing(self) -> Iterator[None]:
        self.feed.stored_through(PATIENCE)
        try:
            yield
        finally:
            self._edits += 1

    def advance(self, name: str) -> None:
        """Sizes the experiment and takes its look, if the time for either has come."""
        life = self.ledger.state.life(name)
        if life.phase != "running":
            return
        # The schedule runs on the time up to which nothing more can arrive from a router.
        now = self.feed.stored_through(PATIENCE)
        if now < life.started:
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
            missing = Missing.find(self.ledger.state, self.database, life, end)
            look = Looked(name, reading.readout(is_look=True, missing=missing))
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
