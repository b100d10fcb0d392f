"""`shiphold report`."""

from typing import Annotated

import typer

from shiphold.cli.options import Data, FailOnHold, Name, ReadoutFormat, Url


def report(
    name: Name,
    form: ReadoutFormat = "table",
    look: Annotated[
        int | None, typer.Option(metavar="N", help="The numbers as they were frozen at a look.")
    ] = None,
    fail_on_hold: FailOnHold = False,
    url: Url = None,
    data: Data = None,
) -> None:
    """Show an experiment's readout: Ship or Hold, and why."""
    from shiphold.cli.connection import Admin, running_or_stored
    from shiphold.cli.output import show_readout
    from shiphold.core.readout import Readout

    with running_or_stored(url, data) as source:
        if isinstance(source, Admin):
            query = "" if look is None else f"?look={look}"
            readout = source.call(Readout, "experiments", name, "readout", query=query)
        else:
            readout = source.readout(name, look)
    show_readout(readout, form, fail_on_hold)
