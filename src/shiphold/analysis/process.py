"""The process that owns the database: collector, scheduler and admin API."""

import asyncio
import logging
import os
import secrets
import signal
import socket
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import uvloop
from aiohttp import web

from shiphold.analysis.api import AdminApi
from shiphold.analysis.applying import ConfigWatcher
from shiphold.analysis.budgets import Budgets
from shiphold.analysis.fleet import Fleet
from shiphold.analysis.service import Analysis, open_analysis
from shiphold.core.access import Gate
from shiphold.core.clock import MINUTE, Clock
from shiphold.core.data_dir import DataDir
from shiphold.storage.database import StorageError

COLLECT_EVERY = 1.0  # seconds; more often would make more parts than ClickHouse likes
RESTING_RATIO = 20  # background readouts rest this many times as long as they work

log = logging.getLogger(__name__)


def run_analysis(
    config_path: Path, data: DataDir, gate: Gate, listener: socket.socket, clock: Clock
) -> None:
    """Serves until SIGTERM."""
    with open_analysis(data, clock) as analysis, closing(Budgets(data.budgets)) as budgets:
        watcher = ConfigWatcher(config_path, analysis.ledger, os.environ)
        api = AdminApi(analysis, Fleet(analysis.ledger, budgets, clock), watcher, gate)
        uvloop.run(_serve(api.application(), listener, _Chores(analysis), watcher))


async def _serve(
    app: web.Application, listener: socket.socket, chores: "_Chores", watcher: ConfigWatcher
) -> None:
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=5)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    await asyncio.gather(
        _repeat(watcher.poll, 0.5, stopping),
        _repeat(chores.collect, COLLECT_EVERY, stopping),
        _repeat(chores.analyse, 1.0, stopping),
    )
    await runner.cleanup()
    # What is left in the spool is safe there, so this only shortens the next start.
    with suppress(StorageError):
        chores.collect()


async def _repeat(chore: Callable[[], None], seconds: float, stopping: asyncio.Event) -> None:
    last_failure = ""
    while not stopping.is_set():
        try:
            await asyncio.to_thread(chore)
            last_failure = ""
        except Exception as error:
            if str(error) != last_failure:
                log.exception("%s failed, and will be tried again.", chore.__name__)
            last_failure = str(error)
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), seconds)


class _Chores:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._name = f"collector-{secrets.token_hex(4)}"
        self._refreshed: dict[str, tuple[int, int, int]] = {}
        self._rested_at = 0.0

    def collect(self) -> None:
        self._analysis.collector.catch_up(5)
        self._analysis.ledger.note_losses(self._name, self._analysis.collector.rejected)

    def analyse(self) -> None:
        """One experiment's failure must not keep the others from their looks."""
        is_rested, began = time.monotonic() >= self._rested_at, time.monotonic()
        failures = []
        for name in self._analysis.ledger.state.lives:
            try:
                self._analysis.advance(name)
                if is_rested:
                    self._refresh(name)
            except Exception as error:
                failures.append(error)
        if is_rested:
            self._rested_at = time.monotonic() + min(60, RESTING_RATIO * (time.monotonic() - began))
        if failures:
            raise failures[0]

    def _refresh(self, name: str) -> None:
        """Keeps /metrics current, and costs nothing while nothing changes."""
        analysis = self._analysis
        state, minute = analysis.ledger.state, analysis.clock.now() // MINUTE
        changes = analysis.collector.changes if state.lives[name].phase == "running" else 0
        inputs = (state.version, changes, minute)
        if self._refreshed.get(name) != inputs:
            analysis.readout(name)
            self._refreshed[name] = inputs
