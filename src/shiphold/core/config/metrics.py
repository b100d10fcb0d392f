"""Metrics that users define."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from shiphold.core.config.values import Section
from shiphold.core.metrics import Better, PerUser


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
    better: Better | Literal["auto"] = "auto"  # lower for a ratio of a cost or fault, else higher

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        sides = [side for side in (self.numerator, self.denominator) if side is not None]
        if len(sides) != (2 if self.outcome is None else 0):
            raise ValueError("give either `outcome`, or both `numerator` and `denominator`")
        return self
