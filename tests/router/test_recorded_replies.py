"""Replies that real providers sent, cut at random places on their way to the router."""

import asyncio
import json
import random

import pytest
from aiohttp import web

from shiphold.core.events import Capture
from tests.router.rig import HELLO

PRICE = {"input": 2, "cached_input": 0.5, "cache_write": 3, "output": 10}
EVERY_API = {"apis": ["chat", "responses", "messages"], "price": PRICE}


def in_pieces(body, status, content_type, generator):
    async def behave(request):
        response = web.StreamResponse(status=status, headers={"Content-Type": content_type})
        await response.prepare(request)
        cuts = sorted(generator.sample(range(1, len(body)), 25))
        for start, end in zip([0, *cuts], [*cuts, len(body)], strict=True):
            await response.write(body[start:end])
            for _ in range(4):
                await asyncio.sleep(0)
        return response

    return behave


def documents(entry, body):
    if "observed" not in entry:
        return [json.loads(body)]
    lines = body.decode().splitlines()
    return [json.loads(line[5:]) for line in lines if line.startswith("data: {")]


def expected_usage(entry, body):
    """(uncached, read from cache, written to cache, output), from the manifest where it says."""
    first = documents(entry, body)[0]
    usage = entry["observed"]["last_usage"] if "observed" in entry else first.get("usage")
    if not usage:
        return None
    if entry["endpoint"] == "messages":
        usage = first.get("message", {}).get("usage", {}) | usage
        cache = [usage.get(f"cache_{kind}_input_tokens", 0) for kind in ("read", "creation")]
        return usage["input_tokens"], *cache, usage["output_tokens"]
    given, made = ("prompt", "completion") if "prompt_tokens" in usage else ("input", "output")
    cached = (usage.get(f"{given}_tokens_details") or {}).get("cached_tokens", 0)
    return usage[f"{given}_tokens"] - cached, cached, 0, usage[f"{made}_tokens"]


def recordings(reference_data):
    folder = reference_data / "wire-responses"
    manifest = json.loads((folder / "manifest.json").read_text())
    entries = manifest if isinstance(manifest, list) else manifest["files"]
    assert len(entries) == len(list(folder.glob("*/*")))
    return [(entry, (folder / entry["file"]).read_bytes()) for entry in entries]


async def replay(rig, entry, body, generator, **fields):
    rig.large.behave = in_pieces(body, entry["status"], entry["content_type"], generator)
    asked = {"model": "support", "messages": HELLO, "stream": "observed" in entry} | fields
    return await rig.send(f"/v1/{entry['endpoint']}", asked)


@pytest.mark.parametrize("seed", [1, 2])
async def test_each_reaches_the_client_unchanged_and_is_recorded_right(rig, reference_data, seed):
    await rig.start(large=EVERY_API)
    generator = random.Random(seed)
    for entry, body in recordings(reference_data):
        name = entry["file"]
        answer = await replay(rig, entry, body, generator, stream_options={"include_usage": True})
        assert (answer.status, answer.body) == (entry["status"], body), name
        assert answer.headers["Content-Type"] == entry["content_type"], name
        record = rig.events()[-1]
        assert record.status == ("error" if "error" in name else "ok"), name
        assert record.refused == ("refusal" in name), name
        if record.streamed and record.status == "ok":
            assert record.ttft_ms > 0, name
        if usage := expected_usage(entry, body):
            fresh, read, written, made = usage
            tokens = (record.input_tokens, record.cached_tokens, record.output_tokens)
            assert tokens == (fresh + read + written, read, made), name
            cost = (2 * fresh + 0.5 * read + 3 * written + 10 * made) / 1e6
            assert record.cost == pytest.approx(cost), name
        else:
            assert (record.input_tokens, record.cost) == (None, None), name


async def test_only_the_usage_event_is_withheld_from_a_client_that_did_not_ask(rig, reference_data):
    await rig.start(large=EVERY_API)
    generator = random.Random(3)
    for entry, body in recordings(reference_data):
        if "observed" in entry and entry["endpoint"] == "chat/completions":
            answer = await replay(rig, entry, body, generator)
            kept = [
                each
                for each in documents(entry, body)
                if each.get("choices") != [] or not each.get("usage")
            ]
            assert documents(entry, answer.body) == kept, entry["file"]


async def test_capture_finds_text_or_a_tool_call_in_each(rig, reference_data):
    await rig.start(large=EVERY_API, capture={"support": {"sample": "100%"}})
    good = [each for each in recordings(reference_data) if "error" not in each[0]["file"]]
    for entry, body in good:
        await replay(rig, entry, body, random.Random(4))
    captures = await rig.recorded(Capture, len(good))
    replies = {entry["file"]: each.reply for (entry, _), each in zip(good, captures, strict=True)}
    assert [name for name, reply in replies.items() if not reply] == []
    assert replies["openai-responses/stream_tool_call.sse"] == 'get_capital {"country":"France"}'
