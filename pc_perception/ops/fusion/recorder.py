"""Turns a torch function into a `Program`, by running it on register numbers in place of data.

The numbers are float64, which tells them from the float32 weights. Whatever only rearranges a
tensor is left to torch, and so costs nothing later. Arithmetic becomes steps.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from pc_perception.ops.fusion import program
from pc_perception.ops.linear import ROWS

REARRANGING = {
    *("cat", "chunk", "clone", "dim", "expand", "flatten", "get", "getitem", "len", "split"),
    *("unbind", "view", "view_as"),
}


def record(
    function: Callable[..., tuple[Tensor, ...]], inputs: Sequence[Tensor]
) -> tuple[program.Program, list[tuple[int, ...]]]:
    """The program, and the shape of each output less its last axis."""
    recorder = Recorder()
    symbols = [recorder.registers((*each.shape[:-1], 1)) for each in inputs]
    with recorder:
        outputs = function(*symbols)
        in_order = torch.cat([each.flatten() for each in outputs]).add(0)
    recorded = program.Program(
        np.concatenate(recorder.steps).astype(np.uint32),
        np.array(recorder.constants, np.float32),
        torch.cat(recorder.weights).numpy(),
        np.array(recorder.layers, np.int64).reshape(-1, 4),
        int(in_order[0]),
    )
    return recorded, [each.shape[:-1] for each in outputs]


class Recorder(TorchFunctionMode):
    """A method named `_on_x` stands in for torch's `x`."""

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[np.ndarray] = []
        self.constants: list[float] = []
        self.weights = [torch.empty(0)]
        self.layers: list[tuple[int, ...]] = []
        self._numbers: dict[float, Tensor] = {}
        # A ReLU straight after a sum or a layer becomes part of that step.
        self._newest_sum: Tensor | None = None

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = function.__name__.strip("_"), kwargs or {}
        if name in REARRANGING or not any(map(_is_symbol, args)):
            return function(*args, **kwargs)
        if function is Tensor.relu_ and args[0] is self._newest_sum:
            self.steps[-1][:, -1] = True
            return args[0]
        if not hasattr(self, f"_on_{name}"):
            raise NotImplementedError(f"a network that uses `{name}` cannot be fused")
        result = getattr(self, f"_on_{name}")(*args, **kwargs)
        return args[0].copy_(result) if function.__name__ == f"{name}_" else result

    def registers(self, shape: Sequence[int], values: Any = 0.0) -> Tensor:
        first = len(self.constants)
        self.constants += np.broadcast_to(values, shape).ravel().tolist()
        return torch.arange(first, len(self.constants), dtype=torch.float64).view(tuple(shape))

    def _constant(self, value: Any) -> Tensor:
        if isinstance(value, Tensor):
            return self.registers(value.shape, value)
        if value not in self._numbers:
            self._numbers[value] = self.registers((), value)
        return self._numbers[value]

    def _step(self, kind: int, *operands: Any) -> Tensor:
        symbols = [x if _is_symbol(x) else self._constant(x) for x in operands]
        out = self.registers(np.broadcast_shapes(*(each.shape for each in symbols)))
        return self._append(kind, out, *symbols)

    def _append(self, kind: int, out: Tensor, *operands: Any) -> Tensor:
        columns = np.broadcast_arrays(kind, out, *operands, *[0] * (4 - len(operands)))
        self.steps.append(np.stack(columns, axis=-1).reshape(-1, 6))
        self._newest_sum = None
        return out

    def _stored(self, *tensors: Tensor) -> int:
        start = sum(map(len, self.weights))
        self.weights += [each.flatten() for each in tensors]
        return start

    def _if_less(self, a: Any, b: Any, then: Any, otherwise: Any) -> Tensor:
        return self._step(program.CHOOSE, a, b, then, otherwise)

    def _on_addmm(self, bias: Tensor, weights: Tensor, features: Tensor) -> Tensor:
        if not (features.flatten().diff() == 1).all():
            # The copies replace the originals, so that a dense layer finds them in a row.
            features.copy_(self._on_add(features, 0))
        spare = max(ROWS - len(weights), 0)
        table = functional.pad(torch.hstack([weights, bias]), (0, 0, 0, spare))
        out = self.registers((len(table), features.shape[1]))
        self._append(program.LAYER, out[0, 0], features[0, 0], len(self.layers))
        self.layers.append((self._stored(table[:, :-1], table[:, -1]), len(table), *features.shape))
        self._newest_sum = out[: len(weights)]
        return self._newest_sum

    def _on_long(self, x: Tensor) -> Tensor:
        # Only an index is made whole, and looking up does that.
        return x

    def _on_relu(self, x: Tensor) -> Tensor:
        return self._if_less(x, 0, 0, x)

    def _on_index_select(self, table: Tensor, dim: int, index: Tensor) -> Tensor:
        assert dim == 1
        starts = self._stored(table) + table.shape[1] * torch.arange(len(table))[:, None]
        out = self.registers((len(table), *index.shape))
        return self._append(program.LOOK_UP, out, index, starts, table.shape[1])

    def _on_addcmul(self, total: Any, a: Any, b: Any) -> Tensor:
        self._newest_sum = self._step(program.MULTIPLY_ADD, a, b, total)
        return self._newest_sum

    def _on_div(self, a: Any, b: Any) -> Tensor:
        return self._step(program.DIVIDE, a, b)

    def _on_sqrt(self, x: Tensor) -> Tensor:
        return self._step(program.ROOT, x)

    # The rest is made of those.

    def _on_add(self, a: Any, b: Any) -> Tensor:
        return self._on_addcmul(a, b, 1)

    def _on_sub(self, a: Any, b: Any) -> Tensor:
        return self._on_addcmul(a, b, -1)

    def _on_mul(self, a: Any, b: Any) -> Tensor:
        return self._on_addcmul(0, a, b)

    def _on_square(self, x: Tensor) -> Tensor:
        return self._on_mul(x, x)

    def _on_lerp(self, start: Tensor, end: Tensor, share: Tensor) -> Tensor:
        return self._on_addcmul(start, self._on_sub(end, start), share)

    def _on_clamp(self, x: Tensor, low: float, high: float) -> Tensor:
        return self._if_less(x, low, low, self._if_less(high, x, high, x))

    def _on_sum(self, x: Tensor, dim: int, keepdim: bool = False) -> Tensor:
        return reduce(self._on_add, x.split(1, dim) if keepdim else x.unbind(dim))

    def _on_mean(self, x: Tensor, dim: int) -> Tensor:
        return self._on_mul(self._on_sum(x, dim), 1 / x.shape[dim])

    def _on_max(self, x: Tensor, dim: int, keepdim: bool) -> Any:
        assert keepdim
        best, *others = x.split(1, dim)
        index = self.registers(best.shape)
        for number, other in enumerate(others, start=1):
            index = self._if_less(best, other, number, index)
            best = self._if_less(best, other, other, best)
        return torch.return_types.max((best, index))

    def _on_gather(self, x: Tensor, dim: int, index: Tensor) -> Tensor:
        # The places on the other axes are taken as they are, so `index` must span them.
        picked, *others = x.split(1, dim)
        for number, other in enumerate(others, start=1):
            picked = self._if_less(index, number, picked, other)
        return picked

    def _on_softmax(self, x: Tensor, dim: int) -> Tensor:
        odds = self._exp(self._on_sub(x, self._on_max(x, dim, keepdim=True).values))
        return self._on_div(odds, self._on_sum(odds, dim, keepdim=True))

    def _exp(self, x: Tensor) -> Tensor:
        """For x up to 0: Taylor's series at x / 64, squared six times."""
        small = self._on_mul(self._if_less(x, -32, -32, x), 1 / 64)
        value: Any = 1 / math.factorial(5)
        for power in range(4, -1, -1):
            value = self._on_addcmul(1 / math.factorial(power), value, small)
        for _ in range(6):
            value = self._on_square(value)
        return value


def _is_symbol(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype == torch.float64
