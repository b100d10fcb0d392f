"""`shiphold status`."""

from shiphold.cli.options import TableFormat, Url


def status(form: TableFormat = "table", url: Url = None) -> None:
    """Show live routing, and where it differs from the config."""
    from shiphold.cli.connection import running
    from shiphold.cli.output import show, show_json
    from shiphold.core.status import Status
    from shiphold.dashboards.status import render_status

    current = running(url).call(Status, "status")
    if form == "json":
        show_json(current)
    else:
        show(render_status(current))
