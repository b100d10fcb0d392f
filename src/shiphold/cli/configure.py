"""`shiphold init` and `shiphold check`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from shiphold.cli.options import DEFAULT_CONFIG, DEFAULT_DATA, ConfigFile
from shiphold.core.errors import InputError

_File = Annotated[Path | None, typer.Argument(metavar="[FILE]", help="The same as --config.")]


def init(file: _File = None, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Write a commented config to start from."""
    from importlib.resources import files

    from shiphold.cli.output import say

    path = file or config
    try:
        with path.open("xb") as written:
            written.write((files(__package__) / "starter.yaml").read_bytes())
    except FileExistsError:
        raise InputError(f"{path} already exists. Move it, or name another file.") from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    say(f"Wrote {path}. Put your models in it, then run `shiphold check` and `shiphold serve`.")


def check(
    file: _File = None,
    config: ConfigFile = DEFAULT_CONFIG,
    data: Annotated[
        Path,
        typer.Option(metavar="DIR", help="Also check it against the experiments started here."),
    ] = DEFAULT_DATA,
) -> None:
    """Validate a config, and say what it would run."""
    from shiphold.analysis.applying import check_changes
    from shiphold.analysis.ledger import Ledger
    from shiphold.cli.config_summary import cautions, describe
    from shiphold.cli.output import say
    from shiphold.core.clock import Clock
    from shiphold.core.config.loading import load_config
    from shiphold.core.data_dir import DataDir

    path = file or config
    loaded = load_config(path)
    if DataDir(data).ledger.exists():
        with Ledger(DataDir(data).ledger, Clock()) as ledger:
            check_changes(ledger.state, loaded)
    elif data != DEFAULT_DATA:
        say(f"Note: nothing was served from {data}, so there are no experiments to check against.")
    print("\n".join([f"{path} is valid.", *describe(loaded)]), flush=True)
    for caution in cautions(loaded, os.environ):
        say(f"Note: {caution}")
