"""Metrics that users define."""

from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from shiphold.core.clock import DAY
from shiphold.core.config.values import Amount, Change, Section
from shiphold.core.metrics import Better, PerUser, Term


class Side(Section):
    """One side of a ratio: a total over the user's requests, another metric, or an outcome."""

    name: str | None = None
    outcome: str | None = Field(default=None, min_length=1)
    per_user: PerUser = "sum"

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if (self.name is None) == (self.outcome is None):
            raise ValueError("write a total such as `cost`, or `{outcome: NAME, per_user: sum}`")
        return self


_NamedSide = Annotated[
    Side, BeforeValidator(lambda value: {"name": value} if isinstance(value, str) else value)
]


class MetricSettings(Section):
    """Either an outcome reduced per user, or a ratio of two totals."""

    outcome: str | None = Field(default=None, min_length=1)
    per_user: PerUser = "mean"
    numerator: _NamedSide | None = None
    denominator: _NamedSide | None = None
    better: Literal[Better, "auto"] = "auto"  # lower for a ratio of a cost or fault, else higher
    window_days: float | None = Field(default=None, gt=0, le=3650)
    cap: Change | None = None  # in the metric's unit, or a percentile such as 99%

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        sides = [side for side in (self.numerator, self.denominator) if side is not None]
        if len(sides) != (2 if self.outcome is None else 0):
            raise ValueError("give either `outcome`, or both `numerator` and `denominator`")
        if sides and (self.window_days or self.cap):
            raise ValueError("put `window_days` or `cap` on an outcome metric, and name that here")
        if self.cap and self.cap.relative and self.cap.size >= 1:
            raise ValueError("write `cap` as a value, or as a percentile below 100%")
        return self

    def term(self) -> Term:
        """For an outcome metric."""
        window = round(self.window_days * DAY) if self.window_days else None
        return capped(Term(str(self.outcome), self.per_user, window), self.cap)


def capped(term: Term, cap: Amount | None) -> Term:
    if cap is None:
        return term
    return replace(term, cap_quantile=cap.size) if cap.relative else replace(term, cap=cap.size)
