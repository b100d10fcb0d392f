"""Replays ASOS's 78 real experiments (Liu et al., NeurIPS 2021) through the daily looks.

SHIPHOLD_REFERENCE_DATA=... python -m benchmarks.decisions.asos

Each series is one metric of one variant, taken as a goal where higher is better. Its real length is
`max_days` and its final users are the plan. The data has no users, so the correlation between looks
is the product's assumed one, and there is no CUPED.
"""

import csv
import gzip
import math
import os
from collections import Counter, defaultdict
from pathlib import Path

from msgspec.structs import replace

from shiphold.analysis.bars import set_bars
from shiphold.analysis.design import MOST_DAILY_LOOKS, Design
from shiphold.analysis.rule import Course, decide
from shiphold.analysis.summary import from_tally
from shiphold.core.metrics import Metric, Term
from shiphold.core.moments import Moments
from shiphold.core.readout import Progress
from shiphold.storage.population import ArmTally, Tally

GOAL = Metric("goal", Term("goal", "mean"))
MIN_DAYS = 7


def read_series():
    """For each series, its last row of each day."""
    series = defaultdict(dict)
    path = Path(os.environ["SHIPHOLD_REFERENCE_DATA"], "asos-experiments/asos.csv.gz")
    with gzip.open(path, "rt") as file:
        rows = [row for row in csv.DictReader(file) if all(row.values())]
    for row in sorted(rows, key=lambda row: float(row["time_since_start"])):
        if float(row["variance_c"]) > 0 < float(row["variance_t"]):
            day = math.ceil(round(float(row["time_since_start"]), 6))
            series[row["experiment_id"], row["variant_id"], row["metric_id"]][day] = row
    return series


def _summary(row):
    arms = {}
    for arm in "ct":
        users = int(float(row[f"count_{arm}"]))
        moments = Moments(users, float(row[f"mean_{arm}"]), float(row[f"variance_{arm}"]))
        arms[arm] = ArmTally(users, 0, users, {"goal": moments})
    return from_tally(Tally(arms), [GOAL])


def replay(days):
    """Whether one look at the end says better, whether the looks do, and the day that they stop."""
    last = max(days)
    final = _summary(days[last])
    weights = {arm: final.users(arm) for arm in "ct"}
    design = Design("asos", weights, GOAL, None, {}, min_effect_size=0, max_days=last)
    single = decide(design, final).results[0].verdict == "better"
    looks = []
    spacing = math.ceil((last - MIN_DAYS) / MOST_DAILY_LOOKS)
    for day in [day for day in days if day >= min(MIN_DAYS, last)]:
        if looks and day < min(last, looks[-1].progress.days + spacing):
            continue
        summary = _summary(days[day])
        share = summary.users("t") / final.users("t")
        look = decide(design, summary, Course(set_bars(design, summary, looks, share, day)))
        if look.results[0].verdict == "better":
            return single, True, day, last
        looks.append(replace(look, progress=Progress(day, MIN_DAYS, last, None, None, None)))
    return single, False, last, last


def main():
    results = [replay(days) for days in read_series().values()]
    kinds = Counter((single, ours) for single, ours, _, _ in results)
    agreed = [(day, last) for single, ours, day, last in results if single and ours]
    saved, whole = sum(last - day for day, last in agreed), sum(last for _, last in agreed)
    print(f"{len(results)} series")
    print(f"both Hold: {kinds[False, False]}")
    print(f"both Ship: {len(agreed)}, {saved / len(agreed):.1f} days sooner ({saved / whole:.0%})")
    print(f"only a single look at the end ships: {kinds[True, False]}")
    print(f"only the daily looks ship: {kinds[False, True]}")


if __name__ == "__main__":
    main()
