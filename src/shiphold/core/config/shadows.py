"""What happens to a request off its path: shadows and capture."""

import re

from pydantic import Field, field_validator

from shiphold.core.config.models import Variant
from shiphold.core.config.values import Change, Name, Names, Seconds, Section, Share


class Shadow(Variant):
    route: Name
    sample: Share
    daily_budget: float = Field(gt=0, le=1e12)  # money per UTC day, over all routers
    concurrency: int = Field(default=32, ge=1, le=10_000)  # per worker
    timeout: Seconds = 300  # for the whole call
    allow_side_effects: bool = False


class CaptureSettings(Section):
    """Keeps a sample of one route's prompts and replies."""

    sample: Share
    retention_days: float = Field(default=30, gt=0, le=3650)
    except_tenants: Names = ()
    redact: dict[Name, str] = {}  # patterns of your own, by the label that replaces them

    @field_validator("redact")
    @classmethod
    def _are_patterns(cls, patterns: dict[str, str]) -> dict[str, str]:
        for label, pattern in patterns.items():
            try:
                matches_nothing = re.compile(pattern).fullmatch("")
            except (re.error, OverflowError) as error:
                raise ValueError(f"{label!r} is not a regular expression: {error}") from None
            if matches_nothing:
                raise ValueError(f"{label!r} matches empty text; make it match a character")
        return patterns


class Comparison(Section):
    """AI against human decisions."""

    margin: Change
