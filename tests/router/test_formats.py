"""Each wire format, through its official client."""

import anthropic
import openai
import pytest

from tests.router.rig import COST, HELLO, all_small, answers, event, hangs_up, streams

ANTHROPIC = {"format": "anthropic", "api_key_env": "MODEL_KEY"}
MESSAGE = {"id": "m1", "type": "message", "role": "assistant", "model": "small", "content": []}
TOKENS = {"input_tokens": 100, "output_tokens": 20}
TEXT = {"type": "output_text", "text": "Hi", "annotations": []}
RESPONSE = {
    "id": "resp_1",
    "object": "response",
    "status": "completed",
    "output": [{"type": "message", "id": "m", "role": "assistant", "content": [TEXT]}],
    "usage": TOKENS,
}


def named(kind, **data):
    return f"event: {kind}\n".encode() + event({"type": kind, **data})


MESSAGE_STREAM = [
    named("message_start", message=MESSAGE | {"usage": TOKENS | {"output_tokens": 1}}),
    named("content_block_start", index=0, content_block={"type": "text", "text": ""}),
    named("content_block_delta", index=0, delta={"type": "text_delta", "text": "Hi"}),
    named("content_block_stop", index=0),
    named("message_delta", delta={}, usage={"output_tokens": 12, "input_tokens": None}),
    named("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 20}),
    named("message_stop"),
]
RESPONSE_STREAM = [
    named("response.created", response=RESPONSE | {"usage": None, "status": "in_progress"}),
    named("response.output_text.delta", delta="Hi", output_index=0),
    named("response.completed", response=RESPONSE),
]


@pytest.fixture(autouse=True)
def model_key(monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "the-providers-key")


def openai_client(rig):
    return openai.AsyncOpenAI(base_url=f"{rig.url}/v1", api_key="client-key", max_retries=0)


def anthropic_client(rig):
    return anthropic.AsyncAnthropic(base_url=rig.url, api_key="client-key", max_retries=0)


def summary(rig):
    return [(each.api, each.arm, each.status, each.streamed, each.cost) for each in rig.events()]


def both_ways(api):
    return [(api, "small", "ok", streamed, pytest.approx(COST)) for streamed in (False, True)]


async def test_chat(rig):
    await rig.start(key="client-key", experiments=all_small())
    async with openai_client(rig) as client:
        asked = {"model": "support", "messages": HELLO, "user": "u1"}
        reply = await client.chat.completions.create(**asked)
        stream = await client.chat.completions.create(**asked, stream=True)
        assert [chunk.choices[0].delta.content async for chunk in stream] == ["small", None]
        assert [model.id async for model in client.models.list()] == ["support"]
    assert reply.choices[0].message.content == "small"
    assert summary(rig) == both_ways("chat")


async def test_responses(rig):
    await rig.start(key="client-key", experiments=all_small({"system_prompt": "Be brief"}))
    async with openai_client(rig) as client:
        asked = {"model": "support", "input": "Hello", "safety_identifier": "u1"}
        rig.small.behave = answers(RESPONSE)
        assert (await client.responses.create(**asked)).output_text == "Hi"
        rig.small.behave = streams(*RESPONSE_STREAM)
        events = [each async for each in await client.responses.create(**asked, stream=True)]
    assert events[-1].response.output_text == "Hi"
    assert rig.small.seen[1].json == asked | {
        "model": "small",
        "instructions": "Be brief",
        "stream": True,
    }
    assert summary(rig) == both_ways("responses")


async def test_a_responses_stream_that_is_cut_short_raises(rig):
    await rig.start()
    rig.large.behave = streams(*RESPONSE_STREAM[:2])
    async with openai_client(rig) as client:
        stream = await client.responses.create(model="support", input="Hello", stream=True)
        with pytest.raises(openai.APIError, match="before its reply was complete"):
            [each async for each in stream]
    assert rig.events()[0].error == "truncated"


async def test_embeddings(rig):
    await rig.start()
    vector = {"object": "embedding", "index": 0, "embedding": [0.5]}
    rig.large.behave = answers({"data": [vector], "usage": {"prompt_tokens": 8}})
    async with openai_client(rig) as client:
        reply = await client.embeddings.create(model="support", input="Hello")
    assert reply.data[0].embedding == [0.5]
    assert summary(rig) == [("embeddings", "", "ok", False, pytest.approx(16e-6))]


async def test_messages(rig):
    trial = all_small({"system_prompt": "Be brief"})
    await rig.start(key="client-key", experiments=trial, large=ANTHROPIC, small=ANTHROPIC)
    asked = {"model": "support", "max_tokens": 9, "messages": HELLO, "metadata": {"user_id": "u1"}}
    async with anthropic_client(rig) as client:
        content = [{"type": "text", "text": "Hi"}]
        rig.small.behave = answers(MESSAGE | {"content": content, "usage": TOKENS})
        reply = await client.messages.create(**asked, extra_headers={"anthropic-beta": "b1"})
        rig.small.behave = streams(*MESSAGE_STREAM)
        async with client.messages.stream(**asked) as stream:
            assert await stream.get_final_text() == reply.content[0].text == "Hi"
        assert [model.id async for model in client.models.list()] == ["support"]
    seen = rig.small.seen[0]
    assert (seen.path, seen.json["system"]) == ("/v1/messages", "Be brief")
    assert (seen.headers["x-api-key"], seen.headers["anthropic-beta"]) == (
        "the-providers-key",
        "b1",
    )
    assert "anthropic-version" in seen.headers
    assert summary(rig) == both_ways("messages")


@pytest.mark.parametrize(
    "behave",
    [
        streams(*MESSAGE_STREAM[:3], then=hangs_up),
        streams(*MESSAGE_STREAM[:3], named("error", error={"type": "overloaded_error"})),
    ],
    ids=["cut off", "error event"],
)
async def test_a_failed_messages_stream_raises_and_its_placeholder_usage_is_unused(rig, behave):
    await rig.start(large=ANTHROPIC)
    rig.large.behave = behave
    async with anthropic_client(rig) as client:
        asked = {"model": "support", "max_tokens": 9, "messages": HELLO, "stream": True}
        with pytest.raises(anthropic.APIStatusError):
            [each async for each in await client.messages.create(**asked)]
    assert summary(rig) == [("messages", "", "error", True, None)]


async def test_azures_client_reaches_an_azure_deployment(rig):
    azure = {"format": "azure", "url": rig.large.url, "api_version": "2024-10-21"}
    await rig.start(key="client-key", large=azure | {"api_key_env": "MODEL_KEY", "model": "prod"})
    async with openai.AsyncAzureOpenAI(
        azure_endpoint=rig.url, api_key="client-key", api_version="2020-01-01"
    ) as client:
        reply = await client.chat.completions.create(model="support", messages=HELLO)
        assert [model.id async for model in client.models.list()] == ["support"]
    (seen,) = rig.large.seen
    assert reply.choices[0].message.content == "large"
    assert seen.path == "/openai/deployments/prod/chat/completions?api-version=2024-10-21"
    assert (seen.headers["api-key"], seen.headers.get("Authorization")) == (
        "the-providers-key",
        None,
    )


@pytest.mark.parametrize(
    "body", [b"[1, 2.50]", b'{ "model": "mine", "items": [1.0] }', b'{"stream": true}']
)
async def test_predict_relays_any_json_and_charges_per_request(rig, body):
    ranker = {"format": "json", "price": {"per_request": 0.002}}
    small = ranker | {"url": f"{rig.small.url}/rank/"}
    await rig.start(experiments=all_small(), large=ranker, small=small)
    rig.small.behave = answers(b'{"error": 0.25}')
    answer = await rig.send("/v1/predict/support", body, {"X-User-Id": "u1"})
    assert answer.body == b'{"error": 0.25}'
    assert (rig.small.seen[0].path, rig.small.seen[0].body) == ("/rank/", body)
    assert summary(rig) == [("predict", "small", "ok", False, 0.002)]


async def test_a_request_in_another_format_is_refused_and_charged_to_no_arm(rig):
    await rig.start(experiments=all_small())
    answer = await rig.send("/v1/messages", {"model": "support"}, {"X-User-Id": "u1"})
    assert (answer.status, answer.json["type"]) == (400, "error")
    assert "not translated" in answer.message
    assert summary(rig) == [("messages", "", "error", False, None)]
