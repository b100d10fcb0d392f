"""Daily looks, the tests that watch between them, and what follows a Ship."""

import json

import numpy as np
import pytest
from scipy import stats

from benchmarks.decisions import playing
from benchmarks.decisions.arrays import Store
from benchmarks.decisions.traffic import Crowd, Effects, returning
from shiphold.core.clock import DAY, HOUR
from tests.analysis.test_rule import THREE_ARMS
from tests.analysis.world import CONFIG, START, opened


def goal_at(world, look):
    return world.analysis.readout("test", look=look).results[0]


def test_clickhouse_and_the_simulations_arrays_take_the_same_looks(world, reference_data):
    crowd = Crowd(users=2500, days=(-14, 9), effects=Effects(cost=0.95))
    requests = returning(np.random.default_rng(1), crowd)
    requests.values["latency_ms"] = requests.values["latency_ms"].astype(np.float32).astype(float)
    guardrails = {"rating": 0.01, "hallucination_rate": 0.001, "latency_p95": "1%"}
    goal = {"metric": "cost_per_request", "mde": "20%"}
    settings = playing.config(goal=goal, guardrails=guardrails, max_days=9)
    state = playing.begin(settings)
    expected = playing.play(state, Store(requests))

    world.configure(json.dumps(settings))
    for index, (time, user) in enumerate(zip(requests.time.tolist(), requests.user, strict=True)):
        value = {name: float(column[index]) for name, column in requests.values.items()}
        request = world.request(
            str(user),
            "" if time < START else "new" if requests.treated[user] else "control",
            route="r",
            time_us=time,
            status="error" if value["errors"] else "ok",
            cost=value["cost"],
            latency_ms=value["latency_ms"],
        )
        for name in ("rating", "hallucinated"):
            if not np.isnan(value[name]):
                world.outcome("", name, value[name], request_id=request.id, time_us=time)
    for days in (7 + HOUR / DAY, 1, 1):
        world.wait(days)

    assert world.life.size == expected.size
    assert len(world.life.looks) == len(expected.looks) == 3
    assert expected.looks[-1].readout.results[0].variance_reduction > 0.05
    for ours, theirs in zip(world.life.looks, expected.looks, strict=True):
        for result, other in zip(ours.readout.results, theirs.readout.results, strict=True):
            for key in result.__struct_fields__:
                value = getattr(other, key)
                close = pytest.approx(value, 1e-4) if isinstance(value, float) else value
                assert getattr(result, key) == close, (result.metric, key)


def test_the_correlation_between_looks_allows_for_late_data_and_a_restart(tmp_path, rng):
    costs = {arm: rng.gamma(4, 1, (2, 500)) for arm in ("control", "small")}

    def send(world, column, **fields):
        for arm, values in costs.items():
            for user, cost in enumerate(values[column]):
                world.request(f"{arm}{user}", arm, id=f"{column}{user}", cost=float(cost), **fields)
                world.outcome(f"{arm}{user}", "rating", 4.0 + user % 2)

    with opened(tmp_path) as world:
        world.configure(users_per_arm=1000)
        send(world, 0)
        world.wait(7.1)
    with opened(tmp_path, world.clock) as world:
        # Stamped before the first look, which never saw them.
        world.clock.time += HOUR
        send(world, 1, time_us=START + DAY)
        world.wait(1)
        first, second = goal_at(world, 1), goal_at(world, 2)
    before, after = (
        np.concatenate([each - each.mean() for each in (v[:n].mean(0) for v in costs.values())])
        for n in (1, 2)
    )
    rho = np.corrcoef(before, after)[0, 1]
    assert second.look_correlation == pytest.approx(rho)
    never = stats.multivariate_normal(cov=[[1, rho], [rho, 1]]).cdf(
        [first.boundary, second.boundary]
    )
    assert 1 - never == pytest.approx(second.alpha_spent, rel=0.002)


