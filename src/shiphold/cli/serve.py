"""`shiphold serve`."""

import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from shiphold.cli.options import DEFAULT_CONFIG, DEFAULT_DATA, ConfigFile


def serve(
    config: ConfigFile = DEFAULT_CONFIG,
    data: Annotated[
        Path, typer.Option(metavar="DIR", help="Where events are kept.")
    ] = DEFAULT_DATA,
    host: Annotated[str, typer.Option(help="The router's address.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The router's port.")] = 8400,
    admin_host: Annotated[str, typer.Option(help="The admin address.")] = "127.0.0.1",
    admin_port: Annotated[int, typer.Option(min=0, max=65535, help="The admin port.")] = 8401,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Router processes.")] = 1,
) -> None:
    """Run the router, the database and the analysis on this machine."""
    from shiphold.cli.output import say
    from shiphold.core.clock import Clock
    from shiphold.core.data_dir import DataDir
    from shiphold.serve.children import configure_logging
    from shiphold.serve.supervisor import Options, serving

    options = Options(
        config=config,
        data=DataDir(data),
        host=host,
        port=port,
        admin_host=admin_host,
        admin_port=admin_port,
        workers=workers,
    )
    configure_logging(options.log_level)
    stopping = stop_signal()
    with serving(options, Clock()) as running:
        say(f"Router: {running.url}/v1\nAdmin:  {running.admin_url}\nData:   {data}")
        stopping.wait()
        say("Finishing the requests in flight.")


def stop_signal() -> threading.Event:
    """Set when the process is asked to end, so that it can do so in good order."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    return stopping
