"""The users of an experiment or a route, from recorded interactions and outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from shiphold.core.metrics import Term
from shiphold.storage.database import Database
from shiphold.storage.population import Column, Population

POOLED = "all"

_NOBODY = "cityHash64('')"
_TOKENS = "toUInt64(input_tokens) + output_tokens"
_REQUESTS = "countIf(status != 'assigned')"


def _scaled_total(value: str) -> str:
    """Paid work of unknown size counts as the user's average, and never as zero."""
    unknown = f"countIf(billable AND status != 'assigned' AND {value} IS NULL)"
    scaled = f"sum({value}) * (1 + {unknown} / count({value}))"
    return f"if({unknown} = 0, toFloat64(ifNull(sum({value}), 0)), {scaled})"


def _billable(value: str) -> str:
    return f"nullIf(countIf({value} IS NOT NULL OR billable AND status != 'assigned'), 0)"


_TOTALS = {
    "requests": _REQUESTS,
    "errors": "countIf(status NOT IN ('ok', 'assigned'))",
    "refusals": "countIf(refused)",
    "latency_total": "sum(latency_ms)",
    "timed_requests": "count(latency_ms)",
    "known_cost": "sum(cost)",
    "priced_requests": "count(cost)",
    "priceable_requests": _billable("cost"),
    "known_tokens": f"sum({_TOKENS})",
    "metered_requests": f"count({_TOKENS})",
    "meterable_requests": _billable(_TOKENS),
    "cost": _scaled_total("cost"),
    "tokens": _scaled_total(_TOKENS),
    "input_tokens": _scaled_total("input_tokens"),
    "output_tokens": _scaled_total("output_tokens"),
}

# Over the array of a user's values.
_PER_USER = {
    "mean": Column("if(empty({0}), NULL, arrayAvg({0}))", "arrayAll(v -> v IN (0, 1), {0})"),
    "sum": Column("arraySum({0})", "arraySum({0}) IN (0, 1)"),
    "count": Column("length({0})", "length({0}) <= 1"),
    "any": Column("arrayExists(v -> v != 0, {0})", "1"),
}


@dataclass(frozen=True)
class Lull:
    """A period in which only users below `buckets` were enrolled. In a pause that is nobody."""

    start: int
    end: int
    buckets: int


@dataclass(frozen=True)
class Scope:
    route: str
    experiment: str | None  # None takes all the route's traffic
    unit: Literal["user", "tenant"]
    start: int
    end: int
    midpoint: int
    lulls: tuple[Lull, ...] = ()


