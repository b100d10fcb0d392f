"""`shiphold analyze`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from shiphold.cli import options
from shiphold.cli.options import pairs, positive, value_of, within


def analyze(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, TSV, JSON, Parquet or Excel.")],
    arm: Annotated[str, typer.Option(metavar="COL", help="The column that names each row's arm.")],
    control: Annotated[str, typer.Option(metavar="NAME", help="The arm to compare against.")],
    metric: Annotated[
        list[str],
        typer.Option(
            metavar="COL", help="A column, p95(COL) or COL/COL. Repeat it; the first is the goal."
        ),
    ],
    user: Annotated[
        str | None, typer.Option(metavar="COL", help="The user id. Without it, each row is a user.")
    ] = None,
    guardrails: options.Guardrails = None,
    lower_is_better: options.LowerIsBetter = None,
    covariate: Annotated[
        list[str] | None,
        typer.Option(metavar="[METRIC=]COL", help="Its value before the test, for CUPED."),
    ] = None,
    cap: Annotated[
        list[str] | None,
        typer.Option(metavar="[METRIC=]LIMIT", help="The most for one user: 500, or 99%."),
    ] = None,
    weights: options.Weights = None,
    mde: options.Mde = None,
    min_effect_size: Annotated[
        float | None,
        typer.Option(metavar="D", help="The least Cohen's d to Ship. [default: 0.2 without --mde]"),
    ] = None,
    alpha: Annotated[
        float, typer.Option(metavar="P", help="The goal's two-sided significance level.")
    ] = 0.05,
    decimal: Annotated[
        Literal[".", ","] | None, typer.Option(help="The decimal mark, where a file is ambiguous.")
    ] = None,
    form: options.ReadoutFormat = "table",
    fail_on_hold: options.FailOnHold = False,
) -> None:
    """Read out an experiment from an exported file."""
    from shiphold.analysis.from_file import FileQuestion, analyze_file
    from shiphold.cli.output import show_readout
    from shiphold.core.config import Amount

    within("--alpha", alpha, 1e-6, 0.49)
    within("--min-effect-size", min_effect_size, 0, 100)
    question = FileQuestion(
        path=file,
        user=user,
        arm=arm,
        control=control,
        metrics=metric,
        guardrails=pairs("--guardrail", guardrails, Amount.parse),
        lower_is_better=lower_is_better or (),
        covariates=pairs("--covariate", covariate, str.strip, bare=metric[0]),
        caps=pairs("--cap", cap, Amount.parse, bare=metric[0]),
        weights=pairs("--weight", weights, positive),
        mde=None if mde is None else value_of("--mde", mde, Amount.parse),
        alpha=alpha,
        min_effect_size=min_effect_size,
        decimal=decimal,
    )
    show_readout(analyze_file(question), form, fail_on_hold)
