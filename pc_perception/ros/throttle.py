"""Keeps a fault that comes with every frame from flooding the log."""

import time
import traceback

# In seconds.
PERIOD = 5.0


class Throttle:
    """Faults are told apart by where they were raised, since their numbers may vary."""

    def __init__(self) -> None:
        self._logged_at: dict[tuple, float] = {}

    def allows(self, error: Exception) -> bool:
        origin = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        kind, now = (type(error), *origin[-1:]), time.monotonic()
        if now - self._logged_at.get(kind, -PERIOD) < PERIOD:
            return False
        self._logged_at[kind] = now
        return True
