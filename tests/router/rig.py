"""The real router on a loopback port, with simulated models behind it."""

import asyncio
import json
import socket
from contextlib import AsyncExitStack
from dataclasses import dataclass

import aiohttp
import msgspec
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from shiphold.analysis.budgets import Budgets
from shiphold.core.access import Gate
from shiphold.core.assignment import to_buckets
from shiphold.core.clock import MovableClock
from shiphold.core.config.loading import parse_config
from shiphold.core.data_dir import DataDir
from shiphold.core.events import Event, Interaction
from shiphold.core.routing import Heartbeat, LiveExperiment, Orders, Snapshot
from shiphold.router.settings import WorkerSettings
from shiphold.router.worker import serving
from shiphold.stream.spool_reader import SpoolReader

PRICE = {"input": 2, "cached_input": 1, "output": 10}
USAGE = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
COST = 0.0004  # of USAGE at PRICE
HELLO = [{"role": "user", "content": "Hello"}]
DONE = b"data: [DONE]\n\n"


def event(data):
    return b"data: %s\n\n" % json.dumps(data).encode()


def delta(text=None, finish=None):
    choice = {"index": 0, "delta": {"content": text} if text else {}, "finish_reason": finish}
    return event({"object": "chat.completion.chunk", "choices": [choice]})


def completion(text):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}}
    return {"choices": [choice | {"finish_reason": "stop"}], "usage": USAGE}


async def until(condition):
    async with asyncio.timeout(30):
        while not (result := condition()):
            await asyncio.sleep(0.005)
    return result


async def open_stream(request):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    return response


def streams(*chunks, then=None):
    async def behave(request):
        response = await open_stream(request)
        for chunk in chunks:
            await response.write(chunk)
            await asyncio.sleep(0.001)
        if then:
            await then(request)
        return response

    return behave


def answers(body, status=200, headers=None):
    async def behave(_):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        kind = {"Content-Type": "application/json"}
        return web.Response(body=content, status=status, headers=kind | (headers or {}))

    return behave


async def hangs(_):
    await asyncio.Event().wait()


async def hangs_up(request):
    request.transport.abort()
    return web.Response()


@dataclass
class Seen:
    path: str
    headers: dict
    body: bytes
    peer: tuple

    @property
    def json(self):
        return json.loads(self.body)


class SimulatedModel:
    """Answers chat requests with its own name, until a test sets `behave`."""

    def __init__(self, name):
        self.name = name
        self.behave = self.chat
        self.seen = []
        self.active = 0

    async def handle(self, request):
        body = await request.content.read()
        peer = request.transport.get_extra_info("peername")
        self.seen.append(Seen(request.raw_path, request.headers, body, peer))
        self.active += 1
        try:
            return await self.behave(request)
        finally:
            self.active -= 1

    async def chat(self, request):
        asked = self.seen[-1].json
        if not asked.get("stream"):
            return web.json_response(completion(self.name))
        chunks = [delta(self.name), delta(finish="stop")]
        if asked.get("stream_options", {}).get("include_usage"):
            chunks.append(event({"choices": [], "usage": USAGE}))
        return await streams(*chunks, DONE)(request)


def experiment(**changes):
    arms = {"control": {"model": "large"}, "small": {"model": "small"}}
    goal = {"metric": "cost_per_request", "mde": "10%"}
    return {"route": "support", "arms": arms, "goal": goal} | changes


def all_small(arm=None, **changes):
    """The `experiments` section for a test whose users should be in the treatment arm."""
    small = {"model": "small", "weight": 1e9} | (arm or {})
    arms = {"control": {"model": "large", "weight": 1e-9}, "small": small}
    return {"trial": experiment(arms=arms, **changes)}


@dataclass
class Answer:
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def text(self):
        return self.json["choices"][0]["message"]["content"]

    @property
    def message(self):
        return self.json["error"]["message"]


