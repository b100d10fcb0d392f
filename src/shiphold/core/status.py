"""What an installation is doing now: the answer of `GET /api/status`."""

from msgspec import Struct

from shiphold.core.readout import Phase


class RouteStatus(Struct, frozen=True):
    model: str
    # Over the last 24 hours; null while storage cannot be read.
    requests: int | None = None
    errors: int | None = None
    requests_without_user: int | None = None


class ExperimentStatus(Struct, frozen=True):
    route: str
    phase: Phase
    traffic: float  # the share being enrolled now
    file_traffic: float | None  # null once it is out of the file
    open_arms: tuple[str, ...]
    summary: str | None


class ShadowCount(Struct, frozen=True):
    status: str
    reason: str
    requests: int


class ShadowStatus(Struct, frozen=True):
    route: str
    model: str
    daily_budget: float | None
    spent_today: float
    today: list[ShadowCount]


class RouterStatus(Struct, frozen=True):
    version: int
    seconds_since_heartbeat: float


class Status(Struct, frozen=True, kw_only=True):
    version: int  # of the routing snapshot
    config_hash: str
    config_error: str | None  # why the file on disk is not the one that is running
    routes: dict[str, RouteStatus]
    experiments: dict[str, ExperimentStatus]
    shadows: dict[str, ShadowStatus]
    routers: dict[str, RouterStatus]
    backlog_bytes: int
    lost_events: int