class Traffic(Population):
    """Without `arms`, all users form the one arm POOLED, which hides any difference."""

    def __init__(self, database: Database, scope: Scope, arms: Sequence[str] | None) -> None:
        super().__init__(database, arms or [POOLED])
        self._scope = scope
        self._unit = {"user": "user_key", "tenant": "tenant_key"}[scope.unit]
        self._arm = self._arm_index("arm") if arms else "1"
        self._end = self._bind(scope.end, "Int64")
        self._on_route = (
            f"route = {self._bind(scope.route, 'String')} "
            f"AND time_us >= {self._bind(scope.start, 'Int64')} AND time_us < {self._end}"
        )
        conditions = [self._on_route, f"{self._unit} != {_NOBODY}", f"{self._arm} != 0"]
        if scope.experiment is not None:
            conditions.append(f"experiment = {self._bind(scope.experiment, 'String')}")
        self._in_scope = " AND ".join([*conditions, self._was_enrolled("time_us", "bucket")])

    def requests_without_user(self) -> int:
        sql = (
            f"SELECT {_REQUESTS} FROM interactions FINAL "
            f"WHERE {self._on_route} AND experiment = '' AND {self._unit} = {_NOBODY}"
        )
        return int(self._query(sql)[0][0])

    def first_time(self) -> int | None:
        sql = f"SELECT minOrNull(time_us) FROM interactions WHERE {self._in_scope}"
        first: int | None = self._query(sql)[0][0]
        return first

    def _was_enrolled(self, time: str, bucket: str) -> str:
        if not self._scope.lulls:
            return "1"
        lulls = [(lull.start, lull.end, lull.buckets) for lull in self._scope.lulls]
        return (
            f"NOT arrayExists(l -> {time} >= l.1 AND {time} < l.2 AND {bucket} >= l.3, "
            f"{self._bind(lulls, 'Array(Tuple(Int64, Int64, UInt16))')})"
        )

    def _rows(self) -> str:
        return (
            f"SELECT {self._unit} AS unit, {self._arm} AS arm_index, * "
            f"FROM interactions FINAL WHERE {self._in_scope}"
        )

    def _row_value(self, term: Term) -> str:
        return {"latency_ms": "latency_ms", "ttft_ms": "ttft_ms"}[term.name]

    def _users(self, terms: Sequence[Term], extra: Sequence[str]) -> tuple[str, list[Column]]:
        outcomes = list(dict.fromkeys(term.name for term in terms if term.per_user))
        totals, columns = list(extra), []
        for index, term in enumerate(terms):
            if term.per_user is None:
                totals.append(f"{_TOTALS[term.name]} AS total{index}")
                columns.append(Column(f"total{index}"))
            else:
                values, reduce = f"values{outcomes.index(term.name)}", _PER_USER[term.per_user]
                columns.append(Column(reduce.value.format(values), reduce.yes_no.format(values)))
        users = f"""
            SELECT unit, min(arm_index) AS arm_of_user, {self._STANDING} AS standing,
                {_REQUESTS} AS requests, min(time_us) AS exposed, any(bucket) AS user_bucket,
                exposed < {self._bind(self._scope.midpoint, "Int64")} AS early
                {"".join(f", {total}" for total in totals)}
            FROM ({self._rows()}) GROUP BY unit
        """
        return (self._with_outcomes(users, outcomes) if outcomes else users), columns

    def _with_outcomes(self, users: str, names: Sequence[str]) -> str:
        """Joined at read time, so the order in which events arrived does not matter."""
        # A timestamp in whole seconds cannot be ordered within the second of first exposure.
        after_exposure = "(t >= exposed OR t % 1000000 = 0 AND t > exposed - 1000000)"
        counts = f"linked OR {after_exposure} AND {self._was_enrolled('t', 'user_bucket')}"
        values = ", ".join(
            f"arrayFilter((v, t, linked) -> {counts}, o{i}.1, o{i}.2, o{i}.3) AS values{i}"
            for i in range(len(names))
        )
        gathered = ", ".join(
            f"groupArrayIf((value, time_us, linked), name = {self._bind(name, 'String')}) AS o{i}"
            for i, name in enumerate(names)
        )
        return f"""
            SELECT users.*, {values}
            FROM ({users}) AS users
            LEFT JOIN (SELECT owner, {gathered} FROM ({self._outcomes(names)}) GROUP BY owner) AS o
            ON users.unit = o.owner
        """

    def _outcomes(self, names: Sequence[str]) -> str:
        """An outcome that names a known request belongs to it. Any other belongs to its user."""
        named = f"name IN {self._bind(list(names), 'Array(String)')}"
        requests = f"""
            SELECT request_key AS known_key, 1 AS known, max({self._in_scope}) AS linked,
                anyIf({self._unit}, {self._in_scope}) AS linked_unit
            FROM interactions
            WHERE request_key IN (SELECT request_key FROM outcomes WHERE {named})
            GROUP BY request_key
        """
        stated, members = "user_key", ""
        if self._scope.unit == "tenant":
            stated = f"if(tenant_key != {_NOBODY}, tenant_key, member_of)"
            members = f"""
                LEFT JOIN (
                    SELECT user_key AS member, min(tenant_key) AS member_of FROM interactions
                    WHERE {self._on_route} AND user_key != {_NOBODY} AND tenant_key != {_NOBODY}
                    GROUP BY user_key HAVING member_of = max(tenant_key)
                ) AS members ON outcome.user_key = members.member
            """
        return f"""
            SELECT name, value, time_us, linked, if(linked, linked_unit, {stated}) AS owner
            FROM (
                SELECT name, value, time_us, user_key, tenant_key, request_key
                FROM outcomes FINAL WHERE {named} AND time_us < {self._end}
            ) AS outcome
            LEFT JOIN ({requests}) AS request ON outcome.request_key = request.known_key
            {members}
            WHERE linked OR NOT known
        """
