"""What one worker's requests share."""

from dataclasses import dataclass

from shiphold.core.clock import Clock
from shiphold.providers.upstream import Upstream
from shiphold.router.capture import Captures
from shiphold.router.shadows import Shadows
from shiphold.stream.spool import SpoolWriter


@dataclass(frozen=True, slots=True)
class Services:
    clock: Clock
    spool: SpoolWriter
    upstream: Upstream
    shadows: Shadows
    captures: Captures
