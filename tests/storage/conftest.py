"""The same tests run on the embedded engine, over HTTP, and on a server if one is named."""

import os
import uuid
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

import pytest

from shiphold.core.config.cluster import ClickHouseSettings
from shiphold.storage.database import Database
from shiphold.storage.schema import migrate
from tests.clickhouse_front import Front

SERVER_URL = os.environ.get("SHIPHOLD_TEST_CLICKHOUSE_URL")  # may hold user:password@

# A profile under which our SQL would be wrong, if the connection did not override it.
UNHELPFUL_DEFAULTS = {
    "aggregate_functions_null_for_empty": 1,
    "data_type_default_nullable": 1,
    "input_format_allow_errors_num": 100,
    "input_format_defaults_for_omitted_fields": 0,
    "input_format_skip_unknown_fields": 0,
    "join_use_nulls": 1,
    "max_rows_to_group_by": 10**9,
    "group_by_overflow_mode": "any",
    "prefer_column_name_to_alias": 1,
    "session_timezone": "Asia/Kolkata",
    "wait_for_async_insert": 0,
}


@pytest.fixture(scope="session")
def front(tmp_path_factory):
    """Shared, so a test that kills it needs one of its own."""
    with Front(tmp_path_factory.mktemp("front"), defaults=UNHELPFUL_DEFAULTS) as front:
        yield front


@contextmanager
def throw_away(url):
    """Yields the settings of a new database at `url`, and the database."""
    parts = urlsplit(url)
    settings = ClickHouseSettings(
        url=parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(),
        database=f"shiphold_test_{uuid.uuid4().hex}",
        username=unquote(parts.username or "default"),
        password_env="PASSWORD" if parts.password else None,
        allow_cleartext_password=True,
    )
    with Database.server(settings, {"PASSWORD": unquote(parts.password or "")}) as database:
        try:
            yield settings, database
        finally:
            database.run(f"DROP DATABASE {settings.database} SYNC")


@pytest.fixture(params=["embedded", "front", *(["server"] if SERVER_URL else [])])
def database(request, tmp_path):
    """Migrated and empty."""
    if request.param == "embedded":
        with Database(tmp_path / "clickhouse") as database:
            migrate(database)
            yield database
    else:
        url = SERVER_URL if request.param == "server" else request.getfixturevalue("front").url
        with throw_away(url) as (_, database):
            migrate(database)
            yield database
