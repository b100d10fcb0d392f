"""What Kafka deleted before it was collected. Collectors note it here for the analysis service."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from shiphold.storage.database import Database


@dataclass(frozen=True)
class Expired:
    place: str  # topic/partition
    first: int
    end: int  # the offset after the last
    time_us: int  # when a collector found them gone


def note_expired(database: Database, expired: Mapping[str, int], now: int) -> None:
    rows = [{"source": key, "events": events, "time_us": now} for key, events in expired.items()]
    if rows:
        database.insert_json_lines("expired", msgspec.json.Encoder().encode_lines(rows))


def expired_runs(database: Database) -> list[Expired]:
    sql = "SELECT source, max(events), max(time_us) FROM expired GROUP BY source"
    runs = []
    for source, events, time_us in database.rows(sql):
        place, _, first = source.rpartition("/")
        runs.append(Expired(place, int(first), int(first) + events, time_us))
    return runs
