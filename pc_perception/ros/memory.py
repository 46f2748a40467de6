"""Keeps memory management from stalling frames. Everything here affects the whole process."""

import ctypes
import gc
import platform

MEGABYTE = 1 << 20
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
# What the frames of a 64-beam LiDAR come to use, with the copies that DDS keeps.
WORKING_BLOCKS, BLOCK = 7, 30 * MEGABYTE


def keep_freed_memory() -> None:
    """glibc would give each frame's large arrays back, and fault them in again for the next.

    Call it before NumPy is imported, whose threads would set up heaps of their own.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_ARENA_MAX, 1)
        mallopt(M_MMAP_THRESHOLD, 32 * MEGABYTE)
        mallopt(M_TRIM_THRESHOLD, 512 * MEGABYTE)


def ready_for_frames() -> None:
    """Call once the models are warm. `gc.unfreeze` lets go of them."""
    import numpy as np

    # A full collection would walk all of torch's objects, which takes longer than a frame.
    gc.freeze()
    # Faulted in now, and in huge pages, which NumPy asks for.
    blocks = [np.ones(BLOCK, np.uint8) for _ in range(WORKING_BLOCKS)]
    del blocks
