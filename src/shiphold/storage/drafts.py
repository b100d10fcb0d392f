"""Writes a large file so that it appears whole or not at all, for its owner's eyes only."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

DRAFT_SUFFIX = ".shiphold-draft"


@contextmanager
def draft_of(path: Path) -> Iterator[BinaryIO]:
    """What is written takes the place of `path` if the block ends without an error."""
    descriptor, name = tempfile.mkstemp(DRAFT_SUFFIX, dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
