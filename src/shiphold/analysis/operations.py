"""What an operator can do to a running experiment."""

from typing import Literal

from msgspec import Struct

from shiphold.analysis import entries
from shiphold.analysis.state import Life
from shiphold.core.assignment import to_buckets
from shiphold.core.config.values import parse_share
from shiphold.core.errors import InputError, suggest

Action = Literal["ramp", "pause", "resume", "stop", "rollback"]


class Arguments(Struct, forbid_unknown_fields=True):
    traffic: str | None = None
    arm: str | None = None


def operate(life: Life, action: Action, arguments: Arguments) -> list[entries.Entry]:
    """The entries that carry it out: none if it is already so, which makes a retry harmless."""
    name = life.name
    if action == "stop":
        return [entries.Stopped(name)] if life.open_arms else []
    if action == "rollback":
        arms = [arm for arm in _treatments(life, arguments.arm) if arm in life.open_arms]
        return [entries.RolledBack(name, arm) for arm in arms]
    if not life.open_arms:
        raise InputError(f"{name!r} has ended. Add an experiment under a new name to test again.")
    if action == "pause":
        return [] if life.paused else [entries.Paused(name)]
    if life.removed:
        raise InputError(f"{name!r} is not in the config file. Put it back first.")
    if action == "resume":
        return [entries.Resumed(name)] if life.paused else []
    try:
        buckets = to_buckets(parse_share(arguments.traffic))
    except ValueError as error:
        raise InputError(f"traffic: {error}.") from None
    return [] if buckets == life.buckets else [entries.Ramped(name, buckets)]


def _treatments(life: Life, arm: str | None) -> list[str]:
    treatments = life.design.treatments
    if arm is not None and arm not in treatments:
        raise InputError(f"{life.name!r} has no treatment arm {arm!r}. {suggest(arm, treatments)}")
    return treatments if arm is None else [arm]
