"""Reduces any set of users to moments per arm. Live traffic and files share this SQL."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from shiphold.core.metrics import Metric, Term
from shiphold.core.moments import Moments
from shiphold.storage.database import Database

# What a user's `standing` can be.
COUNTED, CROSSED, FORCED = 0, 1, 2


@dataclass(frozen=True)
class Column:
    """SQL for one number per user (NULL if missing), and for whether it came from yes/no values."""

    value: str
    yes_no: str = "0"


@dataclass
class ArmTally:
    users: int = 0
    early_users: int = 0  # first seen in the first half of the period
    requests: int = 0
    moments: dict[str, Moments] = field(default_factory=dict)


@dataclass
class Tally:
    arms: dict[str, ArmTally]
    crossed_users: int = 0
    forced_users: int = 0


class Population(ABC):
    """In SQL an arm is its position in `arms`, counted from 1."""

    def __init__(self, database: Database, arms: Sequence[str]) -> None:
        self.arms = list(arms)
        self._database = database
        self._parameters: dict[str, Any] = {}
        self._has_excluded: bool | None = None

    @abstractmethod
    def _rows(self) -> str:
        """A SELECT with a row per request: `unit`, `arm_index`, `forced` and what terms read."""

    @abstractmethod
    def _row_value(self, term: Term) -> str:
        """The column of `_rows` that a quantile of `term` is taken over."""

    @abstractmethod
    def _users(self, terms: Sequence[Term], extra: Sequence[str]) -> tuple[str, list[Column]]:
        """A SELECT with a row per user, and how to read each term from it.

        It has `arm_of_user`, `standing`, `requests`, `early`, and the `extra` aggregates.
        """

    _STANDING = (
        f"multiIf(max(forced), {FORCED}, min(arm_index) != max(arm_index), {CROSSED}, {COUNTED})"
    )

    def _bind(self, value: object, kind: str) -> str:
        name = f"p{len(self._parameters)}"
        self._parameters[name] = value
        return f"{{{name}:{kind}}}"

    def _arm_index(self, column: str) -> str:
        positions = list(range(1, len(self.arms) + 1))
        return f"transform({column}, {self._bind(self.arms, 'Array(String)')}, {positions}, 0)"

    def _query(self, sql: str) -> Sequence[Sequence[Any]]:
        return self._database.rows(sql, self._parameters)

    def per_user(self, terms: Sequence[Term], extra: Sequence[str]) -> tuple[str, list[Column]]:
        """What `_users` gives. Run it with `parameters`."""
        return self._users(terms, extra)

    @property
    def parameters(self) -> Mapping[str, Any]:
        return self._parameters

    def quantiles(
        self, levels: Mapping[Term, Sequence[float]]
    ) -> dict[tuple[str, Term], list[float]]:
        """Exact, interpolated as NumPy does. An arm with no values is left out."""
        if not levels:
            return {}
        columns = ", ".join(
            f"count({value}), quantilesExactInclusiveIf({', '.join(map(repr, each))})"
            f"(assumeNotNull({value}), {value} IS NOT NULL)"
            for term, each in levels.items()
            for value in [self._row_value(term)]
        )
        found = {}
        for arm, *cells in self._query(
            f"SELECT arm_index, {columns} FROM ({self._rows()}) {self._only_counted()} "
            "GROUP BY arm_index"
        ):
            for term, values, quantiles in zip(levels, cells[::2], cells[1::2], strict=True):
                if values:
                    found[self.arms[arm - 1], term] = list(quantiles)
        return found

    def _only_counted(self) -> str:
        excluded = (
            f"SELECT unit FROM ({self._rows()}) GROUP BY unit HAVING {self._STANDING} != {COUNTED}"
        )
        if self._has_excluded is None:
            self._has_excluded = bool(self._query(f"SELECT count() FROM ({excluded})")[0][0])
        return f"WHERE unit NOT IN ({excluded})" if self._has_excluded else ""

    def tally(self, metrics: Sequence[Metric], cuts: Mapping[str, Sequence[float]]) -> Tally:
        """One scan for all metrics.

        A quantile metric gets the moments of the share of values at or below its arm's cut.
        """
        extra: list[str] = []
        terms = [
            term
            for metric in metrics
            if metric.quantile is None
            for term in filter(None, (metric.numerator, metric.denominator))
        ]
        terms = list(dict.fromkeys(terms))
        pairs: dict[str, tuple[Column, Column | None]] = {}
        for index, metric in enumerate(metrics):
            if metric.quantile is not None:
                value = self._row_value(metric.numerator)
                cut = f"{self._bind(list(cuts[metric.name]), 'Array(Float64)')}[arm_index]"
                extra += [
                    f"countIf({value} <= {cut}) AS below{index}",
                    f"count({value}) AS of{index}",
                ]
                pairs[metric.name] = Column(f"below{index}"), Column(f"nullIf(of{index}, 0)")
        users, columns = self._users(terms, extra)
        by_term: dict[Term | None, Column] = dict(zip(terms, columns, strict=True))
        for metric in metrics:
            if metric.quantile is None:
                pairs[metric.name] = by_term[metric.numerator], by_term.get(metric.denominator)
        aggregates = "".join(f", {_moments(*pair)}" for pair in pairs.values())
        rows = self._query(
            f"SELECT standing, arm_of_user, count(), countIf(early), sum(requests){aggregates} "
            f"FROM ({users}) GROUP BY standing, arm_of_user"
        )
        return self._read_tally(rows, list(pairs))

    def _read_tally(self, rows: Sequence[Sequence[Any]], metrics: Sequence[str]) -> Tally:
        empty = dict.fromkeys(metrics, Moments(0, 0.0, 0.0))
        tally = Tally({arm: ArmTally(moments=empty) for arm in self.arms})
        for standing, arm, users, early, requests, *cells in rows:
            if standing == CROSSED:
                tally.crossed_users += users
            elif standing == FORCED:
                tally.forced_users += users
            else:
                moments = dict(zip(metrics, map(_read_moments, cells), strict=True))
                tally.arms[self.arms[arm - 1]] = ArmTally(users, early, requests, moments)
        return tally


def _moments(numerator: Column, denominator: Column | None) -> str:
    """The stable aggregates, because sums of squares cancel when the mean dwarfs the spread."""
    sides = [side.value for side in (numerator, denominator) if side]
    # Both sides of a ratio cover the same users.
    present = " AND ".join(f"({side}) IS NOT NULL" for side in sides)
    values = [f"toFloat64(assumeNotNull({side}))" for side in sides]
    parts = [f"countIf({present})", f"minIf(toUInt8(ifNull({numerator.yes_no}, 1)), {present})"]
    for value in values:
        parts += [f"avgIf({value}, {present})", f"varSampStableIf({value}, {present})"]
    if denominator:
        parts.append(f"covarSampStableIf({', '.join(values)}, {present})")
    return f"[{', '.join(f'toFloat64({part})' for part in parts)}]"


def _read_moments(cell: Sequence[float]) -> Moments:
    users, yes_no, mean, variance, *ratio = cell
    if not users:
        return Moments(0, 0.0, 0.0, yes_no=True)
    bottom, bottom_variance, covariance = ratio or (1.0, 0.0, 0.0)
    if users == 1:
        variance = bottom_variance = covariance = 0.0
    return Moments(int(users), mean, variance, bottom, bottom_variance, covariance, bool(yes_no))
