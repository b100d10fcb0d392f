"""False alarms of harm and of sample ratio, when both are checked every five minutes.

The product's tests run at every check at which a plain z test, worked out for all checks at once,
is far enough out that they could fire, and also at a few dozen checks whatever it says.
"""

import numpy as np

from benchmarks.decisions.arrays import Store
from benchmarks.decisions.playing import CHUNK, begin, config
from benchmarks.decisions.traffic import START, Crowd, latency_quantiles, returning
from shiphold.analysis import soundness
from shiphold.analysis.bars import Bar
from shiphold.analysis.live import Reading
from shiphold.analysis.results import compare
from shiphold.analysis.summary import summarise
from shiphold.core.clock import DAY, MINUTE
from shiphold.stats.always_valid import sample_ratio_p_value

CHECKS = START + np.arange(5 * MINUTE, 21 * DAY + 1, 5 * MINUTE)
ALWAYS = np.geomspace(1, len(CHECKS), 25).astype(int) - 1
# No always-valid test here fires below a z of 3.3.
SCREEN = 2.7
GUARDRAILS = {"rating": 1e-9, "hallucination_rate": 1e-9, "latency_p95": 1e-9, "error_rate": 1e-9}


def alarms(rng, share):
    """For each run: the guardrails that were ever called harmed, and any mismatch."""
    goal = {"metric": "cost_per_request", "mde": "10%"}
    life = begin(config(share, goal=goal, guardrails=GUARDRAILS, cuped=False)).life("test")
    return [
        _one(life, returning(rng, Crowd(share=share, days=(0, 21))), share) for _ in range(CHUNK)
    ]


def _one(life, requests, share):
    design, harmed = life.design, set()
    slow = requests.values["latency_ms"] > np.interp(0.95, *latency_quantiles())
    screens = {
        "rating": _harm(requests, -requests.values["rating"], share, is_mean=True),
        "hallucination_rate": _harm(requests, requests.values["hallucinated"], share, is_mean=True),
        "error_rate": _harm(requests, requests.values["errors"], share, is_mean=False),
        "latency_p95": _harm(requests, 1.0 * slow, share, is_mean=False),
    }
    entering = _firsts(requests, np.ones(len(requests.user), bool))
    screens["mismatch"] = np.abs(_split_z(entering, share))
    mismatch = any(
        sample_ratio_p_value([int(each[check]) for each in entering], [1 - share, share])
        < soundness.SAMPLE_RATIO_ALPHA
        for check in np.flatnonzero(screens.pop("mismatch") > SCREEN)
    )
    suspect = {name: z > SCREEN for name, z in screens.items()}
    rows = np.searchsorted(requests.time, CHECKS)
    is_new = np.r_[True, rows[1:] > rows[:-1]]
    for check in sorted({*ALWAYS, *np.flatnonzero(np.any(list(suspect.values()), 0) & is_new)}):
        names = {name for name in suspect if suspect[name][check] or check in ALWAYS} - harmed
        if names:
            traffic = Reading(Store(requests), life, int(CHECKS[check])).traffic
            metrics = [metric for metric in design.guardrails if metric.name in names]
            summary = summarise(traffic, metrics)
            results = (compare(design, summary, each, "new", Bar(2, 0, 0)) for each in metrics)
            harmed |= {result.metric for result in results if result.harmed}
    return harmed, mismatch


def _at_checks(requests, steps):
    return np.r_[0, np.cumsum(steps)][np.searchsorted(requests.time, CHECKS)]


def _firsts(requests, marked):
    """By arm, how many users have had a marked request."""
    rows = np.flatnonzero(marked)
    is_first = np.zeros(len(marked))
    is_first[rows[np.unique(requests.user[rows], return_index=True)[1]]] = 1
    treated = requests.treated[requests.user]
    return [_at_checks(requests, is_first * arm) for arm in (~treated, treated)]


def _split_z(counts, share):
    total = np.maximum(counts[0] + counts[1], 1)
    return (counts[1] - share * total) / np.sqrt(share * (1 - share) * total)


def _harm(requests, values, share, is_mean):
    """The larger of the plain z for a higher value and the z for too many affected users."""
    order, given = np.argsort(requests.user, kind="stable"), ~np.isnan(values)
    user = requests.user[order]
    is_start = np.r_[True, user[1:] != user[:-1]]
    start = np.maximum.accumulate(np.where(is_start, np.arange(len(user)), 0))

    def so_far(steps):
        running = np.cumsum(steps[order])
        return running - (running - steps[order])[start]

    top, bottom = so_far(np.where(given, values, 0)), so_far(1.0 * given)
    if is_mean:
        top, bottom = top / np.maximum(bottom, 1), 1.0 * (bottom > 0)
    steps = np.empty((5, len(user)))
    for row, state in zip(steps, (top, bottom, top**2, top * bottom, bottom**2), strict=True):
        row[order] = state - np.where(is_start, 0, np.roll(state, 1))
    means, variance = [], 0
    with np.errstate(all="ignore"):
        for arm in (~requests.treated[requests.user], requests.treated[requests.user]):
            y, x, yy, xy, xx = (_at_checks(requests, row * arm) for row in steps)
            means.append(y / x)
            variance += (yy - 2 * xy * y / x + xx * (y / x) ** 2) / x**2
        z = np.nan_to_num((means[1] - means[0]) / np.sqrt(variance), posinf=99)
    return np.maximum(z, _split_z(_firsts(requests, values > 0), share))
