"""Each clause of the decision rule, on an experiment that would otherwise Ship."""

import pytest
from scipy import stats

from shiphold.core.routing import Loss
from tests.analysis.world import CONFIG, START

THREE_ARMS = CONFIG.replace("{model: small}}", "{model: small}, tiny: {model: small}}")


def look(world):
    world.wait(21.1)
    readout = world.readout()
    assert readout.look == 1
    return readout.decision, [reason.code for reason in readout.reasons]


def test_cheaper_and_as_good_ships(world, rng):
    world.configure()
    world.populate(rng, 1000)
    assert look(world) == ("ship", [])


def test_a_goal_that_did_not_move_holds(world, rng):
    world.configure()
    world.populate(rng, 1000, cost=1)
    assert look(world) == ("hold", ["goal_not_proven"])


def test_a_goal_that_moved_the_wrong_way_holds(world, rng):
    world.configure()
    world.populate(rng, 1000, cost=1.5)
    assert look(world) == ("hold", ["goal_worse"])


def test_a_stated_least_effect_size_holds_a_small_gain(world, rng):
    world.configure(min_effect_size=0.5)
    world.populate(rng, 1000, cost=0.85)
    assert look(world) == ("hold", ["effect_too_small"])


def test_a_breached_guardrail_holds(world, rng):
    world.configure()
    world.populate(rng, 1000, rating=-0.5)
    assert look(world) == ("hold", ["guardrail_breached"])


def test_a_real_loss_inside_the_margin_ships_as_a_trade_off(world, rng):
    world.configure()
    world.populate(rng, 8000, rating=-0.1)
    assert look(world) == ("ship", [])
    assert world.result("rating").verdict == "trade_off"
    assert "trade_off" in [note.code for note in world.readout().notes]


def test_not_significantly_worse_is_not_enough(world, rng):
    world.configure()
    world.populate(rng, 40)
    decision, codes = look(world)
    assert (decision, set(codes)) == ("hold", {"guardrail_not_proven"})
    # No errors in 40 users bounds the rate only by Wilson's z^2 / (n + z^2).
    z = stats.norm.ppf(0.95)
    assert world.result("error_rate").decision_ci_high == pytest.approx(z**2 / (40 + z**2))


def test_a_failing_model_does_not_ship_for_being_cheap(world, rng):
    world.configure()
    world.populate(rng, 1000)
    for event in [each for each in world.pending if getattr(each, "arm", "") == "small"][:50]:
        event.status = "error"
    assert look(world) == ("hold", ["guardrail_breached"])


def test_a_relative_margin_scales_with_control(world, rng):
    world.configure(CONFIG.replace("rating: 0.2", "rating: 10%"))
    world.populate(rng, 1000, rating=-0.25)
    assert look(world) == ("ship", [])


def test_a_sample_ratio_mismatch_holds(world, rng):
    world.configure()
    world.populate(rng, 1000)
    world.populate(rng, 200, arms=["control"])
    assert look(world) == ("hold", ["sample_ratio_mismatch"])


def test_an_empty_arm_is_a_mismatch_and_its_numbers_are_null(world, rng):
    world.configure(THREE_ARMS)
    world.populate(rng, 1000)
    assert look(world)[1][0] == "sample_ratio_mismatch"
    empty = next(result for result in world.readout().results if result.arm == "tiny")
    assert (empty.value, empty.p_value, empty.reason) == (None, None, "no user has a value in tiny")


@pytest.mark.parametrize(
    ("crossed", "expected"), [(20, ("ship", [])), (21, ("hold", ["crossed_users"]))]
)
def test_over_one_percent_of_users_in_two_arms_holds(world, rng, crossed, expected):
    world.configure()
    world.populate(rng, 1000)
    for user in range(crossed):
        world.request(str(user), "control")
        world.request(str(user), "small")
    assert look(world) == expected


def test_arms_that_differ_in_who_reports_hold(world, rng):
    world.configure()
    world.populate(rng, 1000)
    del world.pending[-599::2]
    assert look(world) == ("hold", ["reporting_differs"])


def test_a_yes_no_mean_that_only_hears_yes_holds(world, rng):
    world.configure(CONFIG.replace("rating: 0.2", "made_up: 0.05"))
    world.populate(rng, 1000)
    for request in world.pending[::8]:
        world.outcome(request.user_id, "made_up", 1)
    assert look(world) == ("hold", ["only_ones"])


def test_a_margin_that_a_rate_could_never_breach_holds(world, rng):
    world.configure(CONFIG.replace("rating: 0.2", "bought: 2"))
    world.populate(rng, 1000)
    assert look(world) == ("hold", ["empty_margin"])


def test_with_no_errors_yet_it_says_how_many_users_would_prove_the_margin(world, rng):
    world.configure()
    world.populate(rng, 8)
    world.wait(1)
    message = next(each.message for each in world.readout().reasons if each.metric == "error_rate")
    # Wilson's bound with no events: z^2 / (n + z^2) = 0.005.
    assert f"about {stats.norm.ppf(0.95) ** 2 * 199 + 0.5:.0f} users" in message


def test_no_variance_holds_and_other_metrics_are_still_shown(world, rng):
    world.configure()
    world.populate(rng, 1000)
    for request in world.pending[::2]:
        request.cost = 0.1
    assert look(world) == ("hold", ["not_computable"])
    assert world.result("cost_per_request").p_value is None
    assert world.result("rating").verdict == "within_margin"


def lose(world, source, events, time=START):
    world.analysis.ledger.note_losses([Loss(source=source, events=events, since=time, until=time)])


def test_lost_events_hold_once_they_could_matter(world, rng):
    world.configure()
    world.populate(rng, 1000)
    lose(world, "before it began", 500, START - 1)
    for total in (1, 2, 2):
        lose(world, "worker", total)
    assert "lost_events" not in world.codes()
    lose(world, "worker", 3)
    assert look(world) == ("hold", ["lost_events"])


def test_a_waived_gap_is_shown_and_does_not_hold(world, rng):
    world.configure()
    world.populate(rng, 1000)
    lose(world, "worker", 500)
    world.configure(waive=["lost_events"])
    assert look(world) == ("ship", [])
    assert "500 events" in next(n.message for n in world.readout().notes if n.code == "waived")


def test_alpha_is_divided_among_arms_and_guardrails(world, rng):
    world.configure(THREE_ARMS)
    world.populate(rng, 1200, arms=["control", "small", "tiny"])
    ratings = [event for event in world.pending if getattr(event, "name", "")]
    for rating in ratings[2400:]:
        rating.value -= 1
    assert look(world) == ("ship", ["guardrail_breached"])
    assert world.readout().decisions == {"small": "ship", "tiny": "hold"}
    assert world.live.open_arms == ("control", "small")

    control, small = ([each.value for each in ratings[n : n + 1200]] for n in (0, 1200))
    interval = stats.ttest_ind(small, control, equal_var=False).confidence_interval
    result = world.result("rating")
    assert (result.ci_low, result.ci_high) == pytest.approx(interval(0.95))
    # A look adds a trace for skew.
    assert result.decision_ci_low == pytest.approx(interval(1 - 2 * 0.05 / 2).low, rel=1e-3)
    assert result.breach_level == 1 - 0.05 / (2 * 2)
    assert result.breach_ci_high > interval(result.breach_level).high
    assert world.result("cost_per_request").alpha_spent == pytest.approx(0.05 / 2 / 2)
