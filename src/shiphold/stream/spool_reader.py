"""Reads what routers have spooled, at least once."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from shiphold.stream.losses import is_abandoned
from shiphold.stream.source import Unreadable

BATCH_BYTES = 16 * 2**20

log = logging.getLogger(__name__)


@dataclass
class Batch:
    lines: list[bytes] = field(default_factory=list)
    unreadable: tuple[Unreadable, ...] = ()  # always empty: every line is passed on as it is
    expired: dict[str, int] = field(default_factory=dict)  # likewise: nothing here expires
    reaches_end: bool = True  # of everything that was written before the read began
    offsets: dict[Path, int] = field(default_factory=dict)
    exhausted: list[Path] = field(default_factory=list)


class SpoolReader:
    """Offsets live in memory. A restart reads segments again, and storage drops the repeats."""

    def __init__(self, directory: Path, batch_bytes: int = BATCH_BYTES) -> None:
        self._directory = directory
        self._batch_bytes = batch_bytes
        self._offsets: dict[Path, int] = {}

    def read(self) -> Batch:
        """The next whole lines, oldest segment first. They come again until acknowledged."""
        batch = Batch()
        room = self._batch_bytes
        for path in sorted(self._directory.glob("*.jsonl")):
            if room <= 0:
                break
            with path.open("rb") as file:
                # Asked before reading: a writer could add a line between a read and a later check.
                finished = is_abandoned(file)
                start = file.seek(self._offsets.get(path, 0))
                data = file.read(room)
                data += file.readline()
                at_end = not file.peek(1)
            whole = data.rfind(b"\n") + 1
            batch.lines += data[:whole].split(b"\n")[:-1]
            batch.offsets[path] = start + whole
            if finished and at_end:
                if whole < len(data):
                    log.warning("%s ends in a line that a crash cut short.", path.name)
                batch.exhausted.append(path)
            room -= len(data)
        batch.reaches_end = room > 0
        return batch

    def acknowledge(self, batch: Batch) -> None:
        """Call once the batch is stored for good."""
        self._offsets.update(batch.offsets)
        for path in batch.exhausted:
            path.unlink(missing_ok=True)
            del self._offsets[path]

    def unread_bytes(self) -> int:
        sizes = segment_sizes(self._directory)
        return sum(size - self._offsets.get(path, 0) for path, size in sizes.items())

    def has_segments(self) -> bool:
        return bool(segment_sizes(self._directory))


def segment_sizes(directory: Path) -> dict[Path, int]:
    sizes = {}
    for path in directory.glob("*.jsonl"):
        with suppress(FileNotFoundError):
            sizes[path] = path.stat().st_size
    return sizes
