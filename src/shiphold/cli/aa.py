"""`shiphold aa`."""

from typing import Annotated, Literal

import typer

from shiphold.cli.options import Data, TableFormat, Url, value_of, within


def aa(
    route: Annotated[str, typer.Argument(metavar="ROUTE", help="Whose history to split.")],
    days: Annotated[float, typer.Option(metavar="N", help="How much of it, back from now.")] = 7,
    runs: Annotated[int, typer.Option(min=20, max=10_000, help="How many splits.")] = 400,
    split: Annotated[str, typer.Option(metavar="SHARE", help="The treatment's users.")] = "50%",
    unit: Literal["user", "tenant"] = "user",
    form: TableFormat = "table",
    url: Url = None,
    data: Data = None,
) -> None:
    """Split past traffic at random many times, and count each metric's false alarms."""
    from shiphold.cli.connection import Admin, running_or_stored
    from shiphold.cli.output import show, show_json
    from shiphold.core.config.values import parse_share
    from shiphold.core.false_alarms import FalseAlarms, Resplit
    from shiphold.dashboards.false_alarms import render_false_alarms

    share = value_of("--split", split, parse_share)
    within("--split, in percent,", share * 100, 0.01, 99.99)
    within("--days", days, 1e-4, 3650)
    asked = Resplit(route, days, runs, share, unit)
    with running_or_stored(url, data) as source:
        if isinstance(source, Admin):
            found = source.call(FalseAlarms, "aa", body=asked)
        else:
            found = source.false_alarms(asked)
    if form == "json":
        show_json(found)
    else:
        show(render_false_alarms(found))
