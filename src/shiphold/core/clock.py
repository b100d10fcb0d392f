"""Time, as whole microseconds since the Unix epoch. Such a number has no time zone to get wrong."""

import multiprocessing
import time
from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Clock:
    """The source of every timestamp. Durations come from the monotonic timer instead."""

    def now(self) -> int:
        return time.time_ns() // 1000


class MovableClock(Clock):
    """Real time plus an offset that child processes share, so that a week can pass in seconds."""

    def __init__(self, offset: int = 0) -> None:
        self._offset = multiprocessing.get_context("spawn").RawValue("q", offset)

    def now(self) -> int:
        return super().now() + int(self._offset.value)

    def advance(self, microseconds: int) -> None:
        self._offset.value += microseconds


def to_datetime(instant: int) -> datetime:
    return _EPOCH + timedelta(microseconds=instant)


def from_datetime(moment: datetime) -> int:
    """`moment` must carry a time zone."""
    return (moment - _EPOCH) // timedelta(microseconds=1)


def to_text(instant: int) -> str:
    return f"{to_datetime(instant):%Y-%m-%d %H:%M} UTC"
