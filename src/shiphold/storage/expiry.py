"""What Kafka deleted before it was collected. Collectors note it here for the analysis service."""

from collections.abc import Mapping

import msgspec

from shiphold.core.routing import Loss
from shiphold.storage.database import Database


def note_expired(database: Database, expired: Mapping[str, int], now: int) -> None:
    rows = [{"source": key, "events": events, "time_us": now} for key, events in expired.items()]
    if rows:
        database.insert_json_lines("expired", msgspec.json.Encoder().encode_lines(rows))


def expired_losses(database: Database) -> list[Loss]:
    """Nothing says how old the records were, so each loss reaches back to the beginning."""
    rows = database.rows("SELECT source, max(events), min(time_us) FROM expired GROUP BY source")
    return [Loss(source=key, events=events, since=0, until=time) for key, events, time in rows]
