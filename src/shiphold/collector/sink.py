"""Puts lines of JSON in their tables, and says which would not go."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

import msgspec

from shiphold.core.events import Event
from shiphold.core.json_text import UNREADABLE
from shiphold.storage import dead_letters
from shiphold.storage.database import Database, RowError
from shiphold.storage.dead_letters import DeadLetter
from shiphold.storage.erasure import Erasures
from shiphold.storage.schema import TABLES

Refused = tuple[bytes, str]  # a line, and why

_inserters = ThreadPoolExecutor(2)
_decode = msgspec.json.Decoder(Event).decode


class Sink:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._erasures = Erasures(database)

    def store(self, lines: Sequence[bytes]) -> list[Refused]:
        if not lines:
            return []
        self._erasures.refresh()
        is_erased = self._erasures.covers
        by_table, refused = defaultdict(list), []
        for line in lines:
            try:
                event = _decode(line)
            except UNREADABLE as error:
                refused.append((line, str(error)))
                continue
            if not is_erased(event):
                by_table[TABLES[type(event)]].append(line)
        # Side by side, since an insert spends part of its time on one core or waiting for a sync.
        inserts = [_inserters.submit(list, self._insert(*each)) for each in by_table.items()]
        wait(inserts)
        return [*refused, *(each for insert in inserts for each in insert.result())]

    def set_aside(self, letters: Sequence[DeadLetter]) -> None:
        if letters:
            self._erasures.refresh()
            kept = [each for each in letters if not self._erasures.covers_letter(each)]
            dead_letters.keep(self._database, kept)

    def _insert(self, table: str, rows: list[bytes]) -> Iterator[Refused]:
        try:
            self._database.insert_json_lines(table, b"\n".join(rows))
        except RowError as error:
            # One bad row fails its whole batch, so halve until it stands alone.
            if len(rows) == 1:
                yield rows[0], str(error)
            else:
                yield from self._insert(table, rows[: len(rows) // 2])
                yield from self._insert(table, rows[len(rows) // 2 :])
