"""Dead letters as the admin API and the commands exchange them."""

from datetime import datetime

from msgspec import Struct


class Letter(Struct, frozen=True):
    id: str
    record: str
    time: datetime | None = None
    origin: str = ""
    reason: str = ""


class LetterList(Struct, frozen=True):
    total: int
    letters: list[Letter]


class Selection(Struct, frozen=True, forbid_unknown_fields=True):
    ids: list[str] | None  # null for all
    records: dict[str, str] = {}  # corrected records, by id


class Replayed(Struct, frozen=True):
    stored: int
    failures: dict[str, str]  # why, by id
