"""The quick form of benchmarks/decisions, with bounds of three Monte Carlo errors."""

import math

import numpy as np
import pytest

from benchmarks.decisions import asos, error_rates, watching
from benchmarks.decisions.playing import repeat

pytestmark = pytest.mark.usefixtures("reference_data")


def error(rate, runs):
    return 3 * math.sqrt(rate * (1 - rate) / runs)


def test_no_effect_seldom_ships():
    ships = repeat(error_rates.no_effect, 100, 0.1, "cost_per_request", processes=1)
    assert np.mean(ships) <= 0.025 + error(0.025, 100)


def test_a_guardrail_at_its_margin_seldom_ships():
    ships = repeat(error_rates.at_margin, 100, 0.5, "rating", processes=1)
    assert np.mean(ships) <= 0.05 + error(0.05, 100)


def test_watching_seldom_raises_an_alarm():
    harmed, mismatched = zip(*repeat(watching.alarms, 30, 0.9, processes=1), strict=True)
    assert np.mean(list(map(bool, harmed))) <= 0.05 + error(0.05, 30)
    assert not any(mismatched)


def test_intervals_cover():
    runs = repeat(error_rates.coverage, 300, 0.5, processes=1)
    covered = {name: np.mean([run[name] for run in runs]) for name in runs[0]}
    assert covered.pop("error_rate") >= 0.94
    assert covered == pytest.approx(dict.fromkeys(covered, 0.95), abs=0.01 + error(0.95, 300))


def test_the_plan_has_its_power():
    ships = [run[0] for run in repeat(error_rates.planned_power, 100, 0.5, processes=1)]
    assert np.mean(ships) == pytest.approx(0.8, abs=0.03 + error(0.8, 100))


def test_a_real_experiment_with_a_clear_gain_ships_before_its_end():
    series = asos.read_series()
    results = [asos.replay(series[key]) for key in sorted(series)[:60]]
    agreed = [(day, last) for single, ours, day, last in results if single and ours]
    assert sum(day for day, _ in agreed) < sum(last for _, last in agreed)
