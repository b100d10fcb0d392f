"""How far the collectors are behind, asked from outside their group."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    NotCoordinatorError,
)

from shiphold.core.config.cluster import KafkaSettings
from shiphold.stream.kafka.connection import Connection
from shiphold.stream.kafka.topic import partition_numbers

# A new cluster makes its topic of commits when it is first asked for one.
_STARTING = (CoordinatorNotAvailableError, CoordinatorLoadInProgressError, NotCoordinatorError)


@dataclass(frozen=True)
class Partition:
    number: int
    start: int  # the oldest offset that retention has kept
    end: int  # the next to be written; records that wait behind an open transaction count
    committed: int  # the next to be stored; 0 if the group has none, so it may be below `start`


class Offsets:
    def __init__(self, settings: KafkaSettings, environ: Mapping[str, str]) -> None:
        self._settings = settings
        self._connection = Connection(KafkaAdminClient, settings, environ)

    def partitions(self) -> list[Partition]:
        """In order of number. Empty while the topic does not exist."""
        topic = self._settings.topic
        with self._connection.use() as admin:
            keys = [TopicPartition(topic, number) for number in partition_numbers(admin, topic)]
            if not keys:
                return []
            # Asked before the ends, so that a commit is never seen ahead of its end.
            commits = self._commits(admin, keys)
            starts, ends = (
                admin.list_partition_offsets(dict.fromkeys(keys, which))
                for which in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
            )
        return [
            Partition(
                key.partition, starts[key].offset, ends[key].offset, max(commits[key].offset, 0)
            )
            for key in keys
        ]

    def close(self) -> None:
        self._connection.close()

    def _commits(self, admin: Any, keys: list[TopicPartition]) -> Any:
        group, deadline = self._settings.group, time.monotonic() + self._settings.timeout
        while True:
            try:
                return admin.list_group_offsets({group: keys})[group]
            except _STARTING:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)
