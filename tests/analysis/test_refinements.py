"""CUPED, caps and outcome windows."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import tea_tasting as tt
from scipy import stats

from shiphold.core.clock import DAY
from shiphold.core.config.loading import parse_config
from shiphold.core.errors import InputError
from tests.analysis.world import CONFIG, START
from tests.serving import shiphold


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """Our results and tea-tasting's, for the same users."""
    users = tt.make_users_data(rng=3, n_users=20_000, covariates=True).to_pandas()
    path = tmp_path_factory.mktemp("users") / "users.csv"
    users.to_csv(path, index=False)
    ours = shiphold(
        *("analyze", path, "--user", "user", "--arm", "variant", "--control", "0"),
        *("--metric", "revenue", "--metric", "orders/sessions", "--format", "json"),
        *("--covariate", "revenue_covariate"),
        *("--covariate", "orders/sessions=orders_covariate/sessions_covariate"),
    )
    assert ours.returncode == 0, ours.stderr
    theirs = tt.Experiment(
        mean=tt.Mean("revenue"),
        ratio=tt.RatioOfMeans("orders", "sessions"),
        adjusted_mean=tt.Mean("revenue", "revenue_covariate"),
        adjusted_ratio=tt.RatioOfMeans(
            "orders", "sessions", "orders_covariate", "sessions_covariate"
        ),
    ).analyze(users)
    return dict(zip(("mean", "ratio"), json.loads(ours.stdout)["results"], strict=True)), theirs


@pytest.mark.parametrize("kind", ["mean", "ratio"])
def test_plain_values_are_tea_tastings(compared, kind):
    ours, theirs = compared[0][kind], compared[1][kind]
    expected = (theirs.effect_size, theirs.effect_size_ci_lower, theirs.pvalue)
    assert (ours["difference"], ours["ci_low"], ours["p_value"]) == pytest.approx(expected)


# For a ratio, ours fits the covariate's two sides apart, where theirs ties them.
@pytest.mark.parametrize(("kind", "of_the_width"), [("mean", 0.001), ("ratio", 0.02)])
def test_cuped_agrees_with_tea_tastings(compared, kind, of_the_width):
    ours, theirs = compared[0][kind], compared[1][f"adjusted_{kind}"]
    low, high = theirs.effect_size_ci_lower, theirs.effect_size_ci_upper
    assert ours["variance_reduction"] > 0.1
    assert (ours["decision_ci_low"], ours["decision_ci_high"]) == pytest.approx(
        (low, high), abs=of_the_width * (high - low)
    )


def returning_raters(world, rng):
    """A third of them are new, and newcomers rate higher."""
    users = pd.DataFrame({"small": np.arange(900) % 2, "seen": np.arange(900) % 3 > 0})
    mood = rng.normal(0, 1, 900)
    users["before"] = np.where(users.seen, 4 + mood + rng.normal(0, 0.5, 900), 0)
    users["rating"] = 4 + mood + rng.normal(0, 0.5, 900) + 0.1 * users.small + 0.5 * ~users.seen
    for user in users.itertuples():
        if user.seen:
            world.request(str(user.Index), "", time_us=START - 2 * DAY)
            world.outcome(str(user.Index), "rating", user.before, time_us=START - DAY)
        world.request(str(user.Index), ("control", "small")[user.small])
        world.outcome(str(user.Index), "rating", user.rating)
    return users


def test_earlier_traffic_is_used_by_default_and_new_users_stay_in(world, rng):
    world.configure()
    users = returning_raters(world, rng)
    fit, plain = (smf.ols(f"rating ~ small{x}", users).fit() for x in (" + before + seen", ""))
    result = world.result("rating")
    assert (result.users, result.difference) == (450, pytest.approx(plain.params["small"]))
    assert result.change(relative=False) == pytest.approx(fit.params["small"])
    assert result.variance_reduction == pytest.approx(1 - fit.ssr / plain.ssr)


def test_cuped_can_be_turned_off(world, rng):
    world.configure(cuped="false")
    returning_raters(world, rng)
    assert world.result("rating").adjusted_value is None


@pytest.mark.parametrize("cap", ["50", "90%"])
def test_a_cap_is_one_limit_for_all_arms_and_skips_users_at_zero(world, rng, cap):
    world.configure(CONFIG.replace("per_user: sum}", f"per_user: sum, cap: {cap}}}"))
    spend = rng.lognormal(3, 1.5, (2, 300)) * (rng.random((2, 300)) < 0.3)
    for arm, values in zip(("control", "small"), spend, strict=True):
        for user, value in enumerate(values):
            world.request(f"{arm}{user}", arm)
            world.outcome(f"{arm}{user}", "purchase", float(value))
    capped = np.minimum(spend, 50 if cap == "50" else np.quantile(spend[spend > 0], 0.9))
    expected = stats.ttest_ind(capped[1], capped[0], equal_var=False)
    assert world.result("spend").p_value == pytest.approx(expected.pvalue)


def test_a_cap_leaves_a_missing_value_missing(world):
    world.configure(CONFIG.replace("{outcome: rating}", "{outcome: rating, cap: 3}"))
    for user in "ab":
        world.request(user, "small")
    world.outcome("a", "rating", 5)
    assert (world.result("rating").value, world.result("rating").users) == (3, 1)


def test_a_user_counts_once_their_window_has_closed_with_what_fell_inside_it(world):
    world.configure(CONFIG.replace("per_user: sum}", "per_user: sum, window_days: 2}"))
    for user in ("buyer", "browser"):
        world.request(user, "small")
    world.wait(1)
    world.outcome("buyer", "purchase", 10)
    assert world.result("spend").users == 0
    world.wait(1.5)
    world.outcome("buyer", "purchase", 100)
    world.request("newcomer", "small")
    world.outcome("newcomer", "purchase", 1000)
    assert (world.result("spend").value, world.result("spend").users) == (5, 2)
    assert world.result("purchases").value == 1


def test_a_deciding_window_must_close_before_the_last_look():
    with pytest.raises(InputError, match="max_days: rating counts a user only after 30 days"):
        parse_config(
            CONFIG.replace("{outcome: rating", "{window_days: 30, outcome: rating").encode()
        )


def test_a_ratio_cannot_mix_windows():
    with pytest.raises(InputError, match="cost_per_purchase: both sides of a ratio need the same"):
        parse_config(
            CONFIG.replace("per_user: count}", "per_user: count, window_days: 2}").encode()
        )
