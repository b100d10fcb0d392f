"""The readout of an exported file, by the same SQL and rule as a live experiment."""

import dataclasses
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from shiphold.analysis.design import Design
from shiphold.analysis.rule import decide
from shiphold.analysis.summary import summarise
from shiphold.core.config import Amount
from shiphold.core.config.metrics import capped
from shiphold.core.errors import InputError, suggest
from shiphold.core.metrics import Better, Metric, Term
from shiphold.core.readout import Note, Readout
from shiphold.core.units import count
from shiphold.storage.database import Database
from shiphold.storage.exports import column_names, open_export
from shiphold.storage.file_rows import FileRows, arms_in

MAX_ARMS = 20


@dataclass(frozen=True, kw_only=True)
class FileQuestion:
    path: Path
    user: str | None
    arm: str
    control: str
    metrics: Sequence[str]  # the first is the goal
    guardrails: dict[str, Amount]
    lower_is_better: Sequence[str]
    covariates: dict[str, str]  # by metric
    caps: dict[str, Amount]
    weights: dict[str, float]  # equal if empty
    mde: Amount | None
    alpha: float
    min_effect_size: float | None
    decimal: Literal[".", ","] | None


def analyze_file(question: FileQuestion) -> Readout:
    names = list(dict.fromkeys([*question.metrics, *question.guardrails]))
    _check(question, names)
    with Database() as database:
        available = column_names(database, question.path)
        metrics = {name: _metric(name, available, question.lower_is_better) for name in names}
        metrics |= {name: _capped(metrics[name], cap) for name, cap in question.caps.items()}
        earlier = {name: _metric(each, available, ()) for name, each in question.covariates.items()}
        for name, covariate in earlier.items():
            _check_covariate(metrics[name], covariate)
        every = (*metrics.values(), *earlier.values())
        columns = list(dict.fromkeys(term.name for metric in every for term in metric.terms))
        texts = [question.arm, *filter(None, [question.user])]
        with open_export(
            database, question.path, texts=texts, numbers=columns, decimal=question.decimal
        ) as export:
            design = Design(
                question.path.name,
                _weights(question, arms_in(database, export, MAX_ARMS + 1)),
                metrics[names[0]],
                question.mde,
                {metrics[name]: margin for name, margin in question.guardrails.items()},
                tuple(metrics[name] for name in names[1:] if name not in question.guardrails),
                alpha=question.alpha,
                min_effect_size=question.min_effect_size,
            )
            rows = FileRows(
                database, export, list(design.weights), columns, len(texts) > 1, earlier
            )
            summary = summarise(rows, design.metrics)
    readout = decide(design, summary)
    notes = [Note("file", note) for note in export.notes]
    notes += (
        Note("covariate_unused", f"The covariate of {name} was not used: it explains too little.")
        for name in earlier
        if (design.control, metrics[name]) not in summary.adjusted
    )
    return replace(readout, notes=[*readout.notes, *notes, *_notes(question, design, readout)])


def _check(question: FileQuestion, names: list[str]) -> None:
    if names[0] in question.guardrails:
        raise InputError(f"{names[0]!r} is the goal (the first --metric), so it is no --guardrail.")
    flags = {"--lower-is-better": question.lower_is_better, "--cap": list(question.caps)}
    for flag, given in (flags | {"--covariate": list(question.covariates)}).items():
        for name in given:
            if name not in names:
                raise InputError(f"{flag}: {name!r} is not a metric. {suggest(name, names)}")
    if question.user == question.arm:
        raise InputError("--user and --arm must be different columns.")


def _metric(name: str, columns: Sequence[str], lower_is_better: Sequence[str]) -> Metric:
    """A column, `p95(column)` or `column/column`. A column of that very name wins."""
    better: Better = "lower" if name in lower_is_better else "higher"
    if name not in columns:
        if match := re.fullmatch(r"p(\d\d?(?:\.\d+)?)\((.+)\)", name):
            if float(match[1]) == 0:
                raise InputError(f"{name}: choose a percentile above 0.")
            return Metric(name, Term(match[2]), quantile=float(match[1]) / 100, better=better)
        for slash in re.finditer("/", name):
            top, bottom = name[: slash.start()].strip(), name[slash.end() :].strip()
            if top in columns and bottom in columns:
                return Metric(name, Term(top, "sum"), Term(bottom, "sum"), better=better)
    return Metric(name, Term(name, "mean"), better=better)


def _capped(metric: Metric, cap: Amount) -> Metric:
    if metric.quantile is not None or (cap.relative and cap.size >= 1):
        raise InputError("--cap takes a mean or ratio, and a value or a percentile below 100%.")
    return dataclasses.replace(metric, numerator=capped(metric.numerator, cap))


def _check_covariate(metric: Metric, covariate: Metric) -> None:
    if metric.quantile is not None or covariate.quantile is not None:
        raise InputError("--covariate works for means and ratios, and not for percentiles.")
    if {term.name for term in metric.terms} & {term.name for term in covariate.terms}:
        raise InputError(f"--covariate for {metric.name} must be a column from before the test.")


def _weights(question: FileQuestion, found: list[str]) -> dict[str, float]:
    column, control = question.arm, _label(question.control, found)
    if len(found) > MAX_ARMS:
        raise InputError(
            f"Column {column!r} has over {MAX_ARMS} different values. Is it the right --arm?"
        )
    if control not in found:
        raise InputError(f"No row has {control!r} in column {column!r}. {suggest(control, found)}")
    weights = {_label(arm, found): weight for arm, weight in question.weights.items()}
    weights = weights or dict.fromkeys(found, 1.0)
    for arm in found:
        if arm not in weights:
            raise InputError(f"Give every arm a --weight, or none: {arm!r} has none.")
        if twins := [other for other in found if other != arm and other.lower() == arm.lower()]:
            raise InputError(
                f"Column {column!r} has both {arm!r} and {twins[0]!r}. Spell each arm one way."
            )
    if len(weights) < 2:
        raise InputError(f"Column {column!r} has no arm but {control!r}.")
    return {control: weights[control]} | weights


def _label(typed: str, found: list[str]) -> str:
    """An arm as the reader spells it: trimmed, with accents composed, and 1.0 as 1."""
    text = unicodedata.normalize("NFC", typed.strip())
    return text if text in found else re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def _notes(question: FileQuestion, design: Design, readout: Readout) -> Iterator[Note]:
    users = sum(arm.users for arm in readout.arms.values())
    rows = sum(arm.requests for arm in readout.arms.values())
    if question.user is None:
        yield Note(
            "rows_are_users",
            "Without --user each row counts as a user, and users in two arms cannot be found.",
        )
    elif rows > users:
        yield Note(
            "repeated_users",
            f"{count(users, 'user')} have {count(rows, 'row')}. Each user's rows were combined "
            "first, so that they count once.",
        )
    yield Note(
        "checks_skipped",
        "A file cannot show these, so they were skipped: the duration rule, that this was the one "
        "planned look, that outcomes came after exposure, and that no events are missing."
        + ("" if design.guardrails else " No guardrail was checked, not even the error rate."),
    )
