"""What a Kafka record holds, by the version in its header."""

import hashlib
import itertools

import msgspec

from shiphold.core.errors import InputError
from shiphold.core.items import EARLIEST, MAX_REPORT_BYTES
from shiphold.core.json_text import UNREADABLE, encode, unreadable
from shiphold.core.outcomes import read_outcomes

SCHEMA_HEADER = "shiphold-schema"
SCHEMA = "1"


def to_lines(raw: bytes, schema: str | None, origin: str, time_us: int) -> list[bytes]:
    """The record's events, the same on every call. Raises InputError with the reason."""
    if not raw:
        raise InputError("The record is empty.")
    if schema == SCHEMA:
        return [_on_one_line(raw) if b"\n" in raw else raw]
    if schema is None:
        return _outcome_lines(raw, origin, time_us)
    raise InputError(
        f"The record has {SCHEMA_HEADER} {schema[:20]!r} and this version reads only {SCHEMA}: "
        "it was written by a newer shiphold. Upgrade the collectors, then replay it."
    )


def _on_one_line(raw: bytes) -> bytes:
    try:
        return msgspec.json.format(raw, indent=-1)
    except UNREADABLE as error:
        raise unreadable(error) from None


def _outcome_lines(raw: bytes, origin: str, time_us: int) -> list[bytes]:
    if len(raw) > MAX_REPORT_BYTES:
        raise InputError(f"A record of outcomes may hold at most {MAX_REPORT_BYTES:,} bytes.")
    if time_us < EARLIEST:
        raise InputError(
            "The record's own timestamp is missing or before 2000. Kafka counts milliseconds."
        )
    numbers = itertools.count()

    def make_id() -> str:
        # With the time, because a topic that is made again uses the same offsets again.
        name = f"{origin}/{time_us}/{next(numbers)}"
        return hashlib.blake2b(name.encode(), digest_size=16).hexdigest()

    return [encode(outcome) for outcome in read_outcomes(raw, time_us, make_id)]
