"""Gathers the status. It still answers, with less, when ClickHouse does not."""

from contextlib import suppress

from shiphold.analysis.fleet import Fleet
from shiphold.analysis.service import PATIENCE, Analysis
from shiphold.core.assignment import BUCKETS
from shiphold.core.clock import DAY
from shiphold.core.status import ExperimentStatus, RouteStatus, ShadowStatus, Status
from shiphold.storage.activity import route_counts, shadow_counts
from shiphold.storage.database import StorageError


def gather_status(analysis: Analysis, fleet: Fleet, config_error: str | None) -> Status:
    state, now = analysis.ledger.state, analysis.clock.now()
    config = state.config
    assert config is not None, "the service starts only once a config is applied"
    traffic: dict[str, tuple[int, int, int]] = {}
    mirrored = {}
    with suppress(StorageError):
        analysis.collector.catch_up(PATIENCE)
        traffic = dict.fromkeys(config.routes, (0, 0, 0)) | route_counts(
            analysis.database, now - DAY
        )
        mirrored = shadow_counts(analysis.database, now - now % DAY)
    summaries = {readout.experiment: readout.summary for readout in analysis.last_readouts()}
    return Status(
        version=state.version,
        config_hash=config.digest(),
        config_error=config_error,
        routes={
            name: RouteStatus(route.model, *traffic.get(name, ()))
            for name, route in config.routes.items()
        },
        experiments={
            name: ExperimentStatus(
                life.settings.route,
                life.phase,
                life.live_buckets / BUCKETS,
                None if life.removed else life.settings.traffic,
                life.open_arms,
                summaries.get(name),
            )
            for name, life in state.lives.items()
        },
        shadows={
            name: ShadowStatus(
                shadow.route,
                shadow.model,
                shadow.daily_budget,
                fleet.budgets.spent(name, now // DAY),
                mirrored.get(name, []),
            )
            for name, shadow in config.shadows.items()
        },
        routers=fleet.routers(),
        backlog_bytes=analysis.collector.backlog_bytes(),
        lost_events=sum(gap.events for _, gap in state.gaps),
    )
