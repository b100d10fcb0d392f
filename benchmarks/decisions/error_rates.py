"""How often the product is wrong, and whether it has the power that it plans for.

SHIPHOLD_REFERENCE_DATA=... python -m benchmarks.decisions.error_rates
"""

import argparse
import math

import numpy as np

from benchmarks.decisions import watching
from benchmarks.decisions.arrays import Store
from benchmarks.decisions.playing import CHUNK, begin, config, is_hopeless, play, repeat
from benchmarks.decisions.traffic import (
    MEAN_COST,
    START,
    Crowd,
    Effects,
    latency_quantiles,
    returning,
)
from shiphold.analysis.design import Design
from shiphold.analysis.examiner import Examiner
from shiphold.analysis.live import Reading
from shiphold.analysis.missing import Missing
from shiphold.analysis.results import compare
from shiphold.core.clock import DAY

SHARES = (0.5, 0.9, 0.1)  # of users in the treatment
PLANNED = 3100  # users in all, who are in by about day 14
MARGINS = {
    "rating": (0.15, Effects(cost=0.3, rating=-0.15)),
    "hallucination_rate": (0.02, Effects(cost=0.3, hallucinated=0.02)),
    "latency_p95": ("15%", Effects(cost=0.3, latency=1.15)),
}


def _ships(rng, share, effects, **settings):
    state = begin(config(share, users_per_arm=round(PLANNED * min(share, 1 - share)), **settings))
    crowd = Crowd(share=share, effects=effects)
    return [bool(play(state, Store(returning(rng, crowd))).shipped) for _ in range(CHUNK)]


def no_effect(rng, share, goal):
    return _ships(rng, share, Effects(), goal={"metric": goal, "mde": "10%"})


def at_margin(rng, share, guardrail):
    margin, effects = MARGINS[guardrail]
    goal = {"metric": "cost_per_request", "mde": "50%"}
    return _ships(rng, share, effects, goal=goal, guardrails={guardrail: margin})


def coverage(rng, share):
    """At day 14, with a real effect on each metric but the error rate."""
    effects = Effects(cost=0.9, latency=1.1, rating=-0.1)
    truths = {
        "rating": -0.1,
        "cost_per_request": -0.1 * MEAN_COST,
        "latency_p95": 0.1 * np.interp(0.95, *latency_quantiles()),
        "error_rate": 0,
    }
    settings = config(share, goal={"metric": "rating", "mde": 0.1}, metrics=list(truths))
    life, results = begin(settings).life("test"), []
    metrics = [life.config.metric(name) for name in truths]
    for _ in range(CHUNK):
        store = Store(returning(rng, Crowd(share=share, effects=effects, days=(-14, 14))))
        summary = Reading(store, life, START + 14 * DAY).summary
        found = (
            compare(Design("", life.design.weights, metric, None, {}), summary, metric, "new")
            for metric in metrics
        )
        # An interval that was not given makes no claim, but counts as a miss all the same.
        results.append(
            {
                each.metric: each.decision_ci_low is not None
                and each.decision_ci_low <= truths[each.metric] <= each.decision_ci_high
                for each in found
            }
        )
    return results


def planned_power(rng, share):
    """The service sizes it from 35 days of other traffic, for a goal and a guardrail together.

    For each run: whether it shipped by the look that had the planned users, and whether it was
    called hopeless at a look and shipped after all.
    """
    scale = math.sqrt(0.25 / (share * (1 - share)))
    mde, margin = round(0.1 * scale, 3), round(0.11 * scale, 3)
    goal = {"metric": "cost_per_request", "mde": f"{mde:.1%}"}
    state = begin(config(share, goal=goal, guardrails={"rating": margin}))
    history = Store(returning(rng, Crowd(share=share, days=(-35, 0))))
    state = state.after(
        START, Examiner(history).due(state.life("test"), START, lambda _: Missing())
    )
    crowd, results = Crowd(share=share, effects=Effects(cost=1 - mde)), []
    for _ in range(CHUNK):
        life = play(state, Store(returning(rng, crowd)))
        looks = [each.readout for each in life.looks]
        planned = next((look.look for look in looks if look.progress.share >= 1), len(looks))
        given_up = any(map(is_hopeless, looks))
        shipped = bool(life.shipped)
        results.append((shipped and len(looks) <= planned, shipped, given_up and shipped))
    return results


def rows(runs, only, processes=None):
    """Each row's name, and its rate at each of SHARES."""

    def each_share(trial, *arguments):
        return [repeat(trial, runs, share, *arguments, processes=processes) for share in SHARES]

    def rates(results, pick=lambda result: result):
        return [float(np.mean([pick(result) for result in case])) for case in results]

    if "null" in only:
        for goal in ("cost_per_request", "rating"):
            yield f"Ship with no effect on {goal}", rates(each_share(no_effect, goal))
    if "margin" in only:
        for name in MARGINS:
            yield f"Ship with {name} at its margin", rates(each_share(at_margin, name))
    if "alarms" in only:
        results = each_share(watching.alarms)
        yield "harm alarm on any guardrail", rates(results, lambda each: bool(each[0]))
        for name in watching.GUARDRAILS:
            yield f"  on {name}", rates(results, lambda each, name=name: name in each[0])
        yield "sample ratio alarm", rates(results, lambda each: each[1])
    if "coverage" in only:
        results = each_share(coverage)
        for name in results[0][0]:
            yield f"95% interval covers {name}", rates(results, lambda each, name=name: each[name])
    if "power" in only:
        results = each_share(planned_power)
        names = ("Ship with the planned users (80%)", "Ship by day 21", "hopeless, then Ship")
        for index, name in enumerate(names):
            yield name, rates(results, lambda each, index=index: each[index])


def main():
    cases = ["null", "margin", "alarms", "coverage", "power"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    splits = "".join(f"{f'{1 - share:.0%}/{share:.0%}':>10}" for share in SHARES)
    print(f"{f'{options.runs:,} runs each; control/treatment':<48}{splits}")
    for name, rates in rows(options.runs, options.only, options.processes):
        print(f"{name:<48}{''.join(f'{rate:>10.2%}' for rate in rates)}", flush=True)


if __name__ == "__main__":
    main()
