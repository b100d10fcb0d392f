import asyncio
import gzip
import json

import pytest

from tests.router.rig import COST, HELLO, all_small, answers, completion, experiment, hangs


async def test_a_request_is_served_by_its_arm_and_recorded(rig):
    await rig.start(experiments=all_small(), small={"model": "provider-name"})
    before = rig.clock.now()
    answer = await rig.chat(user=42)
    (seen,), (record,) = rig.small.seen, rig.events()
    assert (seen.path, seen.json["model"]) == ("/v1/chat/completions", "provider-name")
    assert answer.json == completion("small")
    assert answer.headers["X-Shiphold-Request-Id"] == record.id
    assert answer.headers["X-Shiphold-Experiment"] == record.experiment == "trial"
    assert answer.headers["X-Shiphold-Arm"] == record.arm == "small"
    assert (record.user_id, record.model, record.status) == ("42", "small", "ok")
    assert (record.input_tokens, record.output_tokens) == (100, 20)
    assert record.cost == pytest.approx(COST)
    assert record.config_hash == rig.snapshot.config_hash
    assert before <= record.time_us <= rig.clock.now()
    assert record.latency_ms > 0
    assert record.ttft_ms is None


async def test_no_text_is_stored_unless_capture_is_on(rig):
    await rig.start()
    rig.large.behave = answers(completion("a private reply"))
    await rig.chat(messages=[{"role": "user", "content": "a private question"}])
    await rig.stop()
    stored = b"".join(path.read_bytes() for path in rig.data.spool.iterdir())
    assert b"interaction" in stored
    assert b"private" not in stored


@pytest.mark.parametrize(
    ("headers", "fields", "user"),
    [
        ({"X-User-Id": "head"}, {"safety_identifier": "safe", "user": "plain"}, "head"),
        ({}, {"safety_identifier": "safe", "user": "plain"}, "safe"),
        ({}, {"user": "plain", "metadata": {"user_id": "meta"}}, "plain"),
        ({}, {"user": None, "metadata": {"user_id": 7.0}}, "7"),
        ({"X-User-Id": "Zoë"}, {}, "Zoë"),
        ({}, {"user": {"id": 1}, "metadata": "odd"}, ""),
        ({}, {"user": "x" * 2000}, ""),
    ],
)
async def test_the_user_is_the_first_id_that_is_usable(rig, headers, fields, user):
    await rig.start(experiments={"trial": experiment()})
    answer = await rig.chat(headers=headers, **fields)
    (record,) = rig.events()
    assert (answer.status, record.user_id) == (200, user)
    assert bool(record.experiment) == ("X-Shiphold-Arm" in answer.headers) == bool(user)


async def test_ids_in_headers_that_are_not_utf_8_are_recorded_and_stay_apart(rig):
    await rig.start()
    body = json.dumps({"model": "support", "messages": HELLO}).encode()
    for user in ("Zoë", "Zoé"):
        reader, writer = await asyncio.open_connection("127.0.0.1", rig.port)
        writer.write(
            b"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nX-User-Id: %s\r\n"
            b"Connection: close\r\nContent-Length: %d\r\n\r\n%s"
            % (user.encode("latin-1"), len(body), body)
        )
        assert b" 200 " in await reader.readline()
        writer.close()
    assert len({each.user_id for each in rig.events()}) == 2


async def test_fields_and_spellings_that_the_router_does_not_change_pass_through(rig):
    await rig.start()
    rest = (
        rb'"temperature":1.10,"seed":123456789012345678901234567890,"x":{"a": [1e2, "\u00e9"]},'
        rb'"messages":[{"role":"user","content":"\ud83d\ude00"}]}'
    )
    await rig.send("/v1/chat/completions", b'{"model":"support",' + rest)
    assert rig.large.seen[0].body == b'{"model":"large",' + rest


async def test_half_an_emoji_becomes_a_replacement_character_and_is_served(rig):
    await rig.start()
    await rig.chat(user="a\ud83d", prompt="\U0001f600 \\ud83d \ude00")
    assert rig.large.seen[0].json["prompt"] == "\U0001f600 \\ud83d \ufffd"
    assert rig.events()[0].user_id == "a\ufffd"


async def test_an_arm_drops_renames_and_sets_parameters(rig):
    arm = {
        "drop_params": ["logprobs"],
        "rename_params": {"max_tokens": "max_completion_tokens"},
        "params": {"temperature": 0},
    }
    await rig.start(experiments=all_small(arm))
    await rig.chat(logprobs=True, max_tokens=9, temperature=1)
    assert rig.small.seen[0].json == {
        "model": "small",
        "messages": HELLO,
        "user": "u1",
        "max_completion_tokens": 9,
        "temperature": 0,
    }


