"""The router under `shiphold serve`, with several workers and steady load."""

import asyncio
import json
import os
import signal
from asyncio import to_thread
from contextlib import asynccontextmanager

import aiohttp

from tests.router.rig import COST, DONE, HELLO, all_small, delta, open_stream, until
from tests.serving import command

CLIENTS = 8


@asynccontextmanager
async def served(rig, **settings):
    starting = command(rig.data.root, json.dumps(rig.document(**settings)), workers=2)
    service = await to_thread(starting.__enter__)
    try:
        await to_thread(service.wait_for_routers, 2)
        rig.url = service.url
        yield service
    finally:
        await to_thread(starting.__exit__, None, None, None)


async def test_a_changed_or_broken_config_drops_no_request(rig):
    answers, stop = [], asyncio.Event()

    async def keep_asking(user):
        while not stop.is_set():
            answers.append(await rig.chat(user))

    async with served(rig) as service:
        load = asyncio.gather(*map(keep_asking, range(CLIENTS)))
        await until(lambda: len(answers) > 50)
        await to_thread(service.edit_config, json.dumps(rig.document(experiments=all_small())))
        service.config.write_text("models: [")
        await until(lambda: "not valid YAML" in service.log.read_text())
        so_far = len(answers)
        await until(lambda: len(answers) > so_far + 50)
        stop.set()
        await load
    assert {answer.status for answer in answers} == {200}
    assert answers[0].text == "large"
    assert {answer.text for answer in answers[so_far:]} == {"small"}


async def test_sigterm_lets_every_open_stream_finish(rig):
    resume = asyncio.Event()

    async def pauses(request):
        response = await open_stream(request)
        await response.write(delta("Hi"))
        await resume.wait()
        await response.write(DONE)
        return response

    async def is_refused():
        try:
            return (await rig.send("/readyz", method="GET")).status == 503
        except aiohttp.ClientConnectionError:
            return True

    rig.large.behave = pauses
    async with served(rig) as service:
        load = asyncio.gather(*(rig.chat(user, stream=True) for user in range(50)))
        await until(lambda: rig.large.active == 50)
        # To the whole group, as systemd and a terminal do.
        os.killpg(service.process.pid, signal.SIGTERM)
        while not await is_refused():
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.5)
        resume.set()
        assert {answer.body for answer in await load} == {delta("Hi") + DONE}
        assert await to_thread(service.process.wait, 60) == 0
    assert "Traceback" not in service.log.read_text()


async def test_a_budget_holds_across_workers_and_a_crash(rig):
    shadow = {"route": "support", "model": "small", "sample": "100%", "daily_budget": 40.5 * COST}

    async def ask(count):
        async def alone():
            # A connection each, so that both workers get some.
            fields = {"max_tokens": 20, "messages": HELLO * 10}
            assert (await rig.chat(headers={"Connection": "close"}, **fields)).status == 200

        for _ in range(count // CLIENTS):
            await asyncio.gather(*(alone() for _ in range(CLIENTS)))
            await asyncio.sleep(0.05)

    async with served(rig, shadows={"next": shadow}) as service:
        await ask(16)
        await until(lambda: len(rig.small.seen) == 16)
        os.killpg(service.process.pid, signal.SIGKILL)
    async with served(rig, shadows={"next": shadow}):
        await ask(96)
    assert 16 < len(rig.small.seen) <= 40
