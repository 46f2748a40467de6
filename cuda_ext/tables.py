"""The twins of `pc_perception.ops.tables`."""

from torch import Tensor


def transposed(table: Tensor) -> Tensor:
    return table.T.contiguous()


def kept(values: Tensor, keep: Tensor) -> Tensor:
    return values[keep]


def largest_in_rows(table: Tensor) -> Tensor:
    return table.argmax(dim=1)


def kept_rows(tables: Tensor, keep: Tensor) -> Tensor:
    return tables.permute(2, 1, 0)[keep.T]
