import asyncio
from collections import Counter

import pytest

from shiphold.core.clock import DAY
from shiphold.core.events import ShadowPair
from tests.router.rig import COST, all_small, answers, delta, hangs, hangs_up, streams, until


def shadow(**changes):
    settings = {"route": "support", "model": "small", "sample": "100%", "daily_budget": 100}
    return {"next": settings | changes}


async def fates(rig, count):
    return Counter((pair.status, pair.reason) for pair in await rig.recorded(ShadowPair, count))


@pytest.mark.parametrize("stream", [False, True])
async def test_both_sides_are_recorded_as_a_pair(rig, stream):
    await rig.start(shadows=shadow(params={"top_k": 1}), small={"price": {"input": 1, "output": 5}})
    answer = await rig.chat(stream=stream)
    (pair,), (live,) = await rig.recorded(ShadowPair), rig.events()
    assert b"small" not in answer.body
    assert rig.small.seen[0].json["top_k"] == 1
    assert (pair.id, pair.user_id, pair.shadow, pair.status) == (live.id, "u1", "next", "ok")
    assert (pair.model, pair.live_model, pair.live_latency_ms) == (
        "small",
        "large",
        live.latency_ms,
    )
    assert (pair.cost, pair.live_cost) == pytest.approx((COST / 2, COST))
    assert (pair.ttft_ms is not None) == stream


async def test_several_shadows_sample_the_same_users_beside_an_experiment(rig):
    shadows = shadow(sample="30%") | {"other": shadow(sample="30%", model="large")["next"]}
    await rig.start(shadows=shadows, experiments=all_small())
    for user in [*range(100)] * 2:
        await rig.chat(user)
    await rig.stop()
    pairs = rig.events(ShadowPair)
    per_user = Counter(pair.user_id for pair in pairs)
    assert set(per_user.values()) == {4}
    assert 16 <= len(per_user) <= 44  # three standard deviations
    assert {pair.live_arm for pair in pairs} == {"small"}


@pytest.mark.parametrize(
    ("behave", "fate"),
    [
        (answers({"error": "Down"}, 500), ("error", "http_500")),
        (answers(b"\xff"), ("error", "bad_reply")),
        (hangs_up, ("error", "connection_lost")),
        (streams(delta("Hi")), ("error", "truncated")),
        (hangs, ("timeout", "timeout")),
        (answers(b" " * 2**23), ("error", "reply_too_large")),
        (streams(b"x" * 2**23, then=hangs), ("error", "reply_too_large")),
    ],
)
async def test_a_shadows_failure_is_counted_and_reaches_no_user(rig, behave, fate):
    await rig.start(shadows=shadow(timeout=0.3 if behave is hangs else 30))
    rig.small.behave = behave
    assert [(await rig.chat()).text for _ in range(3)] == ["large"] * 3
    assert await fates(rig, 3) == {fate: 3}


async def test_a_shadow_without_its_key_says_so(rig):
    await rig.start(shadows=shadow(), small={"api_key_env": "SHIPHOLD_TEST_UNSET"})
    assert (await rig.chat()).text == "large"
    assert await fates(rig, 1) == {("error", "missing_key"): 1}


async def test_a_hung_shadow_fills_only_its_own_pool_and_the_rest_is_shed(rig):
    await rig.start(shadows=shadow(concurrency=4) | {"other": shadow(model="large")["next"]})
    rig.small.behave = hangs
    assert [(await rig.chat()).text for _ in range(20)] == ["large"] * 20
    await until(lambda: rig.small.active == 4)
    await rig.stop()
    assert await fates(rig, 40) == {
        ("skipped", "busy"): 16,
        ("skipped", "shutdown"): 4,
        ("ok", ""): 20,
    }


