"""Logs an outage when it begins and ends, and not on every attempt between."""

import logging
import time

REMIND_SECONDS = 60


class Trouble:
    def __init__(self, log: logging.Logger, activity: str) -> None:
        self.message: str | None = None
        self._log = log
        self._activity = activity
        self._logged = 0.0

    def failed(self, error: Exception, *, is_unexpected: bool = False) -> None:
        if self.message is None or time.monotonic() - self._logged > REMIND_SECONDS:
            self._logged = time.monotonic()
            self._log.error(
                "%s failed, and will be tried again: %s",
                self._activity,
                error,
                exc_info=error if is_unexpected else None,
            )
        self.message = str(error)

    def cleared(self) -> None:
        if self.message is not None:
            self._log.info("%s works again.", self._activity)
        self.message = None
