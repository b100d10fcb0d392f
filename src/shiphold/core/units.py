"""Numbers as people read them."""

import math

from shiphold.core.metrics import Unit


def number(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits, and no exponent at any everyday size."""
    if value == 0:
        return "0"
    magnitude = math.floor(math.log10(abs(value)))
    if not -9 <= magnitude < 15:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"


def quantity(value: float, unit: Unit) -> str:
    if unit == "share":
        return f"{number(value * 100)}%"
    return number(value, 4 if unit == "" else 3) + (" ms" if unit == "ms" else "")


def size(value: float, unit: Unit, relative: bool) -> str:
    """The size of a change. A share moves by points, so that % always means relative."""
    scaled = value * 100 if relative or unit == "share" else value
    text = number(scaled)
    if "." in text and "e" not in text:
        text = text.rstrip("0").rstrip(".")
    return text + ("%" if relative else {"share": " pts", "ms": " ms"}.get(unit, ""))


def change(value: float, unit: Unit, relative: bool) -> str:
    return ("+" if value > 0 else "") + size(value, unit, relative)


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def duration(days: float) -> str:
    for noun, per_day in (("day", 1), ("hour", 24), ("minute", 1440)):
        if days * per_day >= 1:
            return count(math.ceil(days * per_day - 0.05), noun)
    return count(max(1, math.ceil(days * 86400)), "second")
