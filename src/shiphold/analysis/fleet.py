"""The router workers that report in, and what they are told."""

import threading
import time
from dataclasses import dataclass

from shiphold.analysis.budgets import Budgets
from shiphold.analysis.ledger import Ledger
from shiphold.core.clock import Clock
from shiphold.core.routing import Heartbeat, Orders
from shiphold.core.status import RouterStatus

FORGET_AFTER = 60.0  # seconds of silence


@dataclass(frozen=True)
class _Worker:
    version: int
    heard: float


class Fleet:
    def __init__(self, ledger: Ledger, budgets: Budgets, clock: Clock) -> None:
        self.budgets = budgets
        self._ledger = ledger
        self._clock = clock
        self._workers: dict[str, _Worker] = {}
        self._lock = threading.Lock()

    def answer(self, heartbeat: Heartbeat) -> Orders:
        snapshot = self._ledger.state.snapshot
        with self._lock:
            now = time.monotonic()
            self._workers = {
                name: worker
                for name, worker in self._workers.items()
                if now - worker.heard < FORGET_AFTER
            } | {heartbeat.worker: _Worker(heartbeat.version, now)}
            self._ledger.note_losses(heartbeat.worker, heartbeat.lost_events)
            if snapshot is None:
                return Orders()
            return Orders(
                snapshot=None if heartbeat.version == snapshot.version else snapshot,
                allowances=self.budgets.settle(heartbeat, snapshot.config, self._clock.now()),
            )

    def routers(self) -> dict[str, RouterStatus]:
        now = time.monotonic()
        return {
            name: RouterStatus(worker.version, now - worker.heard)
            for name, worker in self._workers.items()
        }
