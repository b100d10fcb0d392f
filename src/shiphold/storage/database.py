"""A connection to ClickHouse that any thread may use."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import clickhouse_connect
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import ClickHouseError

Parameters = Mapping[str, Any]


class StorageError(Exception):
    """ClickHouse refused or failed."""


class RowError(StorageError):
    """ClickHouse cannot read one of the rows that it was given. Trying again will not help."""


class Database:
    """Embedded ClickHouse in `path`, or in memory. A process can have one path open at a time."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = ":memory:" if path is None else str(path.resolve())
        self._local = threading.local()
        self._clients: list[Client] = []

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        for client in self._clients:
            client.close()

    def rows(self, sql: str, parameters: Parameters | None = None) -> Sequence[Sequence[Any]]:
        with self._client() as client:
            return client.query(sql, parameters=dict(parameters or {})).result_rows

    def run(self, sql: str, parameters: Parameters | None = None) -> None:
        with self._client() as client:
            client.command(sql, parameters=dict(parameters or {}))

    def insert_json_lines(self, table: str, lines: bytes) -> None:
        with self._client() as client:
            try:
                client.raw_insert(table, insert_block=lines, fmt="JSONEachRow")
            except ClickHouseError as error:
                if "(at row " in str(error):
                    raise RowError(str(error)) from error
                raise

    @contextmanager
    def _client(self) -> Iterator[Client]:
        try:
            if not hasattr(self._local, "client"):
                self._local.client = clickhouse_connect.get_client(
                    interface="chdb", path=self._path
                )
                self._clients.append(self._local.client)
            yield self._local.client
        except ClickHouseError as error:
            raise StorageError(str(error)) from error
