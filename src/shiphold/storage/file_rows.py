"""The users of an exported file."""

from collections.abc import Mapping, Sequence

from shiphold.core.metrics import Metric, Term
from shiphold.storage.database import Database
from shiphold.storage.exports import Export
from shiphold.storage.moment_sql import Column
from shiphold.storage.population import COUNTED, Population


def arms_in(database: Database, export: Export, limit: int) -> list[str]:
    """The distinct values of the export's first text column."""
    sql = f"SELECT DISTINCT t0 FROM ({export.sql}) LIMIT {limit}"
    return sorted(arm for (arm,) in database.rows(sql, export.parameters))


class FileRows(Population):
    """`export` has the arm as its first text, then the user if there is one, and `columns`."""

    def __init__(
        self,
        database: Database,
        export: Export,
        arms: Sequence[str],
        columns: Sequence[str],
        has_user: bool,
        covariates: Mapping[str, Metric],
    ) -> None:
        super().__init__(database, arms)
        self._parameters |= export.parameters
        self._export = export
        self._columns = list(columns)
        self._has_user = has_user
        self._earlier = covariates
        self._arm = self._arm_index("t0")
        if not has_user:
            self._has_excluded = False

    def one_sided(self, ratio: Metric) -> int:
        """The rows that have a value for only one side."""
        top, bottom = map(self._row_value, ratio.terms)
        sql = f"SELECT countIf(isNull({top}) != isNull({bottom})) FROM ({self._export.sql})"
        return int(self._database.rows(sql, self._export.parameters)[0][0])

    def _rows(self) -> str:
        unit = "k1" if self._has_user else "0"
        head = f"{unit} AS unit, {self._arm} AS arm_index, 0 AS forced"
        return f"SELECT {head}, * FROM ({self._export.sql})"

    def _row_value(self, term: Term) -> str:
        return f"v{self._columns.index(term.name)}"

    def _covariates(self, metric: Metric) -> list[Term]:
        return self._earlier[metric.name].terms if metric.name in self._earlier else []

    def _users(self, terms: Sequence[Term], extra: Sequence[str]) -> tuple[str, list[Column]]:
        values = [self._row_value(term) for term in terms]
        columns = [Column(f"x{i}", f"yes_no{i}") for i in range(len(terms))]
        if not self._has_user and not extra:
            # Each row is a user, so there is nothing to group.
            cells = [f"{v} AS x{i}, {v} IN (0, 1) AS yes_no{i}" for i, v in enumerate(values)]
            head = f"arm_index AS arm_of_user, {COUNTED} AS standing, 1 AS requests, 0 AS early"
            return f"SELECT {', '.join([head, *cells])} FROM ({self._rows()})", columns
        cells = [
            f"{'avg' if term.per_user == 'mean' else 'sum'}({v}) AS x{i}, "
            f"min({v} = 0 OR {v} = 1) AS yes_no{i}"
            for i, (term, v) in enumerate(zip(terms, values, strict=True))
        ]
        head = (
            f"min(arm_index) AS arm_of_user, {self._STANDING} AS standing, count() AS requests, "
            "0 AS early"
        )
        key = "unit" if self._has_user else "rowNumberInAllBlocks()"
        sql = f"SELECT {', '.join([head, *cells, *extra])} FROM ({self._rows()}) GROUP BY {key}"
        return sql, columns
