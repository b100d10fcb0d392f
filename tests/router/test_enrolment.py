"""Who gets which arm, through the proxy and through /v1/assign."""

import mmh3
import pytest

from tests.router.rig import COST, all_small, experiment

USERS = [f"user-{n}" for n in range(200)]


def draw(purpose, salt, unit):
    """The documented recipe, written again."""
    return mmh3.hash(f"{purpose}:{len(salt)}:{salt}:{unit}", signed=False) / 2**32


def arm_of(unit, salt="trial"):
    return "control" if draw("arm", salt, unit) < 0.5 else "small"


async def assign(rig, user=None, **fields):
    return (await rig.send("/v1/assign", {"route": "support", "user_id": user} | fields)).json


async def test_the_proxy_and_assign_follow_the_documented_recipe(rig):
    await rig.start(experiments={"trial": experiment(traffic="40%")})
    expected = [arm_of(user) if draw("enrol", "trial", user) < 0.4 else None for user in USERS]
    assert [(await rig.chat(user)).headers.get("X-Shiphold-Arm") for user in USERS] == expected
    assert [(await assign(rig, user, record=False))["arm"] for user in USERS] == expected
    assert [each.bucket for each in rig.events()] == [
        int(draw("enrol", "trial", user) * 10_000) if arm else 0
        for user, arm in zip(USERS, expected, strict=True)
    ]


async def test_a_closed_arms_users_get_the_routes_model_and_nobody_else_moves(rig):
    await rig.start(experiments={"trial": experiment()}, closed=["small"])
    for user in USERS[:30]:
        assert (await rig.chat(user)).text == "large"
    expected = ["control" if arm_of(user) == "control" else "" for user in USERS[:30]]
    assert [each.arm for each in rig.events()] == expected


async def test_only_requests_that_match_every_target_are_enrolled(rig):
    await rig.start(experiments=all_small(target={"tenant": ["acme", 7], "beta": True}))
    beta = {"X-Shiphold-Attributes": "plan=pro, beta=true"}
    assert (await rig.chat(headers=beta | {"X-Tenant-Id": "acme"})).text == "small"
    assert (await rig.chat(headers=beta, metadata={"tenant_id": 7})).text == "small"
    assert (await rig.chat(headers=beta | {"X-Tenant-Id": "other"})).text == "large"
    assert (await rig.chat(headers={"X-Tenant-Id": "acme"})).text == "large"
    assert (await assign(rig, "u1", tenant_id=7, attributes={"beta": True}))["arm"] == "small"
    assert rig.events()[0].attributes == {"plan": "pro", "beta": "true"}


async def test_slices_share_a_route_without_sharing_a_user(rig):
    trials = {"a": experiment(slice="0%-30%"), "b": experiment(slice="30%-80%")}
    await rig.start(experiments=trials)
    for user in USERS:
        place = draw("slice", "support", user)
        name = "a" if place < 0.3 else "b" if place < 0.8 else None
        answer = await assign(rig, user)
        assert (answer["experiment"], answer["arm"]) == (name, name and arm_of(user, name))


async def test_with_the_tenant_as_unit_its_users_share_an_arm(rig):
    await rig.start(experiments={"trial": experiment(unit="tenant")})
    for tenant in USERS[:10]:
        arms = {(await assign(rig, user, tenant_id=tenant))["arm"] for user in (None, "a", "b")}
        assert arms == {arm_of(tenant)}
    assert (await assign(rig, "no-tenant"))["arm"] is None


async def test_a_forced_arm_ignores_traffic_and_is_marked(rig):
    await rig.start(experiments={"trial": experiment(traffic="0%", force={"qa": "small"})})
    assert (await rig.chat("qa")).text == "small"
    assert (await rig.chat("u1", {"X-Shiphold-Force-Arm": "small"})).text == "small"
    assert (await rig.chat("qa", {"X-Shiphold-Force-Arm": "trial=control"})).text == "large"
    assert (await rig.chat("u1")).text == "large"
    assert [each.forced for each in rig.events()] == [True, True, True, False]


async def test_an_arm_that_was_rolled_back_cannot_be_forced(rig):
    await rig.start(experiments={"trial": experiment(force={"qa": "small"})}, closed=["small"])
    assert (await rig.chat("qa")).text == "large"
    answer = await rig.chat("u1", {"X-Shiphold-Force-Arm": "small"})
    assert (answer.status, answer.json["error"]["code"]) == (400, "unknown_arm")


async def test_a_reported_call_keeps_the_arm_it_was_made_in_and_is_no_repeat_of_its_exposure(rig):
    await rig.start(experiments=all_small())
    answer = await assign(rig, "u1")
    await rig.change(experiments=all_small(), closed=["small"])
    report = {key: answer[key] for key in ("route", "experiment", "arm", "request_id")}
    report |= {"user_id": "u1", "latency_ms": 50, "input_tokens": 100, "output_tokens": 20}
    assert (await rig.send("/v1/interactions", [report, report])).status == 202
    exposure, call, repeat = rig.events()
    assert (exposure.status, exposure.arm, exposure.billable) == ("assigned", "small", False)
    assert (call.api, call.arm, call.model, call.bucket) == (
        "reported",
        "small",
        "small",
        exposure.bucket,
    )
    assert call.cost == pytest.approx(COST)
    assert exposure.id != call.id == repeat.id


async def test_a_report_that_names_no_arm_is_placed_as_a_request_would_be(rig):
    await rig.start(experiments=all_small())
    report = {"route": "support", "user_id": "u1", "status": "error"}
    await rig.send("/v1/interactions", [report, report | {"experiment": None, "arm": None}])
    assert [(each.arm, each.billable) for each in rig.events()] == [("small", False), ("", False)]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"experiment": "trial", "arm": "control"}, "must be 'small'"),
        ({"experiment": "trail", "arm": "small"}, "Did you mean 'trial'?"),
        ({"arm": "small"}, "together"),
        ({"status": "assigned"}, "`status`"),
        ({"latency_ms": -1}, "`latency_ms`"),
        ({"input_tokens": 1.5}, "`input_tokens`"),
        ({"input_tokens": 1, "cached_tokens": 2}, "`cached_tokens`"),
        ({"attributes": {"a": {}}}, "`attributes`"),
        ({"route": "suport"}, "Did you mean 'support'?"),
    ],
)
async def test_a_bad_report_is_refused_by_name(rig, change, named):
    await rig.start(experiments=all_small())
    good = {"route": "support", "user_id": "u1"}
    answer = await rig.send("/v1/interactions", [good, good | change])
    assert (answer.status, rig.events()) == (400, [])
    assert named in answer.message
