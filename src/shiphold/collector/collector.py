"""Decode, batch, insert, and only then let the spool go."""

import logging
import math
import threading
import time
from collections import defaultdict
from pathlib import Path

import msgspec

from shiphold.core.data_dir import replace_file
from shiphold.core.events import Event
from shiphold.storage.database import Database, RowError
from shiphold.storage.erasure import Erasures
from shiphold.storage.schema import TABLES
from shiphold.stream.spool_reader import SpoolReader

log = logging.getLogger(__name__)


class Collector:
    def __init__(self, spool: SpoolReader, database: Database, rejected_file: Path) -> None:
        self.changes = 0  # moves whenever stored data does
        self.rejected = 0
        self._spool = spool
        self._database = database
        self._rejected_file = rejected_file
        self._erasures = Erasures(database)
        self._decode = msgspec.json.Decoder(Event).decode
        self._lock = threading.Lock()

    def catch_up(self, seconds: float) -> bool:
        """Stores what is spooled, for about this long at most. True if none of it is left."""
        deadline = time.monotonic() + seconds
        while True:
            with self._lock:
                batch = self._spool.read()
                self._store(batch.lines)
                self._spool.acknowledge(batch)
            if batch.reaches_end or time.monotonic() >= deadline:
                return batch.reaches_end

    def forget(self, user_id: str, now: int) -> dict[str, int]:
        self.catch_up(math.inf)
        with self._lock:
            try:
                self._forget_rejected(user_id)
                return self._erasures.erase(user_id, now)
            finally:
                self.changes += 1

    def backlog_bytes(self) -> int:
        return self._spool.unread_bytes()

    def _store(self, lines: list[bytes]) -> None:
        by_table = defaultdict(list)
        for line in lines:
            try:
                event = self._decode(line)
            except (msgspec.DecodeError, UnicodeError) as error:
                self._reject(line, str(error))
                continue
            if not self._erasures.covers(event):
                by_table[TABLES[type(event)]].append(line)
        for table, rows in by_table.items():
            self._insert(table, rows)

    def _insert(self, table: str, rows: list[bytes]) -> None:
        try:
            self._database.insert_json_lines(table, b"\n".join(rows))
            self.changes += 1
        except RowError as error:
            # One bad row fails its whole batch, so halve until it stands alone.
            if len(rows) == 1:
                self._reject(rows[0], str(error))
            else:
                self._insert(table, rows[: len(rows) // 2])
                self._insert(table, rows[len(rows) // 2 :])

    def _reject(self, line: bytes, reason: str) -> None:
        if not self.rejected:
            log.error("An event could not be read. Such lines go to %s.", self._rejected_file)
        record = {"reason": reason[:500], "line": line.decode(errors="backslashreplace")}
        with self._rejected_file.open("ab") as file:
            file.write(msgspec.json.encode(record) + b"\n")
        self.rejected += 1

    def _forget_rejected(self, user_id: str) -> None:
        if self._rejected_file.exists():
            quoted = msgspec.json.encode(user_id).decode()
            records = self._rejected_file.read_bytes().splitlines(keepends=True)
            kept = (each for each in records if quoted not in msgspec.json.decode(each)["line"])
            replace_file(self._rejected_file, b"".join(kept))
