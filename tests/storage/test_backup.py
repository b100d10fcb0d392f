import json
import shutil
import sqlite3
import stat
import threading
import zipfile
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiphold.analysis import restore as restoring
from shiphold.analysis.backup import write_backup
from shiphold.analysis.copies import make_copy
from shiphold.analysis.copy_orders import Backup
from shiphold.analysis.ledger import Ledger
from shiphold.analysis.live import Reading
from shiphold.analysis.pairing import pair
from shiphold.core.clock import DAY, Clock
from shiphold.core.data_dir import DataDir
from shiphold.core.errors import InputError
from shiphold.storage.archive import Archive
from shiphold.storage.database import Database, StorageError
from shiphold.storage.schema import migrate, name_store
from shiphold.storage.tables import Table, list_tables
from shiphold.storage.traffic import Traffic
from tests.analysis.world import CONFIG, START, opened
from tests.storage.commands import run
from tests.storage.conftest import throw_away


def contents(database):
    return {
        name: sorted(database.rows(f"SELECT * FROM {table.source}"), key=repr)
        for name, table in list_tables(database).items()
    }


def numbers(database, ledger):
    summary = Reading(partial(Traffic, database), ledger.state.life("test"), START + DAY).summary
    return {key: estimate.value for key, estimate in summary.estimates.items()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A backup of 100 users and one who was erased, with what was in the store."""
    folder = tmp_path_factory.mktemp("original")
    data, file = folder / "data", folder / "backup.zip"
    data.mkdir()
    with opened(data) as world, closing(sqlite3.connect(data / "other.sqlite")) as other:
        world.configure()
        world.populate(np.random.default_rng(7), 50)
        erased = world.request("erased", "small")
        world.flush()
        world.analysis.forget("erased")
        database = world.analysis.database
        held = {"tables": contents(database), "numbers": numbers(database, world.analysis.ledger)}
        other.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (7)"
        )
        write_backup(world.data, database, START, file)
    return {"file": file, "data": data, "erased": erased, **held}


def rewritten(source, target, change):
    """`change` edits the manifest and the other members."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        members = {name: old.read(name) for name in old.namelist()}
        manifest = json.loads(members.pop("manifest.json"))
        change(manifest, members)
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            new.writestr(name, content)
    return target


@pytest.fixture
def server(front, tmp_path):
    """The flags that restore to an empty database over HTTP, its settings, and the database."""
    with throw_away(front.url) as (settings, database):
        config = tmp_path / "cluster.yaml"
        config.write_text(
            f"{CONFIG}kafka: {{brokers: '127.0.0.1:1'}}\n"
            f"clickhouse: {{url: '{front.url}', database: {settings.database}}}\n"
        )
        yield ["--data", tmp_path / "data", "--to-server", "-c", config], settings, database


def test_a_restored_directory_has_everything_and_erased_users_stay_erased(original, tmp_path):
    assert "200 events" in run("restore", original["file"], "--data", tmp_path).stdout
    with closing(sqlite3.connect(tmp_path / "other.sqlite")) as other:
        assert other.execute("SELECT n FROM t").fetchall() == [(7,)]
    with opened(tmp_path) as world:
        world.pending = [original["erased"]]
        world.flush()
        assert world.analysis.settle()
        assert contents(world.analysis.database) == original["tables"]
        assert numbers(world.analysis.database, world.analysis.ledger) == pytest.approx(
            original["numbers"]
        )


def test_a_backup_is_private_takes_the_spool_and_replaces_nothing_unasked(original, tmp_path):
    data, file = shutil.copytree(original["data"], tmp_path / "data", True), tmp_path / "b.zip"
    with opened(data) as world:
        world.request("only in the spool", "small")
        world.flush()
    file.write_text("precious")
    with pytest.raises(InputError, match="--force"):
        run("backup", file, "--data", data)
    assert file.read_text() == "precious"
    run("backup", file, "--data", data, "--force")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.zip", "data"]
    with closing(Archive(file)) as archive:
        assert archive.manifest.tables["interactions"].rows == 101


def test_a_backup_never_holds_half_of_an_erased_user(tmp_path, monkeypatch):
    with opened(tmp_path) as world:
        world.request("leaving", "small")
        world.outcome("leaving", "rating", 1)
        world.flush()
        dump, erasing = Table.dump, threading.Thread(target=world.analysis.forget, args=["leaving"])

        def dump_and_erase(table, *arguments):
            rows = dump(table, *arguments)
            if table.name == "outcomes":
                erasing.start()
                erasing.join(0.5)
            return rows

        monkeypatch.setattr(Table, "dump", dump_and_erase)
        with make_copy(world.analysis, Backup(), tmp_path).file as file:
            stored = zipfile.ZipFile(file).read("tables/interactions.native")
        erasing.join()
        assert b"leaving" in stored
        assert contents(world.analysis.database)["interactions"] == []


def test_an_embedded_store_moves_to_a_server_and_back(original, server, tmp_path):
    flags, _, database = server
    migrate(database)
    name_store(database, "its own")
    run("restore", original["file"], *flags)
    assert contents(database) == original["tables"]
    data = DataDir(tmp_path / "data")
    with Ledger(data.ledger, Clock()) as ledger:
        pair(ledger, database)
        assert numbers(database, ledger) == pytest.approx(original["numbers"])
    with pytest.raises(InputError, match="already has rows"):
        run("restore", original["file"], *flags, "--data", tmp_path / "second")
    assert contents(database) == original["tables"]

    database.run("CREATE TABLE theirs ENGINE = MergeTree ORDER BY tuple() AS SELECT 1 AS n")
    write_backup(data, database, START, tmp_path / "back.zip")
    assert "'theirs'" in run("restore", tmp_path / "back.zip", "--data", tmp_path / "back").stderr
    with opened(tmp_path / "back") as world:
        assert contents(world.analysis.database) == original["tables"]


def interrupt(patch, owner, name, when):
    real = getattr(owner, name)

    def failing(first, *arguments):
        if when(first):
            raise KeyboardInterrupt
        return real(first, *arguments)

    patch.setattr(owner, name, failing)


STOPS = {
    "among the tables": (Table, "load", lambda table: table.name == "outcomes"),
    "among the files": (restoring, "_put", lambda path: path.name == "other.sqlite"),
}


@pytest.mark.parametrize("stop", STOPS)
@pytest.mark.parametrize("to_server", [False, True])
def test_an_interrupted_restore_is_refused_until_it_is_run_again(
    original, server, tmp_path, stop, to_server
):
    flags, settings, _ = server
    data = DataDir(tmp_path / "data")
    with pytest.MonkeyPatch.context() as patch:
        interrupt(patch, *STOPS[stop])
        with pytest.raises(KeyboardInterrupt):
            restoring.restore(original["file"], data, settings if to_server else None, {})
    with pytest.raises(InputError):
        Ledger(data.ledger, Clock())
    if to_server and stop == "among the tables":
        with Database.server(settings, {}) as new, pytest.raises(StorageError, match="restore"):
            new.rows("SELECT count() FROM interactions")
    run("restore", original["file"], *(flags if to_server else flags[:2]))
    with Database.server(settings, {}) if to_server else Database(data.clickhouse) as database:
        assert contents(database) == original["tables"]
    with Ledger(data.ledger, Clock()) as ledger:
        assert list(ledger.state.lives) == ["test"]


def test_a_backup_of_an_older_schema_is_migrated(tmp_path):
    old = DataDir(tmp_path)
    with Ledger(old.ledger, Clock()), Database(old.clickhouse) as database:
        migrate(database)
        database.run("INSERT INTO interactions (id) VALUES ('old')")
        database.run("ALTER TABLE interactions DROP COLUMN billable")
        database.run(
            "ALTER TABLE migrations DELETE WHERE name > '0004' SETTINGS mutations_sync = 2"
        )
        for table in ("dead_letters", "expired", "store"):
            database.run(f"DROP TABLE {table}")
        write_backup(old, database, START, tmp_path / "old.zip")
    run("restore", tmp_path / "old.zip", "--data", tmp_path / "new")
    with opened(tmp_path / "new") as world:
        rows = world.analysis.database.rows
        assert rows("SELECT id, billable FROM interactions") == [("old", True)]
        assert ("0004_pipeline.sql",) in rows("SELECT name FROM migrations")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, _: manifest.update(format=2, tables=[]), "newer shiphold"),
        (lambda manifest, _: manifest["migrations"].append("9999.sql"), "newer shiphold"),
        (lambda manifest, _: manifest.update(product="other"), "not a shiphold backup"),
        (lambda manifest, _: manifest["files"].pop("ledger.sqlite"), "no ledger"),
        (lambda m, _: m["files"].update({"../x.sqlite": m["files"]["other.sqlite"]}), "damaged"),
        (lambda _, members: members.pop("tables/outcomes.native"), "damaged at 'tables/outcomes"),
        (lambda _, members: members.update({"ledger.sqlite": b""}), "checksum"),
    ],
)
def test_a_bad_backup_is_refused_before_anything_changes(original, tmp_path, change, message):
    file = rewritten(original["file"], tmp_path / "bad.zip", change)
    with pytest.raises(InputError, match=message):
        run("restore", file, "--data", tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_a_newer_ledger_is_refused(original, tmp_path):
    old = DataDir(tmp_path)
    with closing(sqlite3.connect(old.ledger)) as ledger, Database(old.clickhouse) as database:
        ledger.execute("PRAGMA user_version = 99")
        migrate(database)
        write_backup(old, database, START, tmp_path / "new.zip")
    with pytest.raises(InputError, match=r"newer shiphold wrote \S*new.zip"):
        run("restore", tmp_path / "new.zip", "--data", tmp_path / "data")


def test_a_directory_in_use_is_left_alone(original):
    before = (original["data"] / "ledger.sqlite").read_bytes()
    with pytest.raises(InputError, match="not empty"):
        run("restore", original["file"], "--data", original["data"])
    assert (original["data"] / "ledger.sqlite").read_bytes() == before


@given(place=st.integers(0, 1500) | st.integers(0, 10**6), flip=st.integers(0, 255))
def test_a_changed_or_cut_file_is_refused_or_reads_the_same(original, place, flip):
    def read(path):
        with closing(Archive(path)) as archive:
            members = [table.member for table in archive.manifest.tables.values()]
            return archive.manifest, [b"".join(archive.chunks(member)) for member in members]

    content = bytearray(original["file"].read_bytes())
    place = -1 - place % len(content)  # the ZIP's directory is at the end
    content[place] ^= flip
    damaged = original["file"].with_name("damaged.zip")
    damaged.write_bytes(content if flip else content[:place])
    try:
        found = read(damaged)
    except InputError:
        return
    assert found == read(original["file"])
