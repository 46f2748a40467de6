"""Runs a small torch network a few items at a time, so that its layers never leave the cache.

Torch finishes each operation for all items before it starts the next, and for a narrow network
that costs more than the arithmetic. Here `recorder` watches the network's own code run once, and
`program` replays that for each tile of items.
"""

from collections.abc import Callable

from torch import Tensor

from pc_perception.ops.dispatch import is_cpu_inference
from pc_perception.ops.fusion.program import TILE, Program, replay
from pc_perception.ops.fusion.recorder import record


class Fused:
    """Stands for a function that treats each place on its tensors' last axis on its own.

    The weights that it reads, and the other axes of its inputs, must stay as in the first call.
    """

    def __init__(self, function: Callable[..., tuple[Tensor, ...]]) -> None:
        self._function = function
        self._recorded: tuple[Program, list[tuple[int, ...]]] | None = None

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        items = inputs[0].shape[-1]
        if items < TILE or not is_cpu_inference(inputs[0]):
            return self._function(*inputs)
        program, shapes = self._recorded = self._recorded or record(self._function, inputs)
        outputs = tuple(inputs[0].new_empty(*shape, items) for shape in shapes)
        replay(program, _tables(inputs), _tables(outputs))
        return outputs


def _tables(tensors: tuple[Tensor, ...]) -> tuple:
    return tuple(each.contiguous().numpy().reshape(-1, each.shape[-1]) for each in tensors)
