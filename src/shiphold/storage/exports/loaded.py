"""A file parsed once into a table in memory, with what is doubtful about each row and cell."""

from collections.abc import Sequence
from enum import IntEnum
from itertools import zip_longest
from typing import Any
from uuid import uuid4

from shiphold.core.errors import InputError
from shiphold.storage.database import Database
from shiphold.storage.exports import cells
from shiphold.storage.exports.source import Source

_TOTAL = r"(?i)^\s*(?:grand |sub-?)?(?:totals?|sum|summe|gesamt|average|mean)(?:[\s:(].*)?$"


class Row(IntEnum):
    DATA = 0
    HEADER = 1
    TOTAL = 2
    REMARK = 3  # words in the first cell, and nothing else
    OVERFULL = 4  # text beyond the header's last column


class Loaded:
    """Has n, width, kind and open_end; t and fault per text; x, form and unit per number."""

    def __init__(self, database: Database, source: Source) -> None:
        self.source = source
        self.table = f"export_{uuid4().hex}"
        self.notes = list(source.notes)
        # The condition for a row to count as data.
        self.kept = "1"
        self._database = database

    def load(self, texts: Sequence[int], numbers: Sequence[int]) -> None:
        source = self.source
        every = [f"c{index}" for index in range(source.cell_count)]
        steps = [
            [
                f"{cells.text(f'c{index}')} AS t{i}",
                f"{cells.text_fault(f't{i}')} AS fault{i}",
            ]
            for i, index in enumerate(texts)
        ] + [cells.number_steps(f"c{index}", str(i)) for i, index in enumerate(numbers)]
        select = f"SELECT * FROM ({source.sql}) WHERE NOT {_blank(every)}"
        for step in zip_longest(*steps):
            select = f"SELECT *, {', '.join(filter(None, step))} FROM ({select})"
        outputs = [
            "n, width",
            f"{self._kind(texts, numbers)} AS kind",
            f"position(c{len(source.names) - 1}, '\\n') > 0 AS open_end",
            *(f"t{i}, fault{i}" for i in range(len(texts))),
            *(f"x{i}, form{i}, unit{i}" for i in range(len(numbers))),
        ]
        self._database.run(
            f"CREATE TABLE {self.table} ENGINE = Memory AS "
            f"SELECT {', '.join(outputs)} FROM ({select})",
            {**source.parameters, "export_names": source.names},
        )

    def drop(self) -> None:
        self._database.run(f"DROP TABLE IF EXISTS {self.table}")

    def query(self, columns: str, rest: str = "") -> Sequence[Sequence[Any]]:
        return self._database.rows(f"SELECT {columns} FROM {self.table} WHERE {self.kept} {rest}")

    def first_rows(self, *columns: str) -> list[tuple[Sequence[Any], int]]:
        """Each combination of values and the first row that has it, in the file's order."""
        found = self.query(f"{', '.join(columns)}, min(n)", "GROUP BY ALL ORDER BY min(n)")
        return [(row[:-1], row[-1]) for row in found]

    def cell(self, row: int, index: int) -> str:
        sql = f"SELECT toValidUTF8(c{index}) FROM ({self.source.sql}) WHERE n = {row} LIMIT 1"
        text: str = self._database.rows(sql, self.source.parameters)[0][0]
        return text if len(text) <= 60 else f"{text[:57]}..."

    def error(self, row: int, index: int, problem: str) -> InputError:
        """`problem` continues a sentence that begins with the cell's value."""
        value = self.cell(row, index)
        return self.source.error(
            f"{self.source.place(row)}, column {self.source.names[index]!r}",
            f"{repr(value) if value.strip() else 'a blank'} {problem}",
        )

    def _kind(self, texts: Sequence[int], numbers: Sequence[int]) -> str:
        source = self.source
        if source.separator is None:
            return str(Row.DATA)
        every = [f"c{index}" for index in range(source.cell_count)]
        # A file pasted below another may bring its byte order mark along.
        header = " AND ".join(
            f"position(c{index}, {{export_names:Array(String)}}[{index + 1}]) > 0 AND "
            f"trimBoth({cells.trimmed(f'c{index}')}, '\"') = "
            f"{{export_names:Array(String)}}[{index + 1}]"
            for index in (*texts, *numbers)
        )
        total = " OR ".join(
            f"match(c{index}, {cells.literal(_TOTAL)})" for index in dict.fromkeys([0, *texts])
        )
        remark = cells.literal(r"^(?:#|[\pL(*].* )")
        return f"""multiIf(
            {header}, {Row.HEADER},
            NOT {_blank(every[len(source.names) :])}, {Row.OVERFULL},
            {total}, {Row.TOTAL},
            {_blank(every[1:])} AND match(c0, {remark}), {Row.REMARK},
            {Row.DATA})"""


def _blank(columns: Sequence[str]) -> str:
    # The first test is cheap, and spares nearly every row the second.
    may_be = " AND ".join(f"({c} < '!' OR startsWith({c}, '\\xC2\\xA0'))" for c in columns)
    return f"({may_be} AND empty({cells.trimmed(f'''concat({', '.join(columns)})''')}))"