async def test_an_arms_system_prompt_replaces_the_apps_or_goes_first(rig):
    await rig.start(experiments=all_small({"system_prompt": "New"}))
    context = {"role": "system", "content": "Retrieved text"}
    await rig.chat(messages=[{"role": "developer", "content": "Old"}, context, *HELLO])
    await rig.chat()
    replaced, added = (seen.json["messages"] for seen in rig.small.seen)
    assert replaced == [{"role": "developer", "content": "New"}, context, *HELLO]
    assert added == [{"role": "system", "content": "New"}, *HELLO]


async def test_the_providers_error_and_rate_limit_headers_pass_through(rig):
    await rig.start()
    limits = {"Retry-After": "7", "x-ratelimit-remaining-tokens": "0", "x-request-id": "req_1"}
    private = {"Set-Cookie": "a=b", "Access-Control-Allow-Origin": "*"}
    rig.large.behave = answers(b'{"error": {"message": "Slow down"}}', 429, limits | private)
    answer = await rig.chat()
    assert (answer.status, answer.body) == (429, b'{"error": {"message": "Slow down"}}')
    assert {name: answer.headers.get(name) for name in limits} == limits
    assert not any(name in answer.headers for name in private)
    (record,) = rig.events()
    assert (record.status, record.http_status, record.error) == ("error", 429, "http_429")
    assert (record.cost, record.billable) == (None, False)


@pytest.mark.parametrize(
    ("body", "error"),
    [
        (b'{"error": {"code": 502}}', "error_in_reply"),
        (b"<html>Sign in</html>", "bad_reply"),
        (json.dumps(completion("Cut short")).encode()[:-1], "bad_reply"),
    ],
)
async def test_a_200_that_is_no_answer_counts_as_an_error(rig, body, error):
    await rig.start()
    rig.large.behave = answers(body)
    assert (await rig.chat()).body == body
    assert [(each.status, each.error) for each in rig.events()] == [("error", error)]


async def test_a_reply_that_only_strict_json_forbids_is_no_error(rig):
    await rig.start()
    rig.large.behave = answers(completion("Hi") | {"logprob": float("-inf")})
    assert (await rig.chat()).text == "Hi"
    assert rig.events()[0].status == "ok"


@pytest.mark.parametrize(
    "header", [b"x-request-id: a\x01b", b"set-cookie: " + b"a" * 12_000], ids=["control", "long"]
)
async def test_a_providers_odd_header_does_not_cost_the_reply(rig, header):
    async def writes_by_hand(request):
        body = json.dumps(completion("Hi")).encode()
        head = b"HTTP/1.1 200 OK\r\n%s\r\nContent-Length: %d\r\n\r\n" % (header, len(body))
        request.transport.write(head + body)
        request.transport.close()
        await hangs(request)

    await rig.start()
    rig.large.behave = writes_by_hand
    assert (await rig.chat()).text == "Hi"


async def test_a_header_that_the_app_repeats_keeps_every_value(rig):
    await rig.start()
    await rig.chat(headers=[("anthropic-beta", "one"), ("anthropic-beta", "two")])
    assert rig.large.seen[0].headers["anthropic-beta"] == "one,two"


@pytest.mark.parametrize(
    "usage",
    [
        None,
        {},
        7,
        {"prompt_tokens": -1, "completion_tokens": "x"},
        {"prompt_tokens": 0, "completion_tokens": 0},
    ],
)
async def test_missing_usage_is_unknown_cost(rig, usage):
    await rig.start()
    rig.large.behave = answers(completion("Hi") | {"usage": usage})
    await rig.chat()
    (record,) = rig.events()
    assert (record.status, record.billable) == ("ok", True)
    assert (record.cost, record.input_tokens) == (None, None)


async def test_a_missing_price_is_unknown_cost(rig):
    await rig.start(large={"price": None})
    await rig.chat()
    assert [(each.cost, each.input_tokens) for each in rig.events()] == [(None, 100)]


async def test_a_compressed_reply_gets_headers_that_match_its_bytes(rig):
    await rig.start()
    packed = gzip.compress(json.dumps(completion("Hi")).encode())
    rig.large.behave = answers(packed, headers={"Content-Encoding": "gzip"})
    answer = await rig.chat()
    assert answer.text == "Hi"
    assert "Content-Encoding" not in answer.headers
    assert rig.events()[0].output_tokens == 20


async def test_a_full_disk_costs_records_but_no_request(rig):
    await rig.start()
    rig.data.spool.rename(rig.data.root / "gone")
    assert (await rig.chat()).status == 200
    outcome = await rig.send("/v1/outcomes", {"user_id": "u1", "name": "rating", "value": 4})
    assert outcome.status == 503
    await rig.stop()
    assert [loss.events for loss in rig.heartbeats[-1][1].losses] == [1]
