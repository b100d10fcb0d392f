import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.stats.meta_analysis import effectsize_smd
from statsmodels.stats.proportion import confint_proportions_2indep

from shiphold.stats import estimates
from shiphold.stats.estimates import Estimate
from shiphold.stats.intervals import score_bounds, welch_bounds
from shiphold.stats.sample_ratio import sample_ratio_p_value
from shiphold.stats.welch import welch
from tests.stats.samples import moments


def mean(values):
    return estimates.ratio(moments(values))


def share(events, users):
    return estimates.rate(moments([1] * events + [0] * (users - events)))


@pytest.mark.parametrize(("n_control", "n_treatment"), [(2, 3), (12, 400), (5000, 900)])
@pytest.mark.parametrize("alpha", [0.05, 0.001])
def test_welch_agrees_with_scipy(n_control, n_treatment, alpha):
    rng = np.random.default_rng(1)
    a, b = rng.lognormal(0, 1, n_control), rng.normal(2, 3, n_treatment)
    expected, test = stats.ttest_ind(b, a, equal_var=False), welch(mean(a), mean(b))
    assert (test.statistic, test.p_value) == pytest.approx(tuple(expected))
    assert test.degrees_of_freedom == pytest.approx(expected.df)
    interval = welch_bounds(mean(a), mean(b), alpha).difference
    assert interval == pytest.approx(tuple(expected.confidence_interval(1 - alpha)))
    hedges, _ = effectsize_smd(b.mean(), b.std(ddof=1), len(b), a.mean(), a.std(ddof=1), len(a))
    assert test.effect_size == pytest.approx(hedges / (1 - 3 / (4 * (len(a) + len(b)) - 9)))


def test_no_variance_is_no_test():
    assert welch(mean([0.1] * 7), mean([0.3] * 7)) is None
    requests = np.arange(1, 50)
    flat = estimates.ratio(moments(requests * 0.0013, requests))
    assert flat.variance == 0


def test_a_ratios_error_is_the_cluster_robust_one():
    rng = np.random.default_rng(2)
    requests = rng.geometric(0.2, 300)
    user = np.repeat(np.arange(300), requests)
    cost = rng.normal(5, 2, 300)[user] + rng.normal(0, 1, len(user))
    fit = sm.OLS(cost, np.ones(len(user))).fit(cov_type="cluster", cov_kwds={"groups": user})
    estimate = estimates.ratio(moments(np.bincount(user, cost), requests))
    assert (estimate.value, estimate.variance) == pytest.approx((fit.params[0], fit.bse[0] ** 2))


@pytest.mark.parametrize(
    "counts", [(56, 70, 48, 80), (0, 250, 9, 2250), (0, 40, 0, 40), (9, 9, 0, 9)]
)
def test_rates_of_users_get_newcombes_interval(counts):
    expected = confint_proportions_2indep(*counts, method="newcomb", alpha=0.1)
    bounds = score_bounds(share(*counts[2:]), share(*counts[:2]), 0.1)
    assert bounds.difference == pytest.approx(expected)


def test_with_no_errors_seen_a_users_many_requests_are_one_trial():
    assert estimates.rate(moments([0] * 100, [20] * 100)).effective_users == pytest.approx(100)


def test_a_first_error_does_not_make_an_arm_look_safer():
    control = estimates.rate(moments([0] * 500, [20] * 500))
    arms = [estimates.rate(moments([1] * n + [0] * (500 - n), [20] * 500)) for n in range(40)]
    worst_cases = [score_bounds(control, arm, 0.1).difference[1] for arm in arms]
    assert min(worst_cases[1:]) > 0.8 * worst_cases[0]


@pytest.mark.parametrize("clustering", [0.01, 1, 100])
def test_score_intervals_cover_rare_clustered_errors(clustering):
    rng = np.random.default_rng(3)

    def arm(users):
        requests = rng.geometric(0.2, users)
        risk = rng.beta(0.005 / clustering, 0.995 / clustering, users)
        return estimates.rate(moments(rng.binomial(requests, risk), requests))

    intervals = [score_bounds(arm(250), arm(2250), 0.05).difference for _ in range(1000)]
    assert np.mean([low <= 0 <= high for low, high in intervals]) >= 0.94


@pytest.mark.parametrize(
    ("control", "treatment"), [(10, 12), (10, -3), (10, 0.1), (-10, -8), (-4, 9)]
)
def test_the_relative_interval_is_fiellers(control, treatment):
    a, b = Estimate(control, 0.5, 50), Estimate(treatment, 0.8, 70)
    critical = stats.t.ppf(0.975, welch(a, b).degrees_of_freedom)

    def excess(change, side):
        scale = 1 + change * np.sign(control)
        return (treatment - scale * control) / np.sqrt(0.8 + scale**2 * 0.5) - side * critical

    expected = [optimize.brentq(excess, -50, 50, args=(side,)) for side in (1, -1)]
    assert welch_bounds(a, b, 0.05).relative == pytest.approx(expected)


def test_a_control_near_zero_has_no_relative_interval():
    assert welch_bounds(Estimate(0.1, 1, 50), Estimate(5, 1, 50), 0.05).relative is None


@given(st.integers(0, 60), st.integers(0, 60), st.floats(0.001, 0.2))
def test_both_intervals_agree_on_zero_and_hold_the_estimate(control, treatment, alpha):
    bounds = score_bounds(share(control, 60), share(treatment, 60), alpha)
    low, high = bounds.difference
    assert -1 - 1e-9 <= low <= (treatment - control) / 60 <= high <= 1 + 1e-9
    if control:
        assert (bounds.relative[0] > 0, bounds.relative[1] < 0) == (low > 0, high < 0)
        assert bounds.relative[0] - 1e-9 <= treatment / control - 1 <= bounds.relative[1]


def test_quantile_intervals_cover_when_a_users_requests_are_alike():
    rng, truth, covered = np.random.default_rng(4), stats.norm.ppf(0.95), []
    for _ in range(1000):
        user = np.repeat(np.arange(1500), rng.geometric(0.2, 1500))
        values = rng.normal(0, 0.8, 1500)[user] + rng.normal(0, 0.6, len(user))
        point = np.quantile(values, 0.95)
        below = moments(np.bincount(user, values <= point), np.bincount(user))
        bounds = np.quantile(values, estimates.quantile_levels(0.95, below))
        error = estimates.quantile(point, tuple(bounds), 1500).variance ** 0.5
        covered.append(abs(point - truth) <= 1.96 * error)
    assert 0.93 <= np.mean(covered) <= 0.97


def test_a_tail_with_too_few_values_has_no_error():
    assert estimates.quantile_levels(0.99, moments([1] * 50, [1] * 50)) is None


def test_sample_ratio_agrees_with_scipy_and_counts_an_empty_arm():
    expected = stats.chisquare([130, 280, 590], [100, 300, 600]).pvalue
    assert sample_ratio_p_value([130, 280, 590], [1, 3, 6]) == pytest.approx(expected)
    assert sample_ratio_p_value([500, 500, 0], [49, 49, 2]) < 0.001
    assert sample_ratio_p_value([0, 0], [1, 1]) is None


def test_the_first_user_of_a_small_arm_is_no_mismatch():
    assert sample_ratio_p_value([0, 1], [99, 1]) == pytest.approx(2 * 0.01)
