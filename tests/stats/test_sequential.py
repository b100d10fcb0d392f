import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from statsmodels.stats.multitest import multipletests

from shiphold.stats import always_valid
from shiphold.stats.boundaries import crossing, next_boundary, obrien_fleming, spent
from shiphold.stats.look_plan import forecast
from shiphold.stats.screening import fisher_p_value, q_values


def boundaries(shares, total):
    """For users who come only once, so that looks correlate by their shares of the users."""
    chain, last = (), 0
    for share in shares:
        correlation = math.sqrt(last / share)
        alpha = total(share) - total(last)
        chain += ((correlation, next_boundary(chain, correlation, alpha)),)
        last = share
    return [boundary for _, boundary in chain]


# One-sided Lan-DeMets boundaries for equally spaced looks. The first row is from SeqBounds.jl.
@pytest.mark.parametrize(
    ("total", "published"),
    [
        (lambda t: obrien_fleming(0.05, t), [3.74955, 2.53993, 2.01604, 1.72014]),
        (lambda t: obrien_fleming(0.025, t), [2.9626, 1.9686]),
        (lambda t: obrien_fleming(0.025, t), [4.3326, 2.9631, 2.3590, 2.0141]),
        (lambda t: obrien_fleming(0.025, t), [4.8769, 3.3569, 2.6803, 2.2898, 2.0310]),
        (lambda t: 0.025 * math.log1p((math.e - 1) * t), [2.4380, 2.4268, 2.4101, 2.3966, 2.3859]),
    ],
)
def test_boundaries_are_the_published_ones(total, published):
    shares = np.arange(1, len(published) + 1) / len(published)
    assert boundaries(shares, total) == pytest.approx(published, abs=5e-4)


@given(st.lists(st.tuples(st.floats(0, 0.99), st.floats(1.5, 3.5)), min_size=2, max_size=3))
def test_the_chance_of_any_crossing_is_the_multivariate_normals(chain):
    chain, size = tuple(chain), len(chain)
    matrix = [
        [math.prod(step[0] for step in chain[min(i, j) + 1 : max(i, j) + 1]) for j in range(size)]
        for i in range(size)
    ]
    never = stats.multivariate_normal(cov=matrix, seed=1).cdf([step[1] for step in chain])
    ours = sum(crossing(chain[:index], *step) for index, step in enumerate(chain))
    assert ours == pytest.approx(1 - never, abs=5e-5)


@given(*[st.floats(0, 1)] * 4)
def test_spending_never_falls_and_ends_at_alpha(plan, days, more_plan, more_days):
    assert spent(0.025, plan, days) <= spent(0.025, plan + more_plan, days + more_days) + 1e-15
    assert spent(0.025, plan, 1) == pytest.approx(0.025)


def test_the_forecast_of_power_and_stopping_is_what_random_walks_give():
    looks = tuple((day / 14, day / 21) for day in range(7, 15))
    found, shares = forecast(0.025, 0.8, looks), np.array([share for share, _ in looks])
    bounds = boundaries(shares, lambda share: spent(0.025, share, share * 14 / 21))
    drift = stats.norm.isf(found.tail) + stats.norm.ppf(0.8)
    steps = np.diff(shares, prepend=0)
    walks = np.random.default_rng(2).normal(drift * steps, steps**0.5, (100_000, 8)).cumsum(1)
    ever = np.logical_or.accumulate(walks / shares**0.5 > bounds, axis=1).mean(axis=0)
    assert np.cumsum(found.stops) == pytest.approx(ever, abs=0.005)
    assert ever[-1] == pytest.approx(0.8, abs=0.005)


@pytest.mark.parametrize("users", [30, 1000, 10**7])
def test_a_confidence_sequence_ends_where_its_mixture_reaches_one_over_alpha(users):
    z = stats.norm.isf(always_valid.sequence_alpha(0.05, users) / 2)
    tuning = (-2 * math.log(0.05) + math.log(1 - 2 * math.log(0.05))) / always_valid.TIGHTEST_AT
    mixed = stats.norm.pdf(z, scale=math.sqrt(1 + users * tuning)) / stats.norm.pdf(z)
    assert mixed == pytest.approx(20)


def test_the_sequential_ratio_check_is_the_dirichlet_multinomial_bayes_factor():
    users, shares = [130, 260, 610], np.array([0.1, 0.3, 0.6])
    free = stats.dirichlet_multinomial.pmf(users, always_valid.RATIO_PRIOR * shares, 1000)
    expected = stats.multinomial.pmf(users, 1000, shares) / free
    assert always_valid.sample_ratio_p_value(users, [1, 3, 6]) == pytest.approx(expected)


def test_the_test_for_rare_harm_is_a_mixture_of_binomial_likelihood_ratios():
    prior = stats.beta(always_valid.HARM_PRIOR * 0.3 + 1, always_valid.HARM_PRIOR * 0.7 + 1)
    mixed, _ = integrate.quad(lambda q: stats.binom.pmf(14, 20, q) * prior.pdf(q), 0.3, 1)
    expected = stats.binom.pmf(14, 20, 0.3) * prior.sf(0.3) / mixed
    assert always_valid.excess_p_value(14, 6, 0.3) == pytest.approx(expected)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_watching_for_rare_harm_keeps_its_level_exactly(share):
    quiet = np.array([1.0])  # the chance of each count, with no alarm so far
    for total in range(1, 201):
        quiet = np.convolve(quiet, [1 - share, share])
        quiet *= [
            always_valid.excess_p_value(n, total - n, share) >= 0.05 for n in range(total + 1)
        ]
    assert 0.005 < 1 - quiet.sum() <= 0.05


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_q_values_are_statsmodels(p_values):
    assert q_values(p_values) == pytest.approx(multipletests(p_values, method="fdr_bh")[1])


@given(*[st.integers(0, 40)] * 4)
def test_fishers_test_is_scipys(a, b, c, d):
    expected = stats.fisher_exact([[a, b], [c, d]], alternative="greater").pvalue
    assert fisher_p_value(a, a + b, c, c + d) == pytest.approx(expected)
