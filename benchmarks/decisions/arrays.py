"""Stands in for ClickHouse, which would take hours over this many experiments.

tests/analysis/test_looks.py plays the same traffic through both, and gets the same looks.
"""

from functools import cached_property

import numpy as np

from shiphold.core.moments import Covariates, Moments, Residuals
from shiphold.storage.population import ArmTally, Tally
from shiphold.storage.traffic import POOLED

_SUMS = {"known_cost": "cost", "errors": "errors"}
_COUNTS = ("requests", "priced_requests", "priceable_requests")


class Store:
    def __init__(self, requests):
        self.requests = requests
        self._made = {}

    def __call__(self, scope, arms):
        key = scope.start, scope.end, scope.covariates_end, bool(arms)
        if key not in self._made:
            self._made[key] = _Traffic(self, scope, arms)
        return self._made[key]


class _Traffic:
    def __init__(self, store, scope, arms):
        requests = store.requests
        self.arms = list(arms or [POOLED])
        self._store, self._scope, self._size = store, scope, len(requests.treated)
        self._rows = slice(*np.searchsorted(requests.time, [scope.start, scope.end]))
        self._user, self._time = requests.user[self._rows], requests.time[self._rows]
        self._arm = requests.treated.astype(int) * bool(arms)
        self._requests = np.bincount(self._user, minlength=self._size).astype(float)
        self._terms, self._tables = {}, {}

    def first_time(self):
        return int(self._time[0]) if len(self._time) else None

    def requests_without_user(self):
        return 0

    def quantiles(self, levels):
        return {
            (arm, term): list(np.quantile(values, each))
            for term, each in levels.items()
            for index, arm in enumerate(self.arms)
            if len(values := self._column(term.name)[self._arm[self._user] == index])
        }

    def tally(self, metrics, cuts, adjusted):
        early = np.zeros(self._size, bool)
        early[self._user[: np.searchsorted(self._time, self._scope.midpoint)]] = True
        arms = {}
        for index, arm in enumerate(self.arms):
            members = (self._arm == index) & (self._requests > 0)
            moments = {m.name: self._moments(m, cuts, index, m in adjusted) for m in metrics}
            counts = members.sum(), early[members].sum(), self._requests[members].sum()
            arms[arm] = ArmTally(*map(int, counts), moments)
        return Tally(arms)

    def residuals(self, lines, cuts, earlier):
        found = {}
        for arm, metric in lines:
            now = self._residuals(arm, metric, lines, cuts)
            if squares := now @ now:
                skewness = (now * now) @ now * np.sqrt(np.count_nonzero(now)) / squares**1.5
                was = earlier[0]._residuals(arm, metric, *earlier[1:]) if earlier else 0 * now
                correlation = (
                    float(now @ was / np.sqrt(squares * (was @ was))) if was.any() else None
                )
                found[arm, metric] = Residuals(float(skewness), correlation)
        return found

    def _residuals(self, arm, metric, lines, cuts):
        result = np.zeros(self._size)
        if line := lines.get((arm, metric)):
            users, table = self.table(metric, cuts, self.arms.index(arm))
            result[users] = np.array(line[:4]) @ table + line[4]
        return result

    def _moments(self, metric, cuts, arm, is_adjusted):
        users, table = self.table(metric, cuts, arm)
        if not len(users):
            return Moments(0, 0.0, 0.0, yes_no=True)
        means = table.mean(axis=1)
        centred = table - means[:, None]
        c, means = (centred @ centred.T / max(1, len(users) - 1)).tolist(), means.tolist()
        covariates = None
        if is_adjusted and self._earlier and metric.quantile is None:
            pairs = (c[2][2], c[3][3]), c[2][3], tuple(c[0][2:]), tuple(c[1][2:])
            covariates = Covariates(tuple(means[2:]), *pairs)
        return Moments(
            *(len(users), means[0], c[0][0], means[1], c[1][1], c[0][1]),
            yes_no=metric.numerator.name == "hallucinated",
            nonzero=int(np.count_nonzero(table[0])),
            imperfect=int(np.count_nonzero(table[0] < table[1])),
            covariates=covariates,
        )

    def table(self, metric, cuts, arm):
        """The arm's users who have a value, and their numerator, denominator and covariates."""
        if metric.name not in self._tables:
            sides = self._sides(metric, cuts)
            before = np.zeros((2, self._size))
            if self._earlier and metric.quantile is None:
                before = self._earlier._sides(metric, cuts)
                before = np.where(np.isnan(before[0]), 0, before)
            table, present = np.vstack([sides, before]), ~np.isnan(sides[0])
            by_arm = (np.flatnonzero(present & (self._arm == i)) for i in range(len(self.arms)))
            self._tables[metric.name] = [(users, table[:, users]) for users in by_arm]
        return self._tables[metric.name][arm]

    def _sides(self, metric, cuts):
        if metric.quantile is not None:
            cut = np.array(cuts[metric.name])[self._arm[self._user]]
            sides = [self._total(self._column(metric.numerator.name) <= cut), self._requests]
        else:
            bottom = self._term(metric.denominator) if metric.denominator else np.ones(self._size)
            sides = [self._term(metric.numerator), bottom]
        return np.where(self._requests > 0, sides, np.nan)

    def _term(self, term):
        if term.name in _COUNTS:
            return self._requests
        if term not in self._terms:
            values = self._column(_SUMS.get(term.name, term.name))
            given = ~np.isnan(values)
            self._terms[term] = self._total(np.where(given, values, 0))
            if term.per_user == "mean":
                with np.errstate(invalid="ignore"):
                    self._terms[term] /= self._total(given)
        return self._terms[term]

    @cached_property
    def _earlier(self):
        earlier = (scope := self._scope.earlier()) and self._store(scope, None)
        return earlier if earlier and earlier.first_time() is not None else None

    def _column(self, name):
        return self._store.requests.values[name][self._rows]

    def _total(self, values):
        return np.bincount(self._user, values, self._size).astype(float)
