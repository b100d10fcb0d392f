"""Looks after a ramp, over a long span, with windows, and beside an arm that has ended."""

import math

import pytest

from shiphold.analysis.timeline import Timeline
from shiphold.core.clock import DAY
from shiphold.stats.growth import Growth
from tests.analysis.test_rule import THREE_ARMS
from tests.analysis.world import CONFIG
from tests.serving import shiphold


def windowed(days):
    return CONFIG.replace("{outcome: rating}", f"{{outcome: rating, window_days: {days}}}")


def test_an_arm_too_broken_to_have_data_is_ended_at_the_first_look(world, rng):
    world.configure(users_per_arm=500)
    world.populate(rng, 300, arms=["control"])
    for user in range(300):
        world.request(str(user), "small", status="error", cost=None)
    world.wait(7.1)
    assert "guardrail_breached" in world.codes()
    assert world.live is None


def test_an_arm_without_data_does_not_put_off_the_others_looks(world, rng):
    world.configure(THREE_ARMS, users_per_arm=1000)
    world.populate(rng, 1000)
    for user in range(1000):
        world.request(str(user), "tiny")
    world.wait(7.1)
    assert world.readout().decisions == {"small": "ship", "tiny": "hold"}

    world.operate("stop")
    (stopped,) = (each for each in world.readout().reasons if each.code == "stopped")
    assert (stopped.arm, world.readout().decision) == ("tiny", "ship")


def test_looks_after_a_late_ramp_spend_what_is_left(world, rng):
    world.configure(users_per_arm=100, traffic="10%")
    world.populate(rng, 150, cost=1)
    world.wait(15.1)
    world.operate("ramp", traffic="100%")
    assert "started again" in world.readout().reasons[0].message
    world.wait(7.1)
    world.wait(14)
    spent = [each.readout.results[0].alpha_spent for each in world.life.looks]
    assert spent[1] - spent[0] > 0.9 * (0.025 - spent[0])
    assert spent[2] == pytest.approx(0.025)


def test_days_before_a_ramp_count_toward_growth_at_their_level():
    timeline = Timeline(((0, 1000), (10 * DAY, 0), (12 * DAY, 10_000)))
    assert timeline.days_of_users(15 * DAY) == pytest.approx(1 + 3)
    assert timeline.halfway(15 * DAY) == 13 * DAY
    assert timeline.halfway(12 * DAY) == 5 * DAY


def test_a_long_span_looks_when_the_planned_users_are_in_and_as_time_doubles(world, rng):
    world.configure(users_per_arm=500, max_days=3650)
    world.populate(rng, 100, cost=1)
    world.wait(7.1)
    world.wait(1)
    world.populate(rng, 500, cost=1)
    assert world.readout().progress.days_to_next_look < 1
    for days in (1, 8, 1):
        world.wait(days)
    assert [each.readout.progress.days for each in world.life.looks] == [7, 9, 18]


def test_a_pause_promises_no_look(world):
    world.configure()
    world.wait(7.1)
    world.operate("pause")
    assert "awaiting_look" not in world.codes()


@pytest.mark.parametrize(("text", "is_hopeless"), [(CONFIG, True), (windowed(14), False)])
def test_hope_allows_for_the_users_whose_windows_are_open(world, text, is_hopeless):
    world.configure(text)
    for user in range(400):
        for arm, loss, cost in (("control", 0, 9), ("small", 0.2, 1)):
            world.request(f"{arm}{user}", arm, cost=cost + user % 2)
            world.outcome(f"{arm}{user}", "rating", user % 5 - loss)
    world.wait(15.1)
    # At z = 0 the chance is 0.5% with 72% of the data in, and 24% with 16%.
    hopeless = [each.metric for each in world.readout().reasons if each.code == "hopeless"]
    assert ("rating" in hopeless) == is_hopeless


def test_open_windows_are_named_in_the_readout_and_in_a_stated_plan(world, rng, tmp_path):
    world.configure(windowed(3))
    world.populate(rng, 5)
    assert "3 days after entering" in world.result("rating").reason

    (path := tmp_path / "planned.yaml").write_text(windowed(3))
    stated = ["--baseline", "1", "--sd", "1", "--baseline", "rating=4", "--sd", "rating=1"]
    assert "Add 3 days" in shiphold("plan", "test", "--config", str(path), *stated).stdout


def test_an_arm_rolled_back_at_once_leaves_the_others_their_cuped(world, rng):
    habits = rng.gamma(4, 1, 410).tolist()
    for user, habit in enumerate(habits):
        world.request(str(user), "", cost=habit)
    world.clock.time += DAY
    world.configure(THREE_ARMS)
    for user, habit in enumerate(habits):
        arm = ("control", "small")[user % 2] if user < 400 else "tiny"
        world.request(str(user), arm, cost=habit + rng.random(), tenant_id="acme")
    world.wait(0.1)
    world.operate("rollback", arm="tiny")
    readout = world.readout()
    gains = {each.arm: each.variance_reduction for each in readout.results if each.role == "goal"}
    assert gains["small"] > 0.9
    assert gains["tiny"] is None
    assert {each.arm for each in readout.segments} == {"small"}


@pytest.mark.parametrize(("slower", "harmed"), [(1.05, False), (1.3, True)])
def test_a_segments_latency_is_held_to_the_quantiles_margin(world, rng, slower, harmed):
    world.configure(CONFIG.replace("{rating: 0.2}", "{latency_p95: 15%}"))
    for user in range(200):
        arm, times = (("control", 1), ("small", slower))[user % 2]
        world.request(str(user), arm, latency_ms=rng.normal(100, 2) * times, tenant_id="acme")
    assert any(each.harmed for each in world.readout().segments) == harmed


def test_users_who_all_return_put_a_plan_out_of_reach_without_overflowing():
    assert 3650 < Growth.fit(50, 50, 7).days_until(1e18) < math.inf
