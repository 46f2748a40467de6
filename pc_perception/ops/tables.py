"""Simple things that torch is slow at on the CPU, when a table is long and narrow."""

import numpy as np

from pc_perception.ops.dispatch import twinned
from pc_perception.ops.jit import kernel


@twinned
@kernel
def transposed(table: np.ndarray) -> np.ndarray:
    """`table.T`, stored in that order."""
    out = np.empty(table.shape[::-1], table.dtype)
    for column in range(table.shape[1]):
        for row in range(table.shape[0]):
            out[column, row] = table[row, column]
    return out


@twinned
@kernel
def kept(values: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """`values[keep]`, on one axis."""
    out, count = np.empty_like(values), np.uint64(0)
    for item in range(len(values)):
        out[count] = values[item]
        count += np.uint64(keep[item])
    return out[:count]


@twinned
@kernel
def largest_in_rows(table: np.ndarray) -> np.ndarray:
    """`table.argmax(1)`."""
    best = np.zeros(len(table), np.int64)
    for row in range(len(table)):
        column, most = 0, table[row, 0]
        for other in range(1, table.shape[1]):
            column, most = (
                other if table[row, other] > most else column,
                max(most, table[row, other]),
            )
        best[row] = column
    return best


@twinned
@kernel
def kept_rows(tables: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """`tables.T[keep.T]`, for a stack of tables that each have the shape of `keep`."""
    places, count = np.empty(keep.size, np.uint32), np.uint64(0)
    for column in range(keep.shape[1]):
        for row in range(keep.shape[0]):
            places[count] = row * keep.shape[1] + column
            count += np.uint64(keep[row, column])
    out = np.empty((count, len(tables)), tables.dtype)
    for table, values in enumerate(tables.reshape(len(tables), keep.size)):
        for item in range(count):
            out[item, table] = values[places[item]]
    return out
