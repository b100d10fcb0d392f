"""The part of each shadow's daily budget that this worker may spend."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from shiphold.core.clock import DAY, Clock
from shiphold.core.routing import Allowance, ShadowSpend


@dataclass
class Account:
    limit: float = 0
    spent: float = 0
    reserved: float = 0  # for calls in flight
    wanted: float = 0  # by calls that wait for a larger lease
    exhausted: bool = False

    def reserve(self, amount: float) -> bool:
        if amount > 0 and self.spent + self.reserved + amount > self.limit:
            return False
        self.reserved += amount
        return True

    def settle(self, reserved: float, cost: float) -> None:
        self.reserved = max(self.reserved - reserved, 0)
        self.spent += cost


class Leases:
    def __init__(self, clock: Clock) -> None:
        self.short = asyncio.Event()  # a call is waiting, so the next heartbeat should not
        self._clock = clock
        self._accounts: defaultdict[tuple[str, int], Account] = defaultdict(Account)
        self._next_answer = asyncio.Event()
        self._this_answer = asyncio.Event()

    def account(self, shadow: str) -> Account:
        return self._accounts[shadow, self._clock.now() // DAY]

    async def ask_for(self, account: Account, amount: float) -> None:
        """Returns once a heartbeat that asked for `amount` was answered, or failed."""
        account.wanted += amount
        self.short.set()
        try:
            await self._next_answer.wait()
        finally:
            account.wanted = max(account.wanted - amount, 0)

    def report(self) -> tuple[ShadowSpend, ...]:
        """Starts a heartbeat, which `grant` must end."""
        self.short.clear()
        self._this_answer, self._next_answer = self._next_answer, asyncio.Event()
        yesterday = self._clock.now() // DAY - 1
        spend = tuple(
            ShadowSpend(
                shadow=shadow, day=day, spent=held.spent, wanted=held.reserved + held.wanted
            )
            for (shadow, day), held in self._accounts.items()
        )
        for each in spend:
            if each.day < yesterday:
                del self._accounts[each.shadow, each.day]
        return spend

    def grant(self, allowances: Iterable[Allowance]) -> None:
        for allowance in allowances:
            account = self._accounts[allowance.shadow, allowance.day]
            account.limit, account.exhausted = allowance.limit, allowance.exhausted
        self._this_answer.set()
