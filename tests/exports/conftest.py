from dataclasses import dataclass

import pytest

from shiphold.core.errors import InputError
from shiphold.storage.database import Database
from shiphold.storage.exports import open_export


@dataclass
class Reader:
    """Saves content as a file and reads it. Calls return the rows; `notes` are the last call's."""

    database: Database
    folder: object
    notes: str = ""

    def __call__(self, content, texts=("user", "arm"), numbers=("x",), **options):
        path = content
        if isinstance(content, str | bytes):
            path = self.folder / "export"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        columns = [f"t{i}" for i in range(len(texts))] + [f"v{i}" for i in range(len(numbers))]
        with open_export(self.database, path, texts=texts, numbers=numbers, **options) as export:
            sql = f"SELECT {', '.join(columns)} FROM ({export.sql})"
            rows = list(self.database.rows(sql, export.parameters))
            assert export.rows == len(rows)
            self.notes = " ".join(export.notes)
        return rows

    def refusal(self, *arguments, **options):
        with pytest.raises(InputError) as caught:
            self(*arguments, **options)
        return str(caught.value)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    with Database() as database:
        yield Reader(database, tmp_path_factory.mktemp("exports"))
