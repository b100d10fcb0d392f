"""The one error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad input or usage. The message names what is wrong and how to fix it."""


class NotFoundError(InputError):
    """A name that nothing has."""


class MissingKeyError(InputError):
    """A provider's key that the config names and the environment lacks."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a wrong name to the nearest right one, or lists them."""
    names = list(known)
    by_lower = {each.lower(): each for each in names}
    if nearest := get_close_matches(name.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[nearest[0]]!r}?"
    if not names:
        return "There are none yet."
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
