"""Spreads work over the CPU's cores, on threads that sleep when there is none.

Torch and BLAS are held to the thread that calls them, and our kernels start none: the layers are
too narrow for those libraries to share out well, and their idle threads spin.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# More would mostly wait for the GIL.
MOST_BY_DEFAULT = 4
# Multiplications. Fewer are done sooner than another thread can wake.
WORTH_SHARING = 6_000_000
# No slice is shorter than a kernel's tile.
FEWEST_ROWS = 64
LARGEST_RECYCLED_BLOCK = 31 << 20


def run_on_threads(threads: int | None, *tasks: Callable[[], Any]) -> list[Any]:
    """The tasks' results. They, and the work that they `share`, use that many threads in all."""
    if _this_thread.member_of:
        return at_once(*tasks)
    size, team = threads or default_threads(), _this_thread.leads
    if team is None or team.is_dismissed or (team.size, team.process) != (size, os.getpid()):
        team = _this_thread.leads = Team(size)
    with _libraries_on_one_thread():
        return team.finish(tasks)


def run_as_torch_would(task: Callable[[], Result], is_large: bool) -> Result:
    """For an operation that may be called from anyone's code, where torch's setting rules."""
    threads = min(torch.get_num_threads(), MOST_BY_DEFAULT)
    return run_on_threads(threads, task)[0] if is_large and threads > 1 else task()


def default_threads(processes: int = 1) -> int:
    """One for each core that this process may run on, which that many processes share."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(max((cores or 1) // processes, 1), MOST_BY_DEFAULT)


def share(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map`, in which any thread of the team joins as soon as it is free."""
    pending = deque((number, partial(work, item)) for number, item in enumerate(items))
    results: list[Any] = [None] * len(pending)
    team = _this_thread.member_of

    def drain() -> None:
        while next_up := _popped(pending):
            if team and team.is_dismissed:
                raise CancelledError
            results[next_up[0]] = next_up[1]()

    helpers = [team.start(drain) for _ in range(min(team.size, len(pending)) - 1)] if team else []
    try:
        drain()
    finally:
        pending.clear()
        for helper in helpers:
            if helper and not helper.cancel():
                helper.result()
    return results


def at_once(*tasks: Callable[[], Any]) -> list[Any]:
    return share(lambda task: task(), tasks)


def share_rows(work: Callable[[slice], Any], rows: int, multiplications: int) -> None:
    """Calls `work` on slices that cover the rows: one for each free thread, if that pays."""
    free = _this_thread.member_of.idle if _this_thread.member_of else 0
    parts = min(1 + free, rows // FEWEST_ROWS, 1 + multiplications // WORTH_SHARING)
    if parts <= 1:
        work(slice(0, rows))
    else:
        share(work, (slice(rows * n // parts, rows * (n + 1) // parts) for n in range(parts)))


class Team:
    """The threads that work for one calling thread. They end when it does."""

    def __init__(self, size: int) -> None:
        self.size, self.process, self.is_dismissed = size, os.getpid(), False
        self._busy: set[int] = set()
        self._pool = ThreadPoolExecutor(size, "pc_perception", _keep_torch_to_this_thread)
        # Having seen so large a block freed, glibc keeps twice as much at hand. It would otherwise
        # give each cloud's arrays back to the system, and fault them in again for the next.
        np.empty(LARGEST_RECYCLED_BLOCK, np.uint8)

    @property
    def idle(self) -> int:
        return self.size - len(self._busy)

    def finish(self, tasks: Iterable[Callable[[], Any]]) -> list[Any]:
        started = [(task, self.start(task)) for task in tasks]
        try:
            wait([future for _, future in started if future])
        except KeyboardInterrupt:
            self.is_dismissed = True
            raise
        return [future.result() if future else self._run(task) for task, future in started]

    def start(self, task: Callable[[], Any]) -> Future | None:
        """None once the main thread has ended, for Python's pools then take no more work."""
        with suppress(RuntimeError):
            return self._pool.submit(self._run, task)
        return None

    def _run(self, task: Callable[[], Any]) -> Any:
        _this_thread.member_of = self
        self._busy.add(threading.get_ident())
        try:
            with torch.inference_mode():
                return task()
        finally:
            self._busy.remove(threading.get_ident())
            _this_thread.member_of = None


class _ThisThread(threading.local):
    member_of: Team | None = None
    leads: Team | None = None


_this_thread = _ThisThread()


def _popped(queue: deque) -> Any:
    with suppress(IndexError):
        return queue.popleft()


def _keep_torch_to_this_thread() -> None:
    # Torch gives a thread its default on first use, which must not come after this.
    torch.get_num_threads()
    torch.set_num_threads(1)


_blas = cache(lambda: ThreadpoolController().select(user_api="blas"))
_callers: set[int] = set()
_callers_lock, _blas_limit = threading.Lock(), ExitStack()


@contextmanager
def _libraries_on_one_thread() -> Iterator[None]:
    """Their settings are the whole process's, so the last caller to leave puts them back."""
    torch_threads = torch.get_num_threads()
    with _callers_lock:
        if not _callers:
            _blas_limit.enter_context(_blas().limit(limits=1))
        _callers.add(threading.get_ident())
    try:
        yield
    finally:
        torch.set_num_threads(torch_threads)
        with _callers_lock:
            _callers.remove(threading.get_ident())
            if not _callers:
                _blas_limit.close()
