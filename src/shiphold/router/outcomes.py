"""`POST /v1/outcomes`."""

from shiphold.core.errors import InputError
from shiphold.core.events import Outcome
from shiphold.router.exchange import new_request_id
from shiphold.router.items import Item, read_batch

_FIELDS = ("user_id", "tenant_id", "request_id", "name", "value", "id", "timestamp")


def read_outcomes(body: bytes, now: int) -> list[Outcome]:
    return read_batch(body, _FIELDS, lambda item: _outcome(item, now))


def _outcome(item: Item, now: int) -> Outcome:
    user, tenant, request = item.id("user_id"), item.id("tenant_id"), item.id("request_id")
    if not (user or tenant or request):
        raise InputError("Say whose outcome it is with `user_id`, `request_id` or `tenant_id`.")
    name, value = item.id("name", required=True), item.number("value")
    if value is None:
        raise item.wrong("value", "a number, true or false")
    return Outcome(
        id=item.id("id") or new_request_id(),
        time_us=item.timestamp(now) or now,
        received_us=now,
        user_id=user,
        tenant_id=tenant,
        request_id=request,
        name=name,
        value=value,
    )
