"""Deletes one user's rows, and keeps just enough to recognise a replay of them."""

from hashlib import blake2b

from shiphold.core.events import Event, Outcome
from shiphold.storage.database import Database

_OF_USER = "user_key = cityHash64({user:String}) AND user_id = {user:String}"
_OF_REQUESTS = f"request_key IN (SELECT request_key FROM interactions WHERE {_OF_USER})"
# Interactions go last: until then, a repeat of an interrupted erasure can still find the rest.
_ROWS = {
    "captures": _OF_USER,
    "shadow_pairs": _OF_USER,
    "outcomes": f"{_OF_USER} OR {_OF_REQUESTS}",
    "interactions": _OF_USER,
}


def _digest(kind: bytes, identifier: str) -> int:
    return int.from_bytes(blake2b(identifier.encode(), digest_size=8, person=kind).digest())


class Erasures:
    def __init__(self, database: Database) -> None:
        self._database = database
        rows = database.rows("SELECT digest, max(time_us) FROM erasures GROUP BY digest")
        self._times: dict[int, int] = {row[0]: row[1] for row in rows}

    def covers(self, event: Event) -> bool:
        """What a user does after being forgotten is recorded like any new user's."""
        if not self._times:
            return False
        if isinstance(event, Outcome) and _digest(b"request", event.request_id) in self._times:
            return True
        return event.received_us <= self._times.get(_digest(b"user", event.user_id), -1)

    def erase(self, user_id: str, now: int) -> dict[str, int]:
        """Returns how many rows each table lost."""
        user = {"user": user_id}
        requests = self._database.rows(f"SELECT id FROM interactions WHERE {_OF_USER}", user)
        digests = [_digest(b"user", user_id), *(_digest(b"request", id) for (id,) in requests)]
        self._database.insert_json_lines(
            "erasures", b"\n".join(b'{"digest":%d,"time_us":%d}' % (each, now) for each in digests)
        )
        self._times |= dict.fromkeys(digests, now)
        counts = {}
        for table, rows in _ROWS.items():
            ((counts[table],),) = self._database.rows(
                f"SELECT count() FROM {table} FINAL WHERE {rows}", user
            )
            # A mutation rewrites the files, where DELETE FROM would only hide the rows.
            self._database.run(
                f"ALTER TABLE {table} DELETE WHERE {rows} "
                "SETTINGS mutations_sync = 2, allow_nondeterministic_mutations = 1",
                user,
            )
        return counts
