"""`POST /v1/assign` and `/v1/interactions`, for apps that call their models themselves."""

from typing import Any, cast, get_args

from shiphold.core.assignment import Splitter
from shiphold.core.errors import InputError, suggest
from shiphold.core.events import Interaction, Status, new_id
from shiphold.core.items import Item, read_batch, read_item
from shiphold.providers.usage import MAX_TOKENS, Usage, cost_of
from shiphold.router.intake import Caller
from shiphold.router.table import RoutingTable

_WHO = ("route", "user_id", "tenant_id", "attributes")
_TOKENS = ("input_tokens", "cached_tokens", "output_tokens")
_REPORT = (
    *_WHO,
    *_TOKENS,
    *("request_id", "experiment", "arm", "status", "refused", "timestamp"),
    *("latency_ms", "ttft_ms", "cost", "billable"),
)
_EXPOSURE = "assign-"
_MAX_MS = 7 * 86_400_000


def assign(table: RoutingTable, body: bytes, now: int) -> tuple[dict[str, Any], Interaction | None]:
    """The answer, and the exposure to record."""
    item = read_item(body, (*_WHO, "record"))
    route, caller = table.route(item.id("route", required=True)), _caller(item)
    choice = route.choose(caller)
    variant, endpoint = choice.target.variant, choice.target.endpoint
    exposure = Interaction(
        id=_EXPOSURE + new_id(),
        time_us=now,
        received_us=now,
        user_id=caller.user_id,
        tenant_id=caller.tenant_id,
        attributes=caller.attributes,
        route=route.name,
        model=endpoint.name,
        config_hash=route.config_hash,
        status="assigned",
        experiment=choice.experiment,
        arm=choice.arm,
        bucket=choice.bucket,
        forced=choice.forced,
        billable=False,
    )
    recorded = item.flag("record", default=True)
    answer = {
        "request_id": exposure.id if recorded else None,
        "route": route.name,
        "experiment": choice.experiment or None,
        "arm": choice.arm or None,
        **variant.model_dump(),
        "provider_model": endpoint.model.model,
    }
    return answer, exposure if recorded else None


def read_interactions(table: RoutingTable, body: bytes, now: int) -> list[Interaction]:
    return read_batch(body, _REPORT, lambda item: _interaction(table, item, now))


def _caller(item: Item) -> Caller:
    caller = Caller(item.id("user_id"), item.id("tenant_id"), item.attributes())
    if not (caller.user_id or caller.tenant_id):
        raise InputError("Say who it is for with `user_id` or `tenant_id`.")
    return caller


def _interaction(table: RoutingTable, item: Item, now: int) -> Interaction:
    route, caller = table.route(item.id("route", required=True)), _caller(item)
    status = item.id("status") or "ok"
    if status not in get_args(Status):
        raise item.wrong("status", f"one of {', '.join(get_args(Status))}")
    latency = item.number("latency_ms", 0, _MAX_MS)
    request_id = item.id("request_id") or new_id()
    event = Interaction(
        # With its exposure's id, the call would be dropped as a repeat of that exposure.
        id=f"{request_id}-call" if request_id.startswith(_EXPOSURE) else request_id,
        time_us=item.timestamp(now) or now - round((latency or 0) * 1000),
        received_us=now,
        user_id=caller.user_id,
        tenant_id=caller.tenant_id,
        attributes=caller.attributes,
        route=route.name,
        model=route.target.endpoint.name,
        config_hash=route.config_hash,
        status=cast(Status, status),
        api="reported",
        refused=item.flag("refused", default=False),
        latency_ms=latency,
        ttft_ms=item.number("ttft_ms", 0, _MAX_MS),
    )
    event.streamed = event.ttft_ms is not None
    if "experiment" in item or "arm" in item:
        _place_as_stated(event, item, table)
    else:
        choice = route.choose(caller)
        event.experiment, event.arm, event.bucket = choice.experiment, choice.arm, choice.bucket
        event.model, event.forced = choice.target.endpoint.name, choice.forced
    _charge(event, item, table)
    return event


def _place_as_stated(event: Interaction, item: Item, table: RoutingTable) -> None:
    """The app says what it was assigned, which a ramp or rollback may have changed since."""
    name, arm = item.id("experiment"), item.id("arm")
    if bool(name) != bool(arm):
        raise InputError("Give `experiment` and `arm` together, as /v1/assign answered them.")
    live = table.snapshot.experiments.get(name)
    settings = live.settings if live else table.snapshot.config.experiments.get(name)
    if not name:
        return
    if settings is None or settings.route != event.route:
        known = [k for k, e in table.snapshot.config.experiments.items() if e.route == event.route]
        raise InputError(f"`experiment` {name!r} is not on this route. {suggest(name, known)}")
    unit = event.tenant_id if settings.unit == "tenant" else event.user_id
    if not unit:
        raise item.wrong(f"{settings.unit}_id", f"given, since {name!r} assigns by it")
    splitter = Splitter(settings.salt, [each.weight for each in settings.arms.values()])
    drawn = list(settings.arms)[splitter.arm(unit)]
    event.forced = settings.force.get(unit) == arm
    if arm != drawn and not event.forced:
        raise item.wrong("arm", f"{drawn!r}, the arm of this {settings.unit}")
    event.experiment, event.arm, event.bucket = name, arm, splitter.bucket(unit)
    event.model = settings.arms[arm].model


def _charge(event: Interaction, item: Item, table: RoutingTable) -> None:
    given, cached, made = (_tokens(item, key) for key in _TOKENS)
    if (cached or 0) > (given or 0):
        raise item.wrong("cached_tokens", "at most `input_tokens`, which includes it")
    event.input_tokens, event.cached_tokens, event.output_tokens = given, cached, made
    event.cost = item.number("cost", 0)
    refused_outright = event.status == "error" and given is None and not event.cost
    event.billable = item.flag("billable", default=not refused_outright)
    model = table.snapshot.config.models.get(event.model)
    if event.cost is None and event.billable and model:
        usage = None if given is None or made is None else Usage(given, made, cached or 0)
        event.cost = cost_of(usage, model.price)


def _tokens(item: Item, key: str) -> int | None:
    number = item.number(key, 0, MAX_TOKENS)
    if number is not None and not number.is_integer():
        raise item.wrong(key, "a whole number")
    return None if number is None else int(number)
