"""The status in a terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from shiphold.core.status import Status
from shiphold.core.units import count, number
from shiphold.dashboards.terminal import bullets, grid, plain

SILENT_AFTER = 5  # seconds


def render_status(status: Status) -> RenderableType:
    parts: list[RenderableType] = []
    if status.config_error:
        parts.append(plain("The config file was not applied; the last good one is running.", "red"))
        parts += [bullets(status.config_error.splitlines()), ""]

    routes = grid("Route", "Model", "Requests, 24 h", "Errors", "With no user", numbers=(2, 3, 4))
    for name, route in status.routes.items():
        counts = (route.requests, route.errors, route.requests_without_user)
        routes.add_row(
            *map(plain, (name, route.model, *("?" if n is None else f"{n:,}" for n in counts)))
        )
    parts += [routes, ""]

    if status.experiments:
        experiments = grid("Experiment", "Route", "Phase", "Traffic", "Decision")
        for name, each in status.experiments.items():
            traffic = f"{each.traffic * 100:g}%"
            if each.file_traffic is not None and abs(each.file_traffic - each.traffic) > 1e-9:
                traffic += f" (file: {each.file_traffic * 100:g}%)"
            experiments.add_row(
                *map(plain, (name, each.route, each.phase, traffic, each.summary or ""))
            )
        parts += [experiments, ""]

    if status.shadows:
        shadows = grid("Shadow", "Route", "Model", "Spent today", "Requests today")
        for name, shadow in status.shadows.items():
            spent = number(shadow.spent_today)
            if shadow.daily_budget is not None:
                spent += f" of {shadow.daily_budget:g}"
            today = ", ".join(
                f"{each.requests:,} {each.status}" + (f" ({each.reason})" if each.reason else "")
                for each in shadow.today
            )
            shadows.add_row(*map(plain, (name, shadow.route, shadow.model, spent, today or "none")))
        parts += [shadows, ""]
    return Group(*parts, bullets(_health(status)))


def _health(status: Status) -> Iterator[str]:
    yield f"Routing is at version {status.version}, from config {status.config_hash}."
    for name, router in status.routers.items():
        silence = router.seconds_since_heartbeat
        quiet = f", and has been silent for {silence:.0f} s" if silence > SILENT_AFTER else ""
        yield f"Router {name} has version {router.version}{quiet}."
    if status.backlog_bytes:
        yield f"{count(status.backlog_bytes, 'byte')} of events are waiting to be stored."
    if status.lost_events:
        yield f"{count(status.lost_events, 'event')} could not be recorded."
