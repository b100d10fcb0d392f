"""CSV, TSV and their relatives."""

import csv
import re
import shutil
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TextIO

from shiphold.core.errors import InputError
from shiphold.storage.exports.header import find_header, records
from shiphold.storage.exports.source import Source
from shiphold.storage.exports.staging import first_bytes

HEAD = 2**20
# Cells read past the header's last, to see rows that are too long.
SPARE_CELLS = 2

_SELECT = """
SELECT assumeNotNull(_row_number) AS n, {width} AS width, {cells}
FROM file({{export_file:String}}, 'CSV', {{export_structure:String}})
SETTINGS format_csv_delimiter = '\\x{separator:02x}', input_format_csv_skip_first_lines = {skip},
    input_format_csv_allow_variable_number_of_columns = 1, input_format_csv_detect_header = 0,
    input_format_csv_empty_as_default = 0, format_csv_null_representation = '\\x00',
    input_format_csv_allow_whitespace_or_tab_as_delimiter = {tabs},
    input_format_csv_allow_cr_end_of_line = 1, format_csv_allow_single_quotes = 0
"""


class Delimited(Source):
    separator: str

    def __init__(self, path: Path, file: Path, wanted: Sequence[str]) -> None:
        super().__init__(path, _with_line_feeds(file))
        with self._open() as stream:
            lines = stream.readlines(HEAD)
        header = find_header(lines, wanted)
        if header is None:
            raise InputError(f"{path} is empty. It needs a header and at least one row.")
        self.separator = header.separator
        self.names = header.record.cells
        while not self.names[-1]:
            self.names = self.names[:-1]
        self._header_end = header.record.last_line
        self._titles = header.titles
        self._header_place = self._place(header.record.first_line)
        if header.titles:
            self.notes.append(f"Skipped the text above the header, which is {self._header_place}.")

        cells = range(self.cell_count)
        self.parameters["export_structure"] = ", ".join(f"r{i} Nullable(String)" for i in cells)
        self.sql = _SELECT.format(
            width=" + ".join(f"isNotNull(r{i})" for i in cells),
            cells=", ".join(f"assumeNotNull(r{i}) AS c{i}" for i in cells),
            separator=ord(self.separator),
            skip="".join(lines[: self._header_end]).count("\n"),
            tabs=int(self.separator == "\t"),
        )

    @property
    def cell_count(self) -> int:
        return len(self.names) + SPARE_CELLS

    def place(self, row: int) -> str:
        with self._open() as stream:
            rows = records(islice(stream, self._header_end, None), self.separator)
            record = next(islice(rows, row, None), None)
        return self._place(self._header_end + (record.first_line if record else row + 1))

    def damage(self) -> InputError | None:
        with self._open() as stream:
            # ClickHouse allows spaces after a closing quote.
            lines = (re.sub('" +', '"', line) for line in islice(stream, self._header_end, None))
            reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
            sound = 0
            try:
                for _ in reader:
                    sound = reader.line_num
            except csv.Error:
                return self.error(
                    self._place(self._header_end + sound + 1),
                    'a quote (") opens a cell but does not close at its end. Close it, and write '
                    'any quote inside the cell twice ("").',
                )
        return None

    def _place(self, line: int) -> str:
        return f"line {line}"

    def _open(self) -> TextIO:
        # Bytes that are not UTF-8 are refused later, and only in the columns that are used.
        return self.file.open(encoding="utf-8-sig", errors="replace", newline="")


def _with_line_feeds(file: Path) -> Path:
    """ClickHouse skips to the header by line feeds, which "CSV (Macintosh)" does not have."""
    if not re.search(rb"\r[^\r\n]", first_bytes(file, HEAD)):
        return file
    copy = file.with_name("line-feeds")
    with file.open(encoding="latin-1") as old, copy.open("w", encoding="latin-1") as new:
        shutil.copyfileobj(old, new)
    return copy
