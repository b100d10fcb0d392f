"""Whole tables, as the database itself lists them, to and from files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from clickhouse_connect.driver.binding import quote_identifier

from shiphold.storage.database import Database


@dataclass(frozen=True)
class Table:
    database: Database
    name: str
    replaces: bool  # it has one row per key only when read with FINAL
    expires: bool  # ClickHouse deletes rows from it by itself

    @property
    def source(self) -> str:
        """What to put after FROM to see each row once."""
        return quote_identifier(self.name) + (" FINAL" if self.replaces else "")

    def columns(self) -> dict[str, str]:
        """Names and types, without the columns that ClickHouse derives."""
        described = self.database.rows(f"DESCRIBE TABLE {quote_identifier(self.name)}")
        return {name: kind for name, kind, how, *_ in described if how in ("", "DEFAULT")}

    def count(self) -> int:
        return int(self.database.rows(f"SELECT count() FROM {self.source}")[0][0])

    def dump(self, columns: Iterable[str], path: Path) -> int:
        """Returns the number of rows in the file, since the table's may have moved on."""
        sql = f"SELECT {', '.join(map(quote_identifier, columns))} FROM {self.source}"
        self.database.save(sql, None, "Native", path)
        return self.database.rows_in(path)

    def clear(self) -> None:
        self.database.run(f"TRUNCATE TABLE {quote_identifier(self.name)}")

    def load(self, columns: Sequence[str], dumped: Iterable[bytes]) -> None:
        self.database.insert_native(quote_identifier(self.name), columns, dumped)


def list_tables(database: Database) -> dict[str, Table]:
    """Those that hold rows of their own, so no views."""
    found = database.rows(
        """
        SELECT name, engine LIKE '%Replacing%', engine_full LIKE '% TTL %' FROM system.tables
        WHERE database = currentDatabase() AND engine LIKE '%MergeTree' ORDER BY name
        """
    )
    return {name: Table(database, name, bool(a), bool(b)) for name, a, b in found}
