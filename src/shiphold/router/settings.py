"""What a worker is told when it starts. Light to import, and safe to pickle."""

from dataclasses import dataclass, field

from shiphold.core.access import Gate
from shiphold.core.config.cluster import SpoolSettings
from shiphold.core.data_dir import DataDir

# With the steps that follow it, a drain ends within the 30 s that Kubernetes allows by default.
DRAIN_SECONDS = 25.0


@dataclass(frozen=True)
class WorkerSettings:
    data: DataDir
    admin_url: str
    client_gate: Gate
    admin_key: str | None = field(repr=False)
    drain_seconds: float = DRAIN_SECONDS
    spool_bytes: int = SpoolSettings().max_bytes
    router: str = ""  # its name, where the spool is shipped to Kafka
