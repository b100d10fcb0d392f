"""What `serve` and the roles are started with."""

import logging
from dataclasses import dataclass
from pathlib import Path

from shiphold.core.data_dir import DataDir


@dataclass(frozen=True, kw_only=True)
class Options:
    config: Path
    data: DataDir
    host: str = "127.0.0.1"
    port: int = 0
    admin_host: str = "127.0.0.1"
    admin_port: int = 0
    workers: int = 1
    log_level: int = logging.INFO
