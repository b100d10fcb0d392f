"""One process at a time uses a data directory, and the lock says where to find it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from shiphold.core.data_dir import DataDir
from shiphold.core.errors import InputError


class DataInUseError(InputError):
    def __init__(self, data: DataDir, admin_url: str) -> None:
        holder = f"the shiphold at {admin_url}" if admin_url else "another shiphold command"
        super().__init__(f"{data.root} is in use by {holder}.")
        self.admin_url = admin_url


@contextmanager
def hold(data: DataDir) -> Iterator[TextIO]:
    """Yields the emptied lock file, for `announce`."""
    try:
        data.root.mkdir(parents=True, exist_ok=True, mode=0o700)
        file = data.lock.open("a+", encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"Cannot use {data.root} as the data directory: {error.strerror}."
        ) from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DataInUseError(data, data.lock.read_text(encoding="utf-8")) from None
        file.truncate(0)
        yield file


def announce(lock: TextIO, admin_url: str) -> None:
    # On a full disk the service still starts, and commands find it with --url.
    with suppress(OSError):
        os.write(lock.fileno(), admin_url.encode())
