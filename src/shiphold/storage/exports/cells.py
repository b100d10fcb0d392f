"""SQL that reads one cell's text as an id or label, or as a number."""

from collections.abc import Iterable
from enum import IntEnum

TRUE = ("true", "t", "yes", "y", "wahr", "vrai", "verdadero")
FALSE = ("false", "f", "no", "n", "falsch", "faux", "falso")
MISSING = ("", "na", "n/a", "nan", "-nan", "null", "none", "#n/a", "<na>", "\\n")
# Narrower than MISSING and exact in case, since "none" is a fair name for an arm.
MISSING_TEXTS = ("", "NA", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N")

_SPACE = r"[\s\x{A0}\x{2009}\x{202F}\x{200B}\x{FEFF}]"
_UNIT = r"%|(?:US|[ACR])?\p{Sc}|USD|EUR|GBP|CHF"
_GROUPED = r"^[-+]?[1-9]\d{0,2}(?:MARK\d{2,3})*MARK\d{3}"


class Text(IntEnum):
    FINE = 0
    MISSING = 1
    ROUNDED = 2
    NOT_UTF8 = 3
    LINE_BREAK = 4


class Number(IntEnum):
    NEUTRAL = 0  # missing, or zero
    WHOLE = 1
    POINT = 2
    COMMA = 3
    POINT_OR_THOUSANDS = 4  # 1.234
    COMMA_OR_THOUSANDS = 5  # 1,234
    UNREADABLE = 6


def literal(text: str) -> str:
    """One of our own constants as an SQL string."""
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def needs_reading(cell: str) -> str:
    """A quick test that holds for every cell that `text` changes or `text_fault` refuses."""
    return f"(NOT isValidUTF8({cell}) OR {_is_unusual(cell)} OR {cell} IN {_list(MISSING_TEXTS)})"


def text(cell: str) -> str:
    unwrapped = _replace(trimmed(cell), r'^="(.*)"$', r"\1")
    # Three zeros stay: 1.000 may be a thousand.
    whole = _replace(unwrapped, r"^(0|-?[1-9]\d{0,14})[.,](?:00?|0{4,})$", r"\1")
    return f"if({_is_unusual(cell)}, {whole}, {cell})"


def text_fault(value: str) -> str:
    """The `Text` of what `text` gave."""
    rounded = _matches(value, r"^-?(?:\d+(?:[.,]\d+)?[eE]\+\d+|\d{16,}\.0)$")
    return f"""multiIf(
        {value} IN {_list(MISSING_TEXTS)}, {Text.MISSING},
        NOT isValidUTF8({value}), {Text.NOT_UTF8},
        position({value}, '\\n') > 0, {Text.LINE_BREAK},
        ({value} LIKE '%+%' OR endsWith({value}, '.0')) AND {rounded}, {Text.ROUNDED},
        {Text.FINE})"""


def trimmed(cell: str) -> str:
    return f"replaceRegexpAll({cell}, {literal(f'^{_SPACE}+|{_SPACE}+$')}, '')"


def number_steps(cell: str, name: str) -> list[str]:
    """SELECT lists, each over the one before, that end in x{name}, form{name} and unit{name}.

    A decimal mark that could also group thousands is read as a decimal mark, and `form` says so.
    """
    quick, slow, spelled, value = (f"{step}{name}" for step in ("quick", "slow", "spelled", "x"))
    words = [*TRUE, *FALSE, *MISSING]
    digits = ["1"] * len(TRUE) + ["0"] * len(FALSE) + ["nan"] * len(MISSING)

    def word(source: str, otherwise: str) -> str:
        return f"transform(lower({source}), {_list(words)}, {_list(digits)}, {otherwise})"

    def parsed(source: str) -> str:
        return f"toFloat64OrNull(replaceOne({source}, ',', '.'))"

    def ambiguous(mark: str) -> str:
        return (
            f"position({spelled}, '{mark}') + 3 = length({spelled}) AND abs({value}) >= 1 "
            f"AND abs({value}) < 1000 AND positionCaseInsensitive({spelled}, 'e') = 0"
        )

    tidy = word(trimmed(cell), _without_formatting(cell))
    return [
        f"if({parsed(cell)} IS NULL, {word(cell, cell)}, {cell}) AS {quick}",
        f"{parsed(quick)} IS NULL AS {slow}",
        f"if({slow}, {tidy}, {quick}) AS {spelled}, toLowCardinality("
        f"if({slow}, extract({cell}, {literal(_UNIT)}), '')) AS unit{name}",
        f"ifNull({parsed(spelled)}, inf) AS {value}",
        f"""multiIf(
            isInfinite({value}), {Number.UNREADABLE},
            isNaN({value}) OR {value} = 0, {Number.NEUTRAL},
            position({spelled}, '.') > 0,
                if({ambiguous(".")}, {Number.POINT_OR_THOUSANDS}, {Number.POINT}),
            position({spelled}, ',') > 0,
                if({ambiguous(",")}, {Number.COMMA_OR_THOUSANDS}, {Number.COMMA}),
            {Number.WHOLE}) AS form{name}""",
    ]


def _without_formatting(cell: str) -> str:
    """Digits, a sign and at most one mark, for a number that was formatted for display."""
    bare = f"replaceOne({trimmed(cell)}, '\u2212', '-')"
    bare = _replace(bare, r'^="(.*)"$', r"\1")
    bare = _replace(bare, rf"^([-+(]?)(?:{_UNIT}){_SPACE}*([-(]?[\d.,].*)$", r"\1\2")
    bare = _replace(bare, rf"^(.*[\d)]){_SPACE}*(?:{_UNIT})(\)?)$", r"\1\2")
    bare = _replace(bare, r"^\((.*)\)$", r"-\1")
    spaced = rf"(?:{_SPACE}|['\x{{2019}}])"
    # Marks that can only group thousands show which the decimal mark is, so one is written.
    point = f"concat(replaceAll({bare}, ',', ''), if({bare} LIKE '%.%', '', '.0'))"
    comma = f"concat(replaceAll({bare}, '.', ''), if({bare} LIKE '%,%', '', ',0'))"
    return f"""multiIf(
        {_is_plain(bare)}, {bare},
        {_matches(bare, _GROUPED.replace("MARK", ",") + _fraction("[.]"))}, {point},
        {_matches(bare, _GROUPED.replace("MARK", "[.]") + _fraction(","))}, {comma},
        {_matches(bare, _GROUPED.replace("MARK", spaced) + _fraction("[.,]"))},
            replaceRegexpAll({bare}, {literal(spaced)}, ''),
        {bare})"""


def _is_plain(cell: str) -> str:
    return f"toFloat64OrNull(replaceOne({cell}, ',', '.')) IS NOT NULL"


def _fraction(mark: str) -> str:
    return rf"(?:{mark}\d+)?$"


def _is_unusual(cell: str) -> str:
    return _matches(cell, r"[^!-*\-/-<>-~]")


def _matches(cell: str, pattern: str) -> str:
    return f"match({cell}, {literal(pattern)})"


def _replace(cell: str, pattern: str, replacement: str) -> str:
    return f"replaceRegexpOne({cell}, {literal(pattern)}, {literal(replacement)})"


def _list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(literal, texts))}]"
