"""`shiphold backup` and `shiphold restore`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from shiphold.cli.options import DEFAULT_CONFIG, DEFAULT_DATA, ConfigFile, Data, Url
from shiphold.core.errors import InputError

Target = Annotated[Path, typer.Argument(metavar="FILE", help="The file to write.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")]


def backup(file: Target, force: Force = False, url: Url = None, data: Data = None) -> None:
    """Copy the ledger and all events into one file, also while they are in use."""
    from shiphold.analysis.copy_orders import Backup
    from shiphold.cli.fetching import fetch

    fetch(Backup(), file, force, url, data)


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `backup` wrote.")],
    data: Annotated[
        Path, typer.Option(metavar="DIR", help="A new or empty data directory.")
    ] = DEFAULT_DATA,
    to_server: Annotated[
        bool,
        typer.Option("--to-server", help="Put the events in the config's `clickhouse` database."),
    ] = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Make a new installation from a backup."""
    from shiphold.analysis.restore import restore
    from shiphold.cli.output import say
    from shiphold.core.config.loading import load_config
    from shiphold.core.data_dir import DataDir
    from shiphold.core.units import count
    from shiphold.storage.schema import TABLES

    server = load_config(config).clickhouse if to_server else None
    if to_server and server is None:
        raise InputError(f"--to-server needs a `clickhouse` section in {config}.")
    restored = restore(file, DataDir(data), server, os.environ)
    tables = restored.manifest.tables
    events = sum(tables[name].rows for name in TABLES.values() if name in tables)
    store = f"`{server.database}` at {server.url}" if server else "its embedded store"
    print(f"Restored the ledger to {data}, and {count(events, 'event')} to {store}.")
    for name in restored.left_out:
        say(f"The table {name!r} is not one of shiphold's, so it stays in the backup only.")
    say(
        f"The backup is from {restored.manifest.created:%Y-%m-%d %H:%M} UTC. "
        "Repeat any `forget`, `rollback` or `stop` that came after that."
    )
