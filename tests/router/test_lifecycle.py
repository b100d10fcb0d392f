"""Starting, following the analysis service, and draining."""

import asyncio
import json

import aiohttp
import pytest

from shiphold.core.routing import Snapshot
from tests.router.rig import DONE, all_small, delta, hangs, open_stream, streams, until


async def statuses(rig):
    return [(await rig.send(path, method="GET")).status for path in ("/healthz", "/readyz")]


@pytest.mark.parametrize("saved", [None, b'{"version": '])
async def test_a_router_is_not_ready_until_it_has_a_snapshot(rig, saved):
    if saved:
        rig.data.snapshot.write_bytes(saved)
    await rig.start_worker()
    assert (await statuses(rig), (await rig.chat()).status) == ([200, 503], 503)
    await rig.change()
    assert (await statuses(rig), (await rig.chat()).status) == ([200, 200], 200)
    assert rig.heartbeats[0][0]["Authorization"] == "Bearer admin-key"


async def test_a_router_restarts_on_its_last_snapshot_while_the_service_is_down(rig):
    await rig.start()
    await rig.change(experiments=all_small(slice="0%-100%", target={"plan": "pro"}))
    await until(lambda: Snapshot.model_validate_json(rig.data.snapshot.read_bytes()).version == 2)
    await rig.stop()
    rig.admin_is_up = False
    await rig.start_worker()
    assert (await rig.chat(headers={"X-Shiphold-Attributes": "plan=pro"})).text == "small"


async def test_a_stream_in_flight_outlives_a_change_and_a_drain(rig):
    resume = asyncio.Event()

    async def pauses(request):
        response = await open_stream(request)
        await resume.wait()
        await response.write(delta("Hi") + DONE)
        return response

    await rig.start(experiments=all_small(), drain_seconds=30)
    rig.small.behave = pauses
    async with rig.stream() as reply:
        await rig.change()
        assert (await rig.chat()).text == "large"
        stopping = asyncio.create_task(rig.stop())
        await until(lambda: rig.router.draining)
        with pytest.raises(ConnectionRefusedError):
            await asyncio.open_connection("127.0.0.1", rig.port)
        resume.set()
        assert await reply.read() == delta("Hi") + DONE
    await stopping
    assert [(each.arm, each.status) for each in rig.events()] == [("", "ok"), ("small", "ok")]


async def test_a_body_that_is_half_sent_when_the_drain_begins_is_served(rig):
    await rig.start(drain_seconds=30)
    body = json.dumps({"model": "support"}).encode()
    reader, writer = await asyncio.open_connection("127.0.0.1", rig.port)
    head = b"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
    writer.write(head % len(body) + body[:5])
    await until(lambda: rig.router.in_flight)
    stopping = asyncio.create_task(rig.stop())
    await asyncio.sleep(0.4)
    writer.write(body[5:])
    reply = await reader.read()
    writer.close()
    await stopping
    assert reply.startswith(b"HTTP/1.1 200")
    assert b"Connection: close" in reply


async def test_a_stream_that_outlasts_the_drain_fails_visibly_and_is_recorded(rig):
    await rig.start(drain_seconds=0.1)
    rig.large.behave = streams(delta("Hi"), then=hangs)
    async with rig.stream() as reply:
        await rig.stop()
        with pytest.raises(aiohttp.ClientPayloadError):
            await reply.read()
    assert [each.status for each in rig.events()] == ["disconnect"]
