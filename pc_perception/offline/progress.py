"""Goes through a sequence's frames, showing how far it is, and past those that are bad."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

from tqdm import tqdm

from pc_perception.io.recording import Frame

# In seconds.
LONG_WAIT = 8.0


class Progress:
    def __init__(self, frames: Iterable[Frame], total: int) -> None:
        self._frames, self._total, self._skipped = frames, total, 0

    def __iter__(self) -> Iterator[Frame]:
        # In a log file, a line now and then is enough.
        period = 0.1 if sys.stderr.isatty() else 10
        options = {"unit": "cloud", "mininterval": period, "delay": period}
        yield from tqdm(self._frames, total=self._total, disable=self._total == 1, **options)
        if self._skipped == self._total > 0:
            raise ValueError(f"none of the {self._total:,} clouds could be used")

    @contextmanager
    def skipping_if_bad(self, frame: Frame) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            if self._total == 1:
                raise
            self._skipped += 1
            tqdm.write(f"skipped {frame.name}: {error}", sys.stderr)

    def raise_if_any_was_bad(self) -> None:
        if self._skipped:
            raise ValueError(f"{self._skipped:,} of {self._total:,} clouds were skipped")


@contextmanager
def explaining_a_long_wait() -> Iterator[None]:
    timer = threading.Timer(LONG_WAIT, _explain_once)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@cache
def _explain_once() -> None:
    tqdm.write("Still working. The very first run compiles for up to a minute.", sys.stderr)
