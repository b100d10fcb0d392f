"""Starts the children, restarts any that die, and stops them in order."""

import logging
import multiprocessing
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shiphold.analysis.applying import apply_config
from shiphold.analysis.ledger import Ledger
from shiphold.core.access import Gate, keys_from_environment
from shiphold.core.clock import Clock
from shiphold.core.config.loading import load_config
from shiphold.core.data_dir import DataDir, replace_file
from shiphold.core.data_lock import hold
from shiphold.core.errors import InputError
from shiphold.router.settings import WorkerSettings
from shiphold.serve import children

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Options:
    config: Path
    data: DataDir
    host: str = "127.0.0.1"
    port: int = 0
    admin_host: str = "127.0.0.1"
    admin_port: int = 0
    workers: int = 1
    log_level: int = logging.INFO


class Child:
    def __init__(self, name: str, target: Callable[..., None], *arguments: Any) -> None:
        self._name = name
        self._target = target
        self._arguments = arguments
        self._delay = 0.0
        self._restart_at: float | None = None
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.process = context.Process(target=self._target, args=self._arguments, name=self._name)
        self.process.start()
        self._started = time.monotonic()

    def revive(self) -> None:
        """At once after a first crash, then ever more slowly while it keeps crashing."""
        now = time.monotonic()
        if self._restart_at is None and not self.process.is_alive():
            if now - self._started > 30:
                self._delay = 0.0
            log.error(
                "The %s ended with code %s. Restarting it.", self._name, self.process.exitcode
            )
            self._restart_at, self._delay = now + self._delay, min(10.0, self._delay * 2 + 0.5)
        if self._restart_at is not None and now >= self._restart_at:
            self._restart_at = None
            self._start()


@dataclass(frozen=True)
class Running:
    url: str
    admin_url: str
    analysis: Child
    workers: list[Child]


@contextmanager
def serving(options: Options, clock: Clock) -> Iterator[Running]:
    """Both ports take connections at once, and answer them when the children are up."""
    config = load_config(options.config)
    keys = keys_from_environment(options.host, options.admin_host, os.environ)
    with ExitStack() as stack:
        lock = stack.enter_context(hold(options.data))
        listener = stack.enter_context(_listen(options.host, options.port, "--port"))
        admin = stack.enter_context(_listen(options.admin_host, options.admin_port, "--admin-port"))
        url, admin_url = _url(listener), _url(admin)
        # Before any worker exists, so that the first request already meets the file's experiments.
        with Ledger(options.data.ledger, clock) as ledger:
            apply_config(ledger, config, os.environ)
            assert ledger.state.snapshot is not None
            replace_file(options.data.snapshot, ledger.state.snapshot.model_dump_json().encode())
        print(admin_url, end="", file=lock, flush=True)

        level, data = options.log_level, options.data
        settings = WorkerSettings(data, admin_url, Gate(keys.client), keys.admin)
        role = (level, options.config.absolute(), data, Gate(keys.admin), admin, clock)
        analysis = Child("analysis service", children.analysis, *role)
        stack.callback(_stop, [analysis], admin)
        workers: list[Child] = []
        stack.callback(_stop, workers, listener)
        for _ in range(options.workers):
            workers.append(
                Child("router worker", children.router, level, settings, listener, clock)
            )
        stack.enter_context(_supervising([analysis, *workers]))
        yield Running(url, admin_url, analysis, workers)


@contextmanager
def _supervising(watched: list[Child]) -> Iterator[None]:
    stopping = threading.Event()

    def watch() -> None:
        while not stopping.wait(0.1):
            for child in watched:
                child.revive()

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def _stop(stopped: list[Child], listener: socket.socket) -> None:
    # While this copy is open, the kernel would queue connections that nobody will answer.
    listener.close()
    for child in stopped:
        child.process.terminate()
    for child in stopped:
        child.process.join()


def _listen(host: str, port: int, flag: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=4096)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise InputError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another {flag}."
        ) from None


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
