"""Read, insert, and only then acknowledge."""

import logging
import threading
import time
from typing import Any

from shiphold.collector.sink import Sink
from shiphold.core.clock import Clock
from shiphold.storage.database import Database
from shiphold.storage.dead_letters import DeadLetter
from shiphold.storage.expiry import note_expired
from shiphold.stream.records import SCHEMA
from shiphold.stream.source import Delivery, Source

log = logging.getLogger(__name__)


class Collector:
    def __init__(self, source: Source[Any], database: Database, clock: Clock) -> None:
        self.changes = 0  # moves whenever it stores something
        self._source = source
        self._database = database
        self._clock = clock
        self._sink = Sink(database)
        self._lock = threading.Lock()
        self._has_warned = False

    def catch_up(self, seconds: float) -> bool:
        """Stores at least one batch, and goes on for about this long. True if none is left."""
        deadline = time.monotonic() + seconds
        while True:
            with self._lock:
                batch: Delivery = self._source.read()
                self._store(batch)
                self._source.acknowledge(batch)
            if batch.reaches_end or time.monotonic() >= deadline:
                return batch.reaches_end

    def _store(self, batch: Delivery) -> None:
        now = self._clock.now()
        self.changes += bool(batch.lines or batch.unreadable)
        letters = [
            DeadLetter(line, reason, "router", now, SCHEMA)
            for line, reason in self._sink.store(batch.lines)
        ]
        letters += [
            DeadLetter(each.raw, each.reason, each.origin, each.time_us, each.schema)
            for each in batch.unreadable
        ]
        self._sink.set_aside(letters)
        note_expired(self._database, batch.expired, now)
        if letters and not self._has_warned:
            log.error("A record could not be read. See `shiphold dead-letters list`.")
            self._has_warned = True
