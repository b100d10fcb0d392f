"""Counts of recent traffic, for operators."""

from collections import defaultdict

from shiphold.core.status import OutcomeCount, ShadowCount
from shiphold.storage.database import Database


def route_counts(database: Database, since: int) -> dict[str, tuple[int, int, int]]:
    """Per route: requests, errors, and requests with no user."""
    rows = database.rows(
        """
        SELECT route, count(), countIf(status != 'ok'), countIf(user_key = cityHash64(''))
        FROM interactions FINAL
        WHERE time_us >= {since:Int64} AND status != 'assigned'
        GROUP BY route
        """,
        {"since": since},
    )
    return {route: (requests, errors, anonymous) for route, requests, errors, anonymous in rows}


def outcome_counts(database: Database, since: int) -> list[OutcomeCount]:
    """For the 50 commonest names."""
    rows = database.rows(
        """
        WITH time_us >= {since:Int64} AS is_recent, user_id = '' AND tenant_id = '' AS is_bare
        SELECT name, count(), countIf(is_bare AND request_key NOT IN (
            SELECT request_key FROM interactions WHERE request_key IN (
                SELECT request_key FROM outcomes
                WHERE time_us >= {since:Int64} AND user_id = '' AND tenant_id = ''
            )
        ))
        FROM outcomes FINAL WHERE is_recent GROUP BY name ORDER BY count() DESC, name LIMIT 50
        """,
        {"since": since},
    )
    return [OutcomeCount(*row) for row in rows]


def shadow_counts(database: Database, since: int) -> dict[str, list[ShadowCount]]:
    rows = database.rows(
        """
        SELECT shadow, status, reason, count() AS requests
        FROM shadow_pairs FINAL
        WHERE time_us >= {since:Int64}
        GROUP BY shadow, status, reason
        ORDER BY requests DESC
        """,
        {"since": since},
    )
    counts = defaultdict(list)
    for shadow, *count in rows:
        counts[shadow].append(ShadowCount(*count))
    return counts
