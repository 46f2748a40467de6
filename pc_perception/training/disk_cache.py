"""Keeps prepared clouds on disk: text is slow to parse, and a data set may not fit in memory."""

import os
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pc_perception.cloud import Cloud


class DiskCache:
    """Worker processes share it, and it is gone when the run ends."""

    def __init__(self, prepare: Callable[[Path], Cloud]) -> None:
        self.prepare, self.folder = prepare, TemporaryDirectory(prefix="pc_perception-")

    def __call__(self, path: Path) -> Cloud:
        stored = Path(self.folder.name, sha256(os.fsencode(path)).hexdigest())
        if not stored.exists():
            partial = stored.with_suffix(f".{os.getpid()}.npz")
            np.savez(partial, **self.prepare(path).arrays())  # type: ignore[arg-type]
            partial.replace(stored)
        with np.load(stored) as arrays:
            return Cloud(**arrays)
