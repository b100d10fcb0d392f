"""Segments, the effect by day, and false alarms on a route's own history."""

import json

import numpy as np
import pytest
from scipy import stats

from shiphold.core.clock import DAY, Clock
from tests.analysis.world import opened
from tests.serving import shiphold


def warnings(readout, code):
    return [note.message for note in readout.notes if note.code == code]


def test_a_small_harmed_group_is_named_though_the_average_ships(world, rng):
    world.configure(users_per_arm=2000)
    for tenant in range(20):
        world.populate(rng, 150, tenant_id=f"t{tenant}", attributes={"plan": "free"})
    world.populate(rng, 40, rating=-1.5, tenant_id="acme", attributes={"plan": "it's pro"})
    ratings = [event.value for event in world.pending[-160:] if hasattr(event, "value")]
    world.wait(7.1)
    readout = world.readout()
    assert readout.decision == "ship"
    harmed = [each for each in readout.segments if each.harmed]
    assert {(each.attribute, each.segment, each.metric) for each in harmed} == {
        ("tenant", "acme", "rating"),
        ("plan", "it's pro", "rating"),
    }
    expected = stats.ttest_ind(ratings[40:], ratings[:40], equal_var=False).confidence_interval()
    assert (harmed[0].ci_low, harmed[0].ci_high) == pytest.approx(expected)
    assert len(warnings(readout, "segment_harmed")) == 2


def test_a_tenant_whose_requests_all_fail_is_named_from_a_dozen_users(world, rng):
    world.configure()
    world.populate(rng, 500)
    for user in range(24):
        arm, status = (("control", "ok"), ("small", "error"))[user % 2]
        world.request(str(user), arm, status=status, tenant_id="acme")
    assert "'acme', error_rate is 100 pts higher" in warnings(world.readout(), "segment_harmed")[0]


def test_a_segment_is_that_of_a_users_first_request(world):
    world.configure()
    for plan in ("free", "pro"):
        for user in range(30):
            world.request(str(user), ("control", "small")[user % 2], attributes={"plan": plan})
        world.wait(0.1)
    assert {each.segment for each in world.readout().segments} == {"free"}


@pytest.mark.parametrize(("fading", "warned"), [(0.08, 1), (0, 0)])
def test_the_effect_is_shown_by_day_and_a_fading_one_is_pointed_out(world, rng, fading, warned):
    world.configure()
    expected = []
    for day in range(6):
        costs = rng.gamma(4, [[1], [0.6 + fading * day]], (2, 200))
        ratings = rng.normal(4, 1, (2, 200))
        for arm, cost, rating in zip(("control", "small"), costs, ratings, strict=True):
            for user in range(200):
                request = world.request(f"{arm}{user}", arm, cost=float(cost[user]))
                # It arrives the next day, and still belongs to its request's.
                late = world.clock.now() + DAY
                world.outcome(
                    "", "rating", float(rating[user]), request_id=request.id, time_us=late
                )
        expected.append([np.diff(each.mean(axis=1))[0] for each in (costs, ratings)])
        world.wait(1)
    readout = world.readout()
    for index, metric in enumerate(("cost_per_request", "rating")):
        daily = [(each.day, each.difference) for each in readout.daily if each.metric == metric]
        assert daily == [(day + 1, pytest.approx(e[index])) for day, e in enumerate(expected)]
    assert len(warnings(readout, "effect_changing")) == warned


def test_a_difference_in_who_reports_can_be_waived(world, rng):
    world.configure(users_per_arm=800, waive=["reporting_differs"])
    world.populate(rng, 1000)
    del world.pending[-599::2]
    world.wait(7.1)
    assert world.readout().decision == "ship"
    assert "different kinds of user" in warnings(world.readout(), "waived")[0]


def test_aa_finds_the_metric_that_a_few_users_dominate(tmp_path, rng):
    with opened(tmp_path, Clock()) as world:
        world.configure()
        for user in map(str, range(1500)):
            world.request(user, "", cost=rng.gamma(9), latency_ms=rng.gamma(4, 100))
            world.outcome(user, "rating", rng.normal(4, 1))
            world.outcome(user, "purchase", rng.lognormal(0, 2.5))
        world.flush()
    flags = ("--data", tmp_path, "--split", "10%", "--runs", 1000)
    run = shiphold("aa", "support", *flags, "--format", "json")
    assert run.returncode == 0, run.stderr
    found = json.loads(run.stdout)
    metrics = {each["metric"]: each for each in found["metrics"]}
    assert [name for name, each in metrics.items() if not each["is_sound"]] == ["spend"]
    for side in ("falsely_better", "falsely_worse"):
        assert metrics["rating"][side] == pytest.approx(25, abs=15)
    assert "Too many false alarms: spend" in shiphold("aa", "support", *flags).stdout
    assert "Did you mean 'support'" in shiphold("aa", "suport", *flags).stderr
