"""Counts of recent traffic, for operators."""

from collections import defaultdict

from shiphold.core.status import ShadowCount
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
