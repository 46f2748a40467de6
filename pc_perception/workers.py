"""Spreads work over the CPU's cores."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

import torch

# More would mostly wait for the GIL.
MOST_WORKERS = 4


@contextmanager
def workers(at_least: int = 1) -> Iterator[Executor]:
    """As many threads as torch would use, each of which keeps torch to itself alone.

    Our layers are too narrow for torch to share out well, and its idle threads spin.
    """
    before = torch.get_num_threads()
    count = max(min(before, MOST_WORKERS), at_least)
    try:
        with ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield pool
    finally:
        torch.set_num_threads(before)
