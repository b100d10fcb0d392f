import math

import numpy as np
import pytest
from scipy.stats import nct, t
from statsmodels.stats.power import TTestIndPower
from statsmodels.stats.proportion import samplesize_proportions_2indep_onetail

from shiphold.analysis.planning import rate_baseline
from shiphold.stats import estimates
from shiphold.stats.growth import Growth
from shiphold.stats.intervals import score_bounds, welch_bounds
from shiphold.stats.power import Baseline, Hurdle, Split, provable_changes, users_needed
from tests.stats.samples import moments

EVEN = Split.of([1, 1])


@pytest.mark.parametrize("effect", [0.02, 0.2, 0.8])
def test_a_goal_alone_needs_what_statsmodels_says(effect):
    goal = Hurdle(Baseline(10, 2), effect * 2, is_goal=True, sign=1, tail=0.025)
    expected = TTestIndPower().solve_power(effect, alpha=0.025, power=0.8, alternative="larger")
    assert users_needed([goal], EVEN, 0.8) == pytest.approx(expected, abs=1.5)


def test_an_uneven_split_needs_the_fewest_users_that_give_welchs_test_its_power():
    def power(n):
        degrees = (1 / n + 1 / (9 * n)) ** 2 / (n**-2 / (n - 1) + (9 * n) ** -2 / (9 * n - 1))
        return nct.sf(t.isf(0.025, degrees), degrees, 0.1 / math.sqrt(1 / n + 1 / (9 * n)))

    goal = Hurdle(Baseline(10, 2), 0.2, is_goal=True, sign=1, tail=0.025)
    users = users_needed([goal], Split.of([9, 1]), 0.8)
    assert power(users - 1) < 0.8 <= power(users)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_rate_needs_about_what_statsmodels_says(sign):
    goal = Hurdle(rate_baseline(0.12), 0.012, is_goal=True, sign=sign, tail=0.025)
    expected = samplesize_proportions_2indep_onetail(sign * 0.012, 0.12, 0.8)
    assert users_needed([goal], EVEN, 0.8) == pytest.approx(expected, rel=0.002)


HURDLES = [
    Hurdle(Baseline(10, 8), 1, is_goal=True, sign=-1, tail=0.025),
    Hurdle(Baseline(100, 90), 10, is_goal=False, sign=-1, tail=0.05, relative=True),
    Hurdle(rate_baseline(0.01), 0.012, is_goal=False, sign=-1, tail=0.05),
]


def test_the_planned_users_pass_everything_as_often_as_promised():
    rng, users, passed = np.random.default_rng(5), users_needed(HURDLES, EVEN, 0.8), []
    for _ in range(2000):
        cost = [estimates.ratio(moments(rng.normal(mean, 8, users))) for mean in (10, 9)]
        latency = [estimates.ratio(moments(rng.normal(100, 90, users))) for _ in range(2)]
        errors = [estimates.rate(moments(rng.random(users) < 0.01)) for _ in range(2)]
        passed.append(
            welch_bounds(*cost, 0.05).difference[1] < 0
            and welch_bounds(*latency, 0.1).relative[1] < 0.1
            and score_bounds(*errors, 0.1).difference[1] < 0.012
        )
    assert 0.78 <= np.mean(passed) <= 0.84


def test_the_reverse_question_gives_back_the_stated_change():
    users = users_needed(HURDLES[:1], EVEN, 0.8)
    assert provable_changes(HURDLES[:1], EVEN, 0.8, users) == [pytest.approx(1, rel=0.001)]
    assert provable_changes(HURDLES[:1], EVEN, 0.8, users * 4) == [pytest.approx(0.5, rel=0.01)]


def test_a_change_below_the_least_effect_size_is_out_of_reach():
    goal = Hurdle(Baseline(10, 10), 1, is_goal=True, sign=1, tail=0.025, least_effect_size=0.2)
    assert users_needed([goal], EVEN, 0.8) is None


def test_returning_users_make_growth_slower_than_linear():
    assert Growth.fit(500, 1000, 7).days_until(2000) == pytest.approx(14)
    assert Growth.fit(round(1000 / math.sqrt(2)), 1000, 7).days_until(2000) == pytest.approx(
        28, 0.01
    )
