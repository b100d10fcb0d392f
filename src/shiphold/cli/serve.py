"""`shiphold serve`, and the three roles that it combines."""

import logging
import os
import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from shiphold.cli.options import DEFAULT_CONFIG, DEFAULT_DATA, DEFAULT_URL, ConfigFile

_LOOPBACK = "127.0.0.1"

_Data = Annotated[Path, typer.Option(metavar="DIR", help="Where it keeps its data.")]
_Host = Annotated[str, typer.Option(help="The address to listen on.")]
_Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")]
_AdminHost = Annotated[str, typer.Option(help="The admin address.")]
_AdminPort = Annotated[int, typer.Option(min=0, max=65535, help="The admin port.")]
_Workers = Annotated[int, typer.Option(min=1, max=256, help="Router processes.")]


def serve(
    config: ConfigFile = DEFAULT_CONFIG,
    data: _Data = DEFAULT_DATA,
    host: _Host = _LOOPBACK,
    port: _Port = 8400,
    admin_host: _AdminHost = _LOOPBACK,
    admin_port: _AdminPort = 8401,
    workers: _Workers = 1,
) -> None:
    """Run the router, the database and the analysis on this machine."""
    from shiphold.cli.config_summary import cautions
    from shiphold.cli.output import say
    from shiphold.core.clock import Clock
    from shiphold.core.config.loading import load_config
    from shiphold.core.data_dir import DataDir
    from shiphold.serve.options import Options
    from shiphold.serve.supervisor import serving

    options = Options(
        config=config,
        data=DataDir(data),
        host=host,
        port=port,
        admin_host=admin_host,
        admin_port=admin_port,
        workers=workers,
    )
    for caution in cautions(load_config(config), os.environ):
        say(f"Note: {caution}")
    stopping = _become_service()
    with serving(options, Clock()) as running:
        say(f"Router: {running.url}/v1\nAdmin:  {running.admin_url}\nData:   {data}")
        stopping.wait()
        say("Finishing the requests in flight.")


def router(
    config: ConfigFile = DEFAULT_CONFIG,
    data: _Data = Path("shiphold-router"),
    host: _Host = _LOOPBACK,
    port: _Port = 8400,
    workers: _Workers = 1,
    url: Annotated[
        str, typer.Option(envvar="SHIPHOLD_URL", help="The analysis service's admin port.")
    ] = DEFAULT_URL,
    drain_seconds: Annotated[
        int, typer.Option(min=0, help="How long to go on shipping to Kafka when it stops.")
    ] = 25,
) -> None:
    """Run one router, which ships its events to Kafka."""
    from shiphold.cli.connection import Admin
    from shiphold.cli.output import say
    from shiphold.core.clock import Clock
    from shiphold.core.data_dir import DataDir
    from shiphold.serve.options import Options
    from shiphold.serve.roles import routing

    options = Options(config=config, data=DataDir(data), host=host, port=port, workers=workers)
    stopping = _become_service()
    with routing(options, Admin(url).url, drain_seconds, Clock()) as address:
        say(f"Router: {address}/v1")
        stopping.wait()
        say("Finishing the requests in flight, and shipping the spool.")


def collector(
    config: ConfigFile = DEFAULT_CONFIG, host: _Host = _LOOPBACK, port: _Port = 8402
) -> None:
    """Run one collector, which stores events from Kafka in ClickHouse."""
    from shiphold.cli.output import say
    from shiphold.serve.roles import collect

    collect(config, host, port, say, _become_service())


def analysis(
    config: ConfigFile = DEFAULT_CONFIG,
    data: _Data = DEFAULT_DATA,
    admin_host: _AdminHost = _LOOPBACK,
    admin_port: _AdminPort = 8401,
) -> None:
    """Run the analysis service, for routers and collectors that run apart."""
    from shiphold.cli.output import say
    from shiphold.core.clock import Clock
    from shiphold.core.data_dir import DataDir
    from shiphold.serve.children import configure_logging
    from shiphold.serve.options import Options
    from shiphold.serve.roles import analyse

    configure_logging(logging.INFO)
    options = Options(
        config=config, data=DataDir(data), admin_host=admin_host, admin_port=admin_port
    )
    analyse(options, say, Clock())


def _become_service() -> threading.Event:
    from shiphold.serve.children import configure_logging

    configure_logging(logging.INFO)
    return stop_signal()


def stop_signal() -> threading.Event:
    """Set when the process is asked to end, so that it can do so in good order."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    return stopping
