"""Leases each shadow's daily budget to router workers, a little at a time.

A lease counts as spent from the moment it is written until its worker gives it back. So no crash,
restart or lost message can let the workers together hold more than the budget.
"""

import sqlite3
import threading
from pathlib import Path

from shiphold.core.clock import DAY
from shiphold.core.config import Config
from shiphold.core.routing import Allowance, Heartbeat, ShadowSpend

# Leased beyond what a worker needs now: the most that its crash wastes, apart from calls in flight.
HEADROOM = 0.01

_SCHEMA = """
CREATE TABLE IF NOT EXISTS leases (
    shadow TEXT NOT NULL,
    day INTEGER NOT NULL,
    worker TEXT NOT NULL,
    leased REAL NOT NULL,
    spent REAL NOT NULL,
    PRIMARY KEY (shadow, day, worker)
)
"""


class Budgets:
    """Safe to call from any thread."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        self._db = sqlite3.connect(path, check_same_thread=False)
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute(_SCHEMA)

    def settle(self, heartbeat: Heartbeat, config: Config, now: int) -> tuple[Allowance, ...]:
        """Notes what the worker has spent, and says how much it may have spent by its next call."""
        today = now // DAY
        allowances = []
        with self._lock, self._db:
            for spend in heartbeat.spend:
                shadow = config.shadows.get(spend.shadow)
                # The router's clock may pass midnight a little before or after this one.
                current = abs(spend.day - today) <= 1 and not heartbeat.leaving
                budget = shadow.daily_budget if shadow and current else 0.0
                allowances.append(self._lease(heartbeat, spend, budget))
        return tuple(allowances)

    def _lease(self, heartbeat: Heartbeat, spend: ShadowSpend, budget: float) -> Allowance:
        key = (spend.shadow, spend.day, heartbeat.worker)
        before = self._db.execute(
            "SELECT leased, spent FROM leases WHERE shadow = ? AND day = ? AND worker = ?", key
        ).fetchone() or (0.0, 0.0)
        (others,) = self._db.execute(
            "SELECT total(max(leased, spent)) FROM leases"
            " WHERE shadow = ? AND day = ? AND worker != ?",
            key,
        ).fetchone()
        leased, spent = before[0], max(before[1], spend.spent)
        available, needed = max(budget - others, 0.0), spent + spend.wanted
        if heartbeat.leaving:
            leased = spent
        elif needed + budget * HEADROOM / 2 > leased:
            leased = max(leased, min(needed + budget * HEADROOM, available))
        if (leased, spent) != before:
            self._db.execute("REPLACE INTO leases VALUES (?, ?, ?, ?, ?)", (*key, leased, spent))
        return Allowance(
            shadow=spend.shadow,
            day=spend.day,
            limit=min(leased, available),  # less than the lease if the budget has been lowered
            exhausted=leased >= available,
        )

    def spent(self, shadow: str, day: int) -> float:
        """As last reported. A call whose usage is unknown counts at its assumed cost."""
        with self._lock:
            query = "SELECT total(spent) FROM leases WHERE shadow = ? AND day = ?"
            return float(self._db.execute(query, (shadow, day)).fetchone()[0])

    def close(self) -> None:
        with self._lock:
            self._db.close()
