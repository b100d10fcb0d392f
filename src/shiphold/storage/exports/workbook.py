"""Excel and OpenDocument workbooks, read by way of CSV."""

import csv
from collections.abc import Sequence
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from shiphold.core.errors import InputError
from shiphold.storage.exports.delimited import Delimited
from shiphold.storage.exports.source import find_columns


class Sheet(Delimited):
    stores_numbers = True

    def __init__(self, path: Path, file: Path, wanted: Sequence[str], title: str) -> None:
        self.title = title
        super().__init__(path, file, wanted, separators=",")

    def _place(self, line: int) -> str:
        return f"sheet {self.title!r}, row {line}"


def open_sheet(path: Path, file: Path, wanted: Sequence[str]) -> Sheet:
    """The one visible sheet that has the wanted columns."""
    try:
        sheets = [Sheet(path, copy, wanted, title) for title, copy in _as_csv(file).items()]
    except CalamineError:
        raise InputError(
            f"{path} is an archive, or a workbook that is damaged or has a password. "
            "Unpack it, or export the sheet as CSV."
        ) from None
    if not sheets:
        raise InputError(f"{path} is empty. It needs a header and at least one row.")

    def found(sheet: Sheet) -> int:
        return sum(bool(find_columns(name, sheet.names)) for name in wanted)

    best = max(sheets, key=lambda sheet: (found(sheet), sheet.file.stat().st_size))
    fitting = [repr(sheet.title) for sheet in sheets if found(sheet) == len(wanted)]
    if wanted and len(fitting) > 1:
        raise InputError(
            f"{path} has these columns in several sheets ({', '.join(fitting)}). "
            "Put all the rows in one sheet and hide the others, or export one as CSV."
        )
    if len(sheets) > 1:
        best.notes.insert(0, f"Read the sheet {best.title!r}.")
    return best


def _as_csv(file: Path) -> dict[str, Path]:
    copies = {}
    with file.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
        for index, about in enumerate(book.sheets_metadata):
            if about.visible != SheetVisibleEnum.Visible:
                continue
            sheet = book.get_sheet_by_index(index, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            if any(_text(value).strip() for row in rows for value in row):
                copy = copies[about.name] = file.with_name(f"sheet{index}")
                with copy.open("w", encoding="utf-8", newline="") as output:
                    csv.writer(output).writerows(map(_text, row) for row in rows)
    return copies


def _text(value: object) -> str:
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, float) and value.is_integer():
        # A spreadsheet keeps 15 digits. An exponent marks a longer id as rounded.
        return f"{value:.0f}" if abs(value) < 1e15 else f"{value:.16E}"
    # With one line for each row, a line's number is the row's.
    return " ".join(str(value).splitlines())
