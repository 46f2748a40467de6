"""A hit is one number, the bits of its squared distance and then its index, so it sorts by both."""

import numpy as np

from pc_perception.ops.jit import inlined

INDEX_BITS = 32
NO_HIT = 0x7F800000 << INDEX_BITS


@inlined
def as_hit(squared: float, index: int) -> np.int64:
    return np.int64(np.float32(squared).view(np.int32)) << INDEX_BITS | index