@pytest.mark.parametrize(
    ("path", "fields", "reason"),
    [
        ("responses", {"tools": [{"type": "function"}, {"type": "mcp"}]}, "provider_tools"),
        ("responses", {"tools": [{"type": "code_interpreter"}]}, "provider_tools"),
        ("responses", {"tools": [{"type": "not_invented_yet"}]}, "provider_tools"),
        ("responses", {"previous_response_id": "resp_1"}, "server_state"),
        ("responses", {"conversation": {"id": "conv_1"}}, "server_state"),
        ("responses", {"background": True}, "server_state"),
        ("responses", {"input": [{"type": "item_reference", "id": "m"}]}, "server_state"),
        ("chat/completions", {"web_search_options": {}}, "provider_tools"),
        ("messages", {"tools": [{"type": "web_search_20250305"}]}, "provider_tools"),
        ("messages", {"mcp_servers": [{"name": "crm"}]}, "provider_tools"),
        ("messages", {"container": "c1"}, "server_state"),
        ("messages", {"tools": [{"name": "mine"}, {"type": "bash_20250124"}]}, ""),
        ("chat/completions", {"tools": [{"type": "function"}]}, ""),
        ("responses", {"previous_response_id": None, "background": False}, ""),
    ],
)
async def test_requests_with_side_effects_are_skipped(rig, path, fields, reason):
    apis = {"apis": ["chat", "responses", "messages"]}
    await rig.start(shadows=shadow(), large=apis, small=apis)
    await rig.send(f"/v1/{path}", {"model": "support"} | fields)
    assert await fates(rig, 1) == {("skipped" if reason else "ok", reason): 1}
    assert len(rig.small.seen) == (not reason)


async def test_side_effects_can_be_allowed(rig):
    await rig.start(shadows=shadow(allow_side_effects=True))
    await rig.chat(web_search_options={})
    assert await fates(rig, 1) == {("ok", ""): 1}


async def test_a_shadow_is_told_to_store_nothing(rig):
    await rig.start(shadows=shadow())
    await rig.send("/v1/responses", {"model": "support"})
    await rig.recorded(ShadowPair)
    await rig.chat(store=True, metadata={"team": "billing"})
    await rig.recorded(ShadowPair, 2)
    assert [seen.json.get("store") for seen in rig.small.seen] == [False, False]
    assert [seen.json.get("store") for seen in rig.large.seen] == [None, True]
    assert "metadata" not in rig.small.seen[1].json  # OpenAI takes it only with `store`


async def test_a_shadows_reply_may_be_as_large_as_the_live_one(rig):
    await rig.start(shadows=shadow())
    rig.large.behave = rig.small.behave = answers({"data": "x" * 2**23})
    await rig.send("/v1/embeddings", {"model": "support"})
    assert await fates(rig, 1) == {("ok", ""): 1}


async def spend(rig, requests):
    before = len(rig.events(ShadowPair))
    # Long enough that the assumed cost is no less than the real one.
    await asyncio.gather(*(rig.chat(max_tokens=20, text="x" * 300) for _ in range(requests)))
    return sum(pair.cost or 0 for pair in await rig.recorded(ShadowPair, before + requests))


async def test_the_budget_caps_money_across_a_restart_and_renews_each_day(rig):
    rig.clock.advance(DAY * 3 // 2 - rig.clock.now() % DAY)
    budget = 10.5 * COST
    await rig.start(shadows=shadow(daily_budget=budget))
    assert await spend(rig, 4) == pytest.approx(4 * COST)
    await rig.stop()
    await rig.start_worker()
    assert 8 * COST <= await spend(rig, 30) <= budget
    assert set(await fates(rig, 34)) == {("ok", ""), ("skipped", "budget")}
    spent = await spend(rig, 0)
    rig.clock.advance(DAY)
    assert await spend(rig, 2) == pytest.approx(spent + 2 * COST)


async def test_a_shadows_own_system_prompt_counts_against_the_budget(rig):
    # About 25,000 tokens, which cost 0.05.
    await rig.start(shadows=shadow(daily_budget=0.01, system_prompt="Be kind. " * 10_000))
    await rig.chat(max_tokens=1)
    assert await fates(rig, 1) == {("skipped", "budget"): 1}


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 0, "completion_tokens": 0}])
async def test_calls_of_unknown_cost_use_up_the_budget_too(rig, usage):
    await rig.start(shadows=shadow(daily_budget=0.1))  # each is assumed to cost just over 0.04
    rig.small.behave = answers({"choices": [], "usage": usage})
    for count in range(1, 5):
        await rig.chat()
        await rig.recorded(ShadowPair, count)
    assert await fates(rig, 4) == {("ok", ""): 2, ("skipped", "budget"): 2}


async def test_nothing_is_spent_without_a_lease(rig):
    rig.admin_is_up = False
    await rig.start(shadows=shadow())
    assert (await rig.chat()).text == "large"
    assert await fates(rig, 1) == {("skipped", "no_lease"): 1}
    assert rig.small.seen == []
