"""Outcomes as apps write them, to the router or straight to Kafka."""

from collections.abc import Callable

from shiphold.core.errors import InputError
from shiphold.core.events import Outcome, new_id
from shiphold.core.items import Item, read_batch

_FIELDS = ("user_id", "tenant_id", "request_id", "name", "value", "id", "timestamp")


def read_outcomes(body: bytes, now: int, make_id: Callable[[], str] = new_id) -> list[Outcome]:
    """`make_id` names those that have no `id`."""
    return read_batch(body, _FIELDS, lambda item: _outcome(item, now, make_id))


def _outcome(item: Item, now: int, make_id: Callable[[], str]) -> Outcome:
    user, tenant, request = item.id("user_id"), item.id("tenant_id"), item.id("request_id")
    if not (user or tenant or request):
        raise InputError("Say whose outcome it is with `user_id`, `request_id` or `tenant_id`.")
    name, value = item.id("name", required=True), item.number("value")
    if value is None:
        raise item.wrong("value", "a number, true or false")
    return Outcome(
        id=item.id("id") or make_id(),
        time_us=item.timestamp(now) or now,
        received_us=now,
        user_id=user,
        tenant_id=tenant,
        request_id=request,
        name=name,
        value=value,
    )
