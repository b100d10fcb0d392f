"""Appends events to JSON Lines segments on local disk.

A writer holds a lock on its open segment. The lock is how a reader knows that more may come, and
the kernel drops it however the writer ends.
"""

import asyncio
import fcntl
import logging
import os
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from shiphold.core.events import Event

SEGMENT_BYTES = 16 * 2**20
SEGMENT_SECONDS = 30.0
SYNC_SECONDS = 0.05

log = logging.getLogger(__name__)


class SpoolError(Exception):
    """The events are not known to be on disk."""


class _Segment:
    def __init__(self, directory: Path) -> None:
        name = f"{time.time_ns():020d}-{secrets.token_hex(4)}"
        draft = directory / f"{name}.new"
        self.fd = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
        try:
            # Locked before it gets its name, or a reader could take it for finished.
            fcntl.flock(self.fd, fcntl.LOCK_EX)
            draft.rename(directory / f"{name}.jsonl")
        except OSError:
            os.close(self.fd)
            raise
        self.opened = time.monotonic()
        self.size = 0
        self._unsynced_directory: Path | None = directory

    def append(self, lines: bytes) -> None:
        written = os.write(self.fd, lines)
        if written < len(lines):
            # Take back the part that fitted, so that a refused batch is not half applied.
            os.ftruncate(self.fd, self.size)
            raise OSError("the disk is full")
        self.size += written

    def sync(self) -> None:
        os.fsync(self.fd)
        if self._unsynced_directory:
            directory = os.open(self._unsynced_directory, os.O_RDONLY)
            try:
                os.fsync(directory)
            finally:
                os.close(directory)
            self._unsynced_directory = None


class SpoolWriter:
    """One per process. Use it as an async context manager, which runs the syncing."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.lost = 0
        self._directory = directory
        self._encode = msgspec.json.Encoder().encode_lines
        self._segment: _Segment | None = None
        self._finished: list[_Segment] = []
        self._waiters: list[asyncio.Future[None]] = []
        self._dirty = False
        self._failing = False
        self._closing = False
        self._wake = asyncio.Event()

    async def __aenter__(self) -> "SpoolWriter":
        self._syncer = asyncio.create_task(self._keep_synced())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closing = True
        self._wake.set()
        await self._syncer

    def record(self, *events: Event) -> None:
        """Never fails. On return the events survive `kill -9`, or were counted in `lost`."""
        try:
            self._append(events)
        except SpoolError:
            self.lost += len(events)

    async def commit(self, events: Sequence[Event]) -> None:
        """Returns once the events would survive a power cut, else raises SpoolError."""
        self._append(events)
        synced = asyncio.get_running_loop().create_future()
        self._waiters.append(synced)
        self._wake.set()
        await synced

    def _append(self, events: Sequence[Event]) -> None:
        try:
            lines = self._encode(events)
            if self._segment is None:
                self._segment = _Segment(self._directory)
            self._segment.append(lines)
        except (OSError, UnicodeError, OverflowError) as error:
            if not self._failing:
                log.error("Cannot write to the spool in %s: %s", self._directory, error)
            self._failing = True
            raise SpoolError(str(error)) from error
        self._dirty = True
        self._failing = False
        if self._segment.size >= SEGMENT_BYTES:
            self._finish_segment()

    def _finish_segment(self) -> None:
        if self._segment is not None:
            self._finished.append(self._segment)
            self._segment = None

    async def _keep_synced(self) -> None:
        last = False
        while not last:
            with suppress(TimeoutError):
                async with asyncio.timeout(SYNC_SECONDS):
                    await self._wake.wait()
            self._wake.clear()
            last = self._closing
            # A collected segment is deleted only once finished, so even a quiet one must end.
            if last or (
                self._segment and time.monotonic() - self._segment.opened > SEGMENT_SECONDS
            ):
                self._finish_segment()
            if self._dirty or self._finished:
                await self._sync()

    async def _sync(self) -> None:
        waiters, self._waiters = self._waiters, []
        finished, self._finished = self._finished, []
        self._dirty = False
        failure = None
        try:
            await asyncio.to_thread(_sync_segments, finished, self._segment)
        except OSError as error:
            log.error("Cannot sync the spool in %s: %s", self._directory, error)
            failure = SpoolError(str(error))
            self._finish_segment()
        for waiter in waiters:
            if waiter.done():
                continue
            if failure:
                waiter.set_exception(failure)
            else:
                waiter.set_result(None)


def _sync_segments(finished: list[_Segment], current: _Segment | None) -> None:
    try:
        for segment in filter(None, [*finished, current]):
            segment.sync()
    finally:
        for segment in finished:
            os.close(segment.fd)
