"""Counts the events that could not be recorded, in a way that outlives a crash and a full disk.

Each process makes its file while there is room, and only ever overwrites it in place. It holds the
file's lock while it lives, and its successor reports what it left.
"""

import fcntl
import os
import secrets
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from shiphold.core.routing import Loss

_RECORD = struct.Struct("<3q")  # events, since, until


class Losses:
    def __init__(self, directory: Path) -> None:
        self.events = 0
        self._since = self._until = self._noted = 0
        self._directory = directory
        self._source = secrets.token_hex(8)
        self._inherited = list(_left_in(directory))
        self._fd: int | None = None
        # With the disk full from the start, the count lives in memory alone.
        with suppress(OSError):
            draft = directory / f"{self._source}.new"
            self._fd = os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600)
            fcntl.flock(self._fd, fcntl.LOCK_EX)
            os.pwrite(self._fd, _RECORD.pack(0, 0, 0), 0)
            draft.rename(self._path(self._source))

    def add(self, events: int, time: int) -> None:
        if self.events == self._noted:
            self._since = time
        self.events += events
        self._since, self._until = min(self._since, time), max(self._until, time)
        if self._fd is not None:
            with suppress(OSError):
                os.pwrite(self._fd, _RECORD.pack(self.events, self._since, self._until), 0)

    def unreported(self) -> tuple[Loss, ...]:
        own = Loss(source=self._source, events=self.events, since=self._since, until=self._until)
        return (*self._inherited, *([own] if self.events > self._noted else []))

    def confirm(self, noted: Mapping[str, int]) -> None:
        """`noted` is each source's total as the ledger has it."""
        self._noted = noted.get(self._source, self._noted)
        for loss in [each for each in self._inherited if noted.get(each.source, 0) >= each.events]:
            self._inherited.remove(loss)
            self._path(loss.source).unlink(missing_ok=True)

    def close(self) -> None:
        if self.events == self._noted:
            self._path(self._source).unlink(missing_ok=True)
        if self._fd is not None:
            os.close(self._fd)

    def _path(self, source: str) -> Path:
        return self._directory / f"{source}.lost"


def is_abandoned(file: BinaryIO) -> bool:
    """Whether its writer is gone. The kernel drops a lock however a process ends."""
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _left_in(directory: Path) -> Iterator[Loss]:
    for path in directory.glob("*.lost"):
        with suppress(FileNotFoundError), path.open("rb") as file:
            if is_abandoned(file):
                events, since, until = _RECORD.unpack(file.read().ljust(_RECORD.size, b"\0"))
                if events:
                    yield Loss(source=path.stem, events=events, since=since, until=until)
                else:
                    path.unlink()
