import json
import subprocess
import sys
from asyncio import to_thread
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import pytest
from aiohttp import web

from shiphold.client import Client, Outcome, ShipholdError
from shiphold.core import events
from tests.router.rig import COST, all_small


async def test_outcomes_arrive_with_the_key_from_the_environment(rig, monkeypatch):
    monkeypatch.setenv("SHIPHOLD_CLIENT_KEY", "client-key")
    await rig.start(key="client-key")
    client = Client(f"{rig.url}/v1/")
    when = datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC)
    await to_thread(client.outcome, "rating", 4, user_id=42, timestamp=when)
    batch = [Outcome("paid", Decimal("9.5"), UUID(int=1)), Outcome("solved", np.True_, np.int64(7))]
    await to_thread(client.outcomes, batch)
    stored = rig.events(events.Outcome)
    assert [(each.user_id, each.value) for each in stored] == [
        ("42", 4),
        ("00000000-0000-0000-0000-000000000001", 9.5),
        ("7", 1),
    ]
    assert stored[0].time_us == 1_700_000_000_000_000


async def test_an_app_gets_its_arm_and_reports_each_call(rig):
    await rig.start(experiments=all_small({"params": {"temperature": 0}}), small={"model": "s-1"})
    client = Client(rig.url)
    assignment = await to_thread(client.assign, "support", user_id="u1")
    assert (assignment.arm, assignment.provider_model) == ("small", "s-1")
    assert assignment.params == {"temperature": 0}
    first = await to_thread(client.report, assignment, input_tokens=100, output_tokens=20)
    second = await to_thread(client.report, assignment, status="timeout", latency_ms=900)
    exposure, ok, late = rig.events()
    assert [each.id for each in (exposure, ok, late)] == [assignment.request_id, first, second]
    assert (ok.arm, ok.cost) == ("small", pytest.approx(COST))
    assert (late.status, late.cost) == ("timeout", None)


async def test_a_refusal_carries_the_routers_message(rig):
    await rig.start()
    with pytest.raises(ShipholdError, match="Did you mean 'support'") as caught:
        await to_thread(Client(rig.url).assign, "suport", user_id="u1")
    assert caught.value.status == 404
    await rig.stop()
    with pytest.raises(ShipholdError, match="No router answered"):
        await to_thread(Client(rig.url, retries=0).outcome, "rating", 4, user_id="u1")


async def test_a_retry_repeats_the_outcomes_id(rig):
    ids = []

    async def fails_once(request):
        ids.append(json.loads(await request.read())["id"])
        return web.json_response({}, status=503 if len(ids) == 1 else 202)

    await to_thread(Client(await rig.listen(fails_once)).outcome, "rating", 4, user_id="u1")
    assert ids == [ids[0]] * 2


def test_importing_it_loads_no_other_library():
    code = "import sys, shiphold.client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "shiphold.client" in loaded.split()
    assert not {"aiohttp", "pydantic", "msgspec", "numpy"} & set(loaded.split())
