"""The question and the answer of `shiphold aa`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class Resplit(Struct, frozen=True, forbid_unknown_fields=True):
    route: str
    days: Annotated[float, Meta(gt=0, le=3650)] = 7
    runs: Annotated[int, Meta(ge=20, le=10_000)] = 400
    share: Annotated[float, Meta(gt=0, lt=1)] = 0.5  # of users, in the pretended treatment
    unit: Literal["user", "tenant"] = "user"


class MetricAlarms(Struct, frozen=True):
    metric: str
    runs: int  # in which it could be tested
    falsely_better: int
    falsely_worse: int
    is_sound: bool


class FalseAlarms(Struct, frozen=True):
    asked: Resplit
    users: int
    metrics: list[MetricAlarms]