class Rig(AsyncExitStack):
    def __init__(self, folder):
        super().__init__()
        self.data = DataDir(folder)
        self.clock = MovableClock()
        self.large, self.small = SimulatedModel("large"), SimulatedModel("small")
        self.snapshot = None
        self.heartbeats = []
        self.admin_is_up = True

    async def __aenter__(self):
        await super().__aenter__()
        self.budgets = Budgets(self.data.budgets)
        self.callback(self.budgets.close)
        for model in (self.large, self.small):
            model.url = await self.listen(model.handle)
        self.admin_url = await self.listen(self._sync)
        self._worker = await self.enter_async_context(AsyncExitStack())
        connector = aiohttp.TCPConnector(limit=0)
        self.http = await self.enter_async_context(aiohttp.ClientSession(connector=connector))
        return self

    async def listen(self, handler, **options):
        server = RawTestServer(handler)
        await server.start_server(**options)
        self.push_async_callback(server.close)
        return str(server.make_url("")).rstrip("/")

    async def _sync(self, request):
        if not self.admin_is_up or self.snapshot is None:
            return web.Response(status=503)
        heartbeat = Heartbeat.model_validate_json(await request.read())
        self.heartbeats.append((request.headers, heartbeat))
        orders = Orders(
            snapshot=self.snapshot if heartbeat.version != self.snapshot.version else None,
            allowances=self.budgets.settle(heartbeat, self.snapshot.config, self.clock.now()),
        )
        return web.json_response(text=orders.model_dump_json())

    def document(self, large=None, small=None, **sections):
        models = {
            "large": {"url": f"{self.large.url}/v1", "price": PRICE} | (large or {}),
            "small": {"url": f"{self.small.url}/v1", "price": PRICE} | (small or {}),
        }
        return {"models": models, "routes": {"support": "large"}} | sections

    def publish(self, closed=(), **settings):
        config = parse_config(json.dumps(self.document(**settings)).encode())
        live = {
            name: LiveExperiment(
                settings=each,
                buckets=to_buckets(each.traffic),
                open_arms=[arm for arm in each.arms if arm not in closed],
            )
            for name, each in config.experiments.items()
        }
        version = self.snapshot.version + 1 if self.snapshot else 1
        self.snapshot = Snapshot(
            version=version, config_hash=config.digest(), config=config, experiments=live
        )

    async def start(self, key=None, drain_seconds=5, **settings):
        self.publish(**settings)
        self.data.snapshot.write_text(self.snapshot.model_dump_json())
        await self.start_worker(key, drain_seconds)

    async def start_worker(self, key=None, drain_seconds=5):
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        settings = WorkerSettings(self.data, self.admin_url, Gate(key), "admin-key", drain_seconds)
        self.router = await self._worker.enter_async_context(
            serving(settings, listener, self.clock)
        )

    async def stop(self):
        await self._worker.aclose()

    async def change(self, **settings):
        self.publish(**settings)
        await until(lambda: self.router.table and self.router.table.snapshot == self.snapshot)

    async def send(self, path, body=None, headers=None, method="POST"):
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        async with self.http.request(method, self.url + path, data=data, headers=headers) as reply:
            return Answer(reply.status, reply.headers, await reply.read())

    async def chat(self, user="u1", headers=None, **fields):
        body = {"model": "support", "messages": HELLO, "user": user} | fields
        return await self.send("/v1/chat/completions", body, headers)

    def stream(self, **fields):
        body = {"model": "support", "messages": HELLO, "user": "u1", "stream": True} | fields
        return self.http.post(f"{self.url}/v1/chat/completions", json=body)

    def events(self, kind=Interaction):
        lines = SpoolReader(self.data.spool).read().lines
        events = (msgspec.json.decode(line, type=Event) for line in lines)
        return [each for each in events if isinstance(each, kind)]

    async def recorded(self, kind=Interaction, count=1):
        await until(lambda: len(self.events(kind)) >= count)
        return self.events(kind)
