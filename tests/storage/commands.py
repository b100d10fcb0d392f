"""Runs commands in this process, which is quicker than starting one for each."""

import json

from typer.testing import CliRunner

from shiphold.cli.app import app


def run(*arguments):
    """Bad input raises InputError."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def run_json(*arguments):
    return json.loads(run(*arguments, "--format", "json").stdout)
