"""Runs in a virtualenv that has gbstats: the first day on which its sequential test says better.

It reads {"runs": [[day, ...], ...], "cuped": bool, "tunings": [...]}, where a day is control's and
the treatment's [n, sum, sum of squares, earlier sum, earlier sum of squares, sum of products].
"""

import json
import sys

from gbstats.frequentist.tests import SequentialConfig, SequentialTwoSidedTTest
from gbstats.models.statistics import (
    RegressionAdjustedStatistic,
    SampleMeanStatistic,
    compute_theta,
)


def statistics(day, cuped):
    def adjusted(theta):
        return [
            RegressionAdjustedStatistic(
                n,
                SampleMeanStatistic(n, *sums[:2]),
                SampleMeanStatistic(n, *sums[2:4]),
                sums[4],
                theta,
            )
            for n, *sums in day
        ]

    if cuped:
        return adjusted(compute_theta(*adjusted(0)))
    return [SampleMeanStatistic(*arm[:3]) for arm in day]


def first_wins(run, cuped, tunings):
    wins = dict.fromkeys(tunings)
    for number, day in enumerate(run, 1):
        arms = statistics(day, cuped)
        for tuning in [each for each in tunings if wins[each] is None]:
            config = SequentialConfig(
                difference_type="absolute", sequential_tuning_parameter=tuning
            )
            if SequentialTwoSidedTTest(*arms, config).confidence_interval[0] > 0:
                wins[tuning] = number
        if all(wins.values()):
            break
    return list(wins.values())


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    json.dump(
        [first_wins(run, asked["cuped"], asked["tunings"]) for run in asked["runs"]], sys.stdout
    )
