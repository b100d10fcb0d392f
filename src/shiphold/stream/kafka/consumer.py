"""Reads the topic as one member of the collectors' group, at least once."""

import logging
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.errors import CommitFailedError, LogTruncationError, OffsetOutOfRangeError

from shiphold.core.config.cluster import KafkaSettings
from shiphold.core.errors import InputError
from shiphold.stream.kafka.connection import Connection
from shiphold.stream.kafka.topic import Topic
from shiphold.stream.records import SCHEMA_HEADER, to_lines
from shiphold.stream.source import Unreadable

BATCH_EVENTS = 50_000
BATCH_BYTES = 16 * 2**20
FILL_SECONDS = 1.0
SESSION_MS = 8000  # until a killed collector's partitions move
MAX_POLL_MS = 120_000  # until those of one that is stuck in an insert do

_POLL_MS = 100
_POLL_RECORDS = 1000
_LATEST_MS = 2**43  # a producer chooses its timestamps, and microseconds must fit 64 bits

log = logging.getLogger(__name__)


@dataclass
class Batch:
    lines: list[bytes] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)
    expired: dict[str, int] = field(default_factory=dict)
    reaches_end: bool = False
    size: int = 0
    offsets: dict[TopicPartition, int] = field(default_factory=dict)

    @property
    def is_full(self) -> bool:
        return self.size >= BATCH_BYTES or len(self.lines) + len(self.unreadable) >= BATCH_EVENTS

    def add(self, key: TopicPartition, records: list[Any]) -> None:
        for record in records:
            raw, schema = record.value or b"", None
            for name, value in record.headers:
                if name == SCHEMA_HEADER:
                    schema = (value or b"").decode(errors="replace")
            origin = _origin(key, record.offset)
            time_us = min(record.timestamp, _LATEST_MS) * 1000
            self.size += len(raw)
            try:
                self.lines += to_lines(raw, schema, origin, time_us)
            except InputError as error:
                self.unreadable.append(Unreadable(raw, str(error), origin, time_us, schema))


class _Member(ConsumerRebalanceListener):  # type: ignore[misc]
    """Our share of the partitions. The library calls it only while we wait in `poll`."""

    def __init__(self, consumer: Any) -> None:
        self.assigned = False
        # Where each partition is acknowledged up to; None from a rebalance until looked up.
        self.offsets: dict[TopicPartition, int] | None = None
        self._consumer = consumer

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.assigned, self.offsets = False, None

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.assigned, self.offsets = True, None
        self._consumer.pause(*assigned)
        for key in assigned:
            self._consumer.seek(key, 0)


class KafkaSource:
    def __init__(self, settings: KafkaSettings, environ: Mapping[str, str]) -> None:
        self._settings = settings
        self._topic = Topic(settings, environ)
        self._member = _Member(None)
        self._pending: Batch | None = None
        self._connection = Connection(
            KafkaConsumer,
            settings,
            environ,
            group_id=settings.group,
            enable_auto_commit=False,
            # `_skip_expired` resets to the earliest. The library would do so without a word.
            auto_offset_reset="none",
            isolation_level="read_committed",
            session_timeout_ms=SESSION_MS,
            heartbeat_interval_ms=1000,
            max_poll_interval_ms=MAX_POLL_MS,
            fetch_max_wait_ms=200,
            fetch_max_bytes=4 * 2**20,
            max_partition_fetch_bytes=512 * 2**10,
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )

    def read(self) -> Batch:
        """Empty, and short of the end, if the group is still sharing out its partitions."""
        is_new = not self._connection.is_open
        if is_new:
            self._topic.ensure()
        with self._connection.use() as consumer:
            if is_new:
                self._member = _Member(consumer)
                consumer.subscribe([self._settings.topic], listener=self._member)
                # Loads the topic's partitions. Joining before that would share out none of them,
                # and an empty share looks like the end.
                self._start(consumer, TopicPartition(self._settings.topic, 0))
            elif self._pending is not None:
                self._rewind(consumer)
            self._pending = None
            deadline = time.monotonic() + self._settings.timeout
            while self._join(consumer, deadline):
                if batch := self._fill(consumer):
                    self._pending = batch
                    return batch
            # `poll` is as quiet with no broker as in a slow rebalance. This tells them apart.
            self._topic.ensure()
        return Batch()

    def acknowledge(self, batch: Batch) -> None:
        """Does nothing if the partitions have moved since: their next owner repeats the batch."""
        known = self._member.offsets
        if batch is not self._pending or known is None or not self._connection.is_open:
            return
        moved = {
            key: OffsetAndMetadata(offset, "", -1)
            for key, offset in batch.offsets.items()
            if offset != known[key]
        }
        with self._connection.use() as consumer:
            try:
                consumer.commit(moved, self._connection.timeout_ms)
            except CommitFailedError:
                log.info("The group rebalanced during a batch, which will be stored again.")
                return
        known.update(batch.offsets)
        self._pending = None

    def close(self) -> None:
        self._connection.close()

    def _join(self, consumer: Any, deadline: float) -> bool:
        member = self._member
        while not member.assigned:
            if time.monotonic() > deadline:
                return False
            consumer.poll(_POLL_MS)
        if member.offsets is None:
            member.offsets = {
                key: consumer.committed(key, timeout_ms=self._connection.timeout_ms) or 0
                for key in consumer.assignment()
            }
            self._rewind(consumer)
            consumer.resume(*member.offsets)
        return True

    def _rewind(self, consumer: Any) -> None:
        for key, offset in (self._member.offsets or {}).items():
            consumer.seek(key, offset)

    def _fill(self, consumer: Any) -> Batch | None:
        """None if a rebalance came between, which starts again from the committed offsets."""
        batch = Batch()
        deadline = time.monotonic() + FILL_SECONDS
        ends = consumer.end_offsets(list(self._member.offsets or ()))
        while True:
            try:
                for key, records in consumer.poll(_POLL_MS, _POLL_RECORDS).items():
                    batch.add(key, records)
            except OffsetOutOfRangeError as error:
                self._skip_expired(consumer, error.args[0], batch)
            except LogTruncationError as error:
                for key, point in error.divergent_offsets.items():
                    log.error("Kafka lost the end of %s.", _origin(key, consumer.position(key, 0)))
                    consumer.seek(key, point.offset if point else self._start(consumer, key))
            if self._member.offsets is None:
                return None
            if batch.is_full or time.monotonic() >= deadline:
                break
        # Not the last record's offset: a transaction's marker follows it, and is never delivered.
        batch.offsets = {key: consumer.position(key, 0) for key in ends}
        batch.reaches_end = all(batch.offsets[key] >= end for key, end in ends.items())
        return batch

    def _skip_expired(
        self, consumer: Any, wanted: Mapping[TopicPartition, int], batch: Batch
    ) -> None:
        for key, offset in wanted.items():
            start = self._start(consumer, key)
            if offset < start:
                batch.expired[_origin(key, offset)] = start - offset
            else:
                log.error("Kafka no longer reaches %s. Reading it all again.", _origin(key, offset))
            consumer.seek(key, start)

    def _start(self, consumer: Any, key: TopicPartition) -> int:
        return int(consumer.beginning_offsets([key])[key])


def _origin(key: TopicPartition, offset: int) -> str:
    return f"{key.topic}/{key.partition}/{offset}"
