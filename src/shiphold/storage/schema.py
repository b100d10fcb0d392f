"""Brings a database to this version's schema."""

from importlib.resources import files

from shiphold.core.errors import InputError
from shiphold.core.events import Capture, Event, Interaction, Outcome, ShadowPair
from shiphold.storage.database import Database

TABLES: dict[type[Event], str] = {
    Interaction: "interactions",
    Outcome: "outcomes",
    ShadowPair: "shadow_pairs",
    Capture: "captures",
}

_BOOKKEEPING = """
    CREATE TABLE IF NOT EXISTS migrations (name String) ENGINE = MergeTree ORDER BY name
    SETTINGS fsync_after_insert = 1, fsync_part_directory = 1
"""


def migrate(database: Database) -> None:
    """ClickHouse has no transactions, so every statement of a migration must be safe to repeat."""
    known = {file.name: file for file in (files(__package__) / "migrations").iterdir()}
    database.run(_BOOKKEEPING)
    applied = {name for (name,) in database.rows("SELECT name FROM migrations")}
    if unknown := sorted(applied - known.keys()):
        raise InputError(
            f"A newer shiphold wrote this database (migration {unknown[0]}). Upgrade to open it."
        )
    for name in sorted(known.keys() - applied):
        for statement in known[name].read_text(encoding="utf-8").split(";\n"):
            if statement.strip():
                database.run(statement)
        database.run("INSERT INTO migrations SELECT {name:String}", {"name": name})