def test_missed_looks_spend_nothing_and_all_looks_together_spend_alpha(world, rng):
    world.configure(users_per_arm=5000)
    for days in (7.1, 0, 0.5, 5, 30, 1):
        world.populate(rng, 50, cost=1)
        world.wait(days)
    assert [each.readout.progress.days for each in world.life.looks] == [7, 12, 21]
    spent = [goal_at(world, look).alpha_spent for look in (1, 2, 3)]
    assert spent[0] < spent[1] < spent[2] == pytest.approx(0.025)


def test_a_short_experiment_looks_as_its_users_arrive_and_not_every_few_seconds(world, rng):
    world.configure(users_per_arm=800, min_days=0)
    for _ in range(10):
        world.populate(rng, 30, cost=1)
        world.wait(20 / 86_400)
    assert 1 <= len(world.life.looks) <= 3
    world.populate(rng, 600)
    world.wait(20 / 86_400)
    assert world.readout().decision == "ship"


def test_it_says_when_ship_is_hopeless_and_not_while_there_is_hope(world, rng):
    world.configure(THREE_ARMS, users_per_arm=3000)
    world.populate(rng, 1000, arms=["control", "small"], cost=0.97)
    for user in range(1000):
        world.request(str(user), "tiny", cost=rng.gamma(4, 1.06))
        world.outcome(str(user), "rating", rng.normal(4, 1))
    world.wait(10.1)
    assert [each.arm for each in world.readout().reasons if each.code == "hopeless"] == ["tiny"]
    assert world.life.phase == "running"


def test_other_arms_go_on_after_one_has_earned_its_ship(world, rng):
    world.configure(THREE_ARMS, users_per_arm=1500)
    world.populate(rng, 1500, arms=["control", "small", "tiny"])
    for request in world.pending[6000::2]:
        request.cost *= 2
    world.wait(7.1)
    frozen = world.result("cost_per_request")
    assert world.readout().decisions == {"small": "ship", "tiny": "hold"}
    assert world.live.open_arms == ("control", "small", "tiny")
    world.populate(rng, 1500, arms=["control", "small", "tiny"])
    world.wait(1)
    assert world.readout().decisions == {"small": "ship", "tiny": "ship"}
    assert (world.result("cost_per_request"), world.life.phase) == (frozen, "decided")


@pytest.mark.parametrize(
    ("later", "why"), [({"rating": -3}, "past its margin"), ({"arms": ["control"]}, "not split")]
)
def test_harm_or_a_mismatch_after_a_ship_withdraws_it(world, rng, later, why):
    world.configure(users_per_arm=800)
    world.populate(rng, 1000)
    world.wait(7.1)
    world.populate(rng, 400, **later)
    world.wait(0.01)
    assert (world.codes(), world.live) == (["withdrawn"], None)
    assert why in world.readout().summary
    assert world.analysis.readout("test", look=1).decision == "ship"


def errors(world, arm, users, affected):
    for user in range(users):
        world.request(f"{arm}{user}", arm, status="error" if user < affected else "ok")


def test_rare_harm_is_caught_by_counting_users_and_chance_is_not(tmp_path_factory):
    uneven = CONFIG.replace("large}, small", "large, weight: 10}, small")
    verdicts = []
    for affected in (20, 150):
        with opened(tmp_path_factory.mktemp("data")) as world:
            world.configure(uneven.replace("{model: small}}", "{model: small, weight: 90}}"))
            errors(world, "control", 200, 0)
            errors(world, "small", 1800, affected)
            result = world.result("error_rate")
            # With no error in the small arm, the plain test is sure both times.
            assert result.p_value < 1e-4
            verdicts.append(result.verdict)
    assert verdicts == ["unclear", "breached"]


@pytest.mark.parametrize(("users", "verdict"), [(50, "unclear"), (50_000, "within_margin")])
def test_no_errors_prove_something_only_with_enough_users(world, users, verdict):
    world.configure()
    for arm in ("control", "small"):
        errors(world, arm, users, 0)
    assert world.result("error_rate").verdict == verdict
