import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiphold.core.clock import DAY
from shiphold.core.events import Capture, ShadowPair
from shiphold.router.redaction import Redactor
from tests.router.rig import DONE, answers, completion, delta, event, streams


def capture(**changes):
    return {"support": {"sample": "100%"} | changes}


def says(text):
    return [{"role": "user", "content": text}]


async def test_a_value_has_one_placeholder_in_prompt_and_reply_and_is_never_written(rig):
    await rig.start(capture=capture(retention_days=7, redact={"order": r"ORD-\d+"}))
    rig.large.behave = streams(
        delta("Sent ORD-77 to bo@exam"), delta("ple.org, not ana@example.org"), DONE
    )
    await rig.chat(
        stream=True, messages=says("I am\nana@example.org. Send ORD-77 to bo@example.org")
    )
    (kept,), (live,) = await rig.recorded(Capture), rig.events()
    assert json.loads(kept.prompt) == {
        "messages": says("I am\n<EMAIL_1>. Send <ORDER_1> to <EMAIL_2>")
    }
    assert kept.reply == "Sent <ORDER_1> to <EMAIL_2>, not <EMAIL_1>"
    assert (kept.id, kept.user_id, kept.expires_us) == (live.id, "u1", live.time_us + 7 * DAY)
    assert not any(b"example" in path.read_bytes() for path in rig.data.spool.iterdir())


async def test_a_secret_that_only_the_reply_names_as_one_is_kept_out_of_the_prompt_too(rig):
    await rig.start(capture=capture())
    rig.large.behave = answers(completion("Your password is hunter22"))
    await rig.chat(messages=says("Change it to hunter22"))
    (kept,) = await rig.recorded(Capture)
    assert json.loads(kept.prompt) == {"messages": says("Change it to <SECRET_1>")}
    assert kept.reply == "Your password is <SECRET_1>"


async def test_a_tool_call_turn_is_kept_for_both_sides_of_a_pair(rig):
    shadow = {"route": "support", "model": "small", "sample": "100%", "daily_budget": 9}
    await rig.start(capture=capture(), shadows={"next": shadow})
    pieces = [{"name": "refund", "arguments": '{"to":'}, {"arguments": '"a@example.org"}'}]
    calls = [{"delta": {"tool_calls": [{"index": 0, "function": piece}]}} for piece in pieces]
    rig.small.behave = streams(*(event({"choices": [call]}) for call in calls), DONE)
    await rig.chat(stream=True)
    assert [(each.shadow, each.reply) for each in await rig.recorded(Capture, 2)] == [
        ("", "large"),
        ("next", 'refund {"to":"<EMAIL_1>"}'),
    ]
    assert rig.events(ShadowPair)[0].status == "ok"


async def test_capture_follows_its_sample_and_a_tenants_opt_out(rig):
    await rig.start(capture=capture(sample="50%", except_tenants=["acme"]))
    for user in range(100):
        await rig.chat(user, {"X-Tenant-Id": "acme"})
        await rig.chat(user, {"X-Tenant-Id": "other"})
    await rig.stop()
    kept = rig.events(Capture)
    assert {each.tenant_id for each in kept} == {"other"}
    assert 35 <= len(kept) <= 65  # three standard deviations


async def test_files_are_left_out_and_long_text_is_not_cut_inside_a_secret(rig):
    await rig.start(capture=capture())
    rig.large.behave = answers(completion("word " * 19_998 + "sk-abcdefghijklmnopqrstuvwxyz"))
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 500_000}}
    await rig.chat(messages=says("old " * 50_000) * 3 + says([image, {"text": "What is this?"}]))
    (kept,) = await rig.recorded(Capture)
    messages = json.loads(kept.prompt)["messages"]
    assert (messages[0], len(messages)) == ("[cut]", 3)
    assert messages[-1]["content"] == [
        image | {"image_url": {"url": "<FILE>"}},
        {"text": "What is this?"},
    ]
    assert kept.reply.endswith("word[cut]")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("use sk-proj-" + "a1B2" * 8 + ".", "use <SECRET_1>."),
        ("AKIA" + "A1B2" * 4, "<SECRET_1>"),
        ("ghp_" + "x" * 36, "<SECRET_1>"),
        ("eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln", "<SECRET_1>"),
        ("Authorization: Bearer " + "ab12" * 6, "Authorization: Bearer <SECRET_1>"),
        ("postgres://app:s3cret@db/x", "postgres://app:<SECRET_1>@db/x"),
        (
            "My password is hunter22. Is hunter22 ok?",
            "My password is <SECRET_1>. Is <SECRET_1> ok?",
        ),
        ('{"api_key": "abcd1234"}', '{"api_key": "<SECRET_1>"}'),
        (
            "a -----BEGIN RSA PRIVATE KEY-----\nMIIB\n-----END RSA PRIVATE KEY----- b",
            "a <SECRET_1> b",
        ),
        ("Zoë.m+x@exämple.co.uk, zoë.m+x@exämple.co.uk", "<EMAIL_1>, <EMAIL_1>"),
        (r'{"body": "Hi\nana@example.org"}', r'{"body": "Hi\n<EMAIL_1>"}'),
        (r"CORP\ana@example.org", r"CORP\<EMAIL_1>"),
        ("4111 1111 1111 1111 123 or 4111111111111111", "<CARD_1> 123 or <CARD_1>"),
        ("3782 822463 10005", "<CARD_1>"),
        ("GB82 WEST 1234 5698 7654 32", "<IBAN_1>"),
        ("SSN 078-05-1120", "SSN <SSN_1>"),
        ("+44 20 7946 0958 or (202) 555-0143", "<PHONE_1> or <PHONE_2>"),
        ("from 192.0.2.7 and 2001:db8::1.", "from <IP_1> and <IP_2>."),
    ],
)
def test_secrets_and_personal_data_are_replaced(text, expected):
    assert Redactor({}).text(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Order 4111111111111112 of 2026-03-01 at 12:30:45 cost 1,234.50",
        "Version 1.2.3 of task-runner-for-long-names; max_tokens: 4096",
        "Reset your password in Settings, then ask @support.",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Redactor({}).text(text) == text


def test_json_is_redacted_by_key_and_in_numbers_too():
    redacted = Redactor({}).json({"password": "x y", "card": 4111111111111111, "ok": True})
    assert redacted == {"password": "<SECRET_1>", "card": "<CARD_1>", "ok": True}
    assert Redactor({}).json({"password": 482913, "n": 7}) == {"password": "<SECRET_1>", "n": 7}


@given(st.text(), st.text())
def test_an_address_is_found_whatever_surrounds_it(before, after):
    assert "ana@example.org" not in Redactor({}).text(f"{before} ana@example.org {after}")


@pytest.mark.parametrize("unit", ["a", "1", "a.", "a@", "1 ", "sk-", "eyJ", "://", "token=", "\\n"])
def test_repetitive_text_is_redacted_to_its_end(unit):
    assert Redactor({}).text(unit * 50_000 + " , ana@example.org").endswith("<EMAIL_1>")
