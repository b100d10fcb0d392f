import pytest

from shiphold.core.events import Outcome

GOOD = {"user_id": "u1", "name": "rating", "value": 4}


async def test_outcomes_are_on_disk_when_they_are_accepted(rig):
    await rig.start()
    before = rig.clock.now()
    batch = [
        {"user_id": 42, "name": "rating", "value": 4.5, "id": "a", "request_id": None},
        {"request_id": "r1", "name": "solved", "value": True},
        {"tenant_id": "acme", "name": "solved", "value": False},
    ]
    answer = await rig.send("/v1/outcomes", batch)
    assert (answer.status, answer.json) == (202, {"accepted": 3})
    first, second, third = rig.events(Outcome)
    assert (first.user_id, first.value, first.id) == ("42", 4.5, "a")
    assert (second.request_id, second.value, third.tenant_id, third.value) == ("r1", 1, "acme", 0)
    assert second.id != third.id
    assert before <= first.time_us == first.received_us <= rig.clock.now()


@pytest.mark.parametrize(
    "timestamp", ["2023-11-14T22:13:20Z", "2023-11-15 00:13:20.000+02:00", 1_700_000_000, 1.7e9]
)
async def test_a_timestamp_is_when_it_happened_and_not_when_it_arrived(rig, timestamp):
    await rig.start()
    before = rig.clock.now()
    await rig.send("/v1/outcomes", GOOD | {"timestamp": timestamp})
    (outcome,) = rig.events(Outcome)
    assert outcome.time_us == 1_700_000_000_000_000
    assert outcome.received_us >= before


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"value": float("nan")}, "`value`"),
        ({"value": float("-inf")}, "`value`"),
        ({"value": 2e15}, "`value`"),
        ({"value": 10**400}, "`value`"),
        ({"value": "4"}, "`value`"),
        ({"value": None}, "`value` is missing"),
        ({"name": ""}, "`name`"),
        ({"user_id": None}, "`user_id`"),
        ({"user_id": 1.5}, "`user_id`"),
        ({"user_id": True}, "`user_id`"),
        ({"user_id": "x" * 1025}, "`user_id`"),
        ({"userId": "u1"}, "Did you mean 'user_id'?"),
        ({"timestamp": "2024-01-02T03:04:05"}, "zone"),
        ({"timestamp": "01/02/2024"}, "`timestamp`"),
        ({"timestamp": 1_700_000_000_000}, "not ms"),
        ({"timestamp": "2999-01-01T00:00:00Z"}, "ahead"),
        ({"timestamp": True}, "`timestamp`"),
    ],
)
async def test_one_bad_item_is_named_and_refuses_the_batch(rig, change, named):
    await rig.start()
    answer = await rig.send("/v1/outcomes", [GOOD, GOOD | change, GOOD])
    assert answer.status == 400
    assert answer.message.startswith("Item 2 of 3")
    assert named in answer.message
    assert rig.events(Outcome) == []


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"4",
        b"[4]",
        b"{",
        b'{"name": "\xff"}',
        b'{"name": "\\ud83d"}',
        b"[" * 9999,
        [{}] * 10_001,
    ],
    ids=lambda body: repr(body)[:20],
)
async def test_a_body_that_holds_no_outcomes_is_refused(rig, body):
    await rig.start()
    answer = await rig.send("/v1/outcomes", body)
    assert (answer.status, answer.json["error"]["code"]) == (400, "invalid_request")
