"""A thread that always works on the newest frame."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Frame = TypeVar("Frame")


class Worker(Generic[Frame]):
    def __init__(self, work: Callable[[Frame], None]) -> None:
        self._work = work
        self._changed = threading.Condition()
        self._waiting: Frame | None = None
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="worker", daemon=True)
        self._thread.start()

    def offer(self, frame: Frame) -> bool:
        """Returns whether this frame displaced one that was still waiting."""
        with self._changed:
            displaced, self._waiting = self._waiting, frame
            self._changed.notify()
        return displaced is not None

    def stop(self, patiently: bool) -> None:
        """If `patiently`, returns once the frame in hand is finished."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        if patiently:
            self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._stopping or self._waiting is not None)
                frame, self._waiting = self._waiting, None
                if self._stopping or frame is None:
                    return
            self._work(frame)
            del frame  # It may be large, and the next may be long in coming.
