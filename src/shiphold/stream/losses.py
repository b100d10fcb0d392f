"""Counts the events that could not be recorded, in a way that outlives a crash and a full disk.

Each process keeps its count in the name of an empty file, which takes no block of the disk. It
holds the file's lock while it lives, and its successor reports what it left.
"""

import fcntl
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from shiphold.core.routing import Loss

_FILES = "*_*_*_*.lost"


class Losses:
    def __init__(self, directory: Path) -> None:
        self.events = 0
        self._since = self._until = self._noted = 0
        self._directory = directory
        self._source = secrets.token_hex(8)
        self._inherited = list(_left_in(directory))
        self._fd: int | None = None
        self._file = directory / f"{self._source}.new"
        self._save()

    def add(self, events: int, time: int) -> None:
        if self.events == self._noted:
            self._since = time
        self.events += events
        self._since, self._until = min(self._since, time), max(self._until, time)
        self._save()

    def unreported(self) -> tuple[Loss, ...]:
        return (*self._inherited, *([self._own()] if self.events > self._noted else []))

    def confirm(self, noted: Mapping[str, int]) -> None:
        """`noted` is each source's total as the ledger has it."""
        self._noted = noted.get(self._source, self._noted)
        for loss in [each for each in self._inherited if noted.get(each.source, 0) >= each.events]:
            self._inherited.remove(loss)
            self._path(loss).unlink(missing_ok=True)

    def close(self) -> None:
        if self.events == self._noted:
            self._file.unlink(missing_ok=True)
        if self._fd is not None:
            os.close(self._fd)

    def _own(self) -> Loss:
        return Loss(source=self._source, events=self.events, since=self._since, until=self._until)

    def _save(self) -> None:
        # If the disk refuses even this, the count is in memory until the next try.
        with suppress(OSError):
            if self._fd is None:
                self._fd = os.open(self._file, os.O_WRONLY | os.O_CREAT, 0o600)
                fcntl.flock(self._fd, fcntl.LOCK_EX)
            self._file = self._file.rename(self._path(self._own()))

    def _path(self, loss: Loss) -> Path:
        return self._directory / f"{loss.source}_{loss.events}_{loss.since}_{loss.until}.lost"


def is_abandoned(file: BinaryIO) -> bool:
    """Whether its writer is gone. The kernel drops a lock however a process ends."""
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def losses_in(directory: Path) -> list[Loss]:
    """Of every process, living or not."""
    return [loss for path in directory.glob(_FILES) if (loss := _named_by(path)).events]


def _left_in(directory: Path) -> Iterator[Loss]:
    for path in directory.glob(_FILES):
        with suppress(FileNotFoundError), path.open("rb") as file:
            if is_abandoned(file):
                if (loss := _named_by(path)).events:
                    yield loss
                else:
                    path.unlink()


def _named_by(path: Path) -> Loss:
    source, events, since, until = path.stem.split("_")
    return Loss(source=source, events=int(events), since=int(since), until=int(until))
