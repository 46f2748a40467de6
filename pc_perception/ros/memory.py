"""Keeps memory management from stalling frames."""

import ctypes
import gc
import platform

MEGABYTE = 1 << 20
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8


def settle_memory() -> None:
    """Call once, after the heavy imports and before any frame. It affects the whole process."""
    # A full collection would walk all of torch's objects, which takes longer than a frame.
    gc.freeze()
    if platform.libc_ver()[0] != "glibc":
        return
    # glibc gives each frame's large arrays back to the kernel, and faults them in for the next.
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_ARENA_MAX, 1)
    mallopt(M_MMAP_THRESHOLD, 32 * MEGABYTE)
    mallopt(M_TRIM_THRESHOLD, 512 * MEGABYTE)
    # The first frames' share is faulted in now.
    blocks = [b"\xff" * (16 * MEGABYTE) for _ in range(10)]
    del blocks
