"""A network as a list of steps on numbered registers, each of which holds one channel of a tile."""

from typing import NamedTuple

import numpy as np
import torch

from pc_perception.ops.jit import kernel, lean_kernel
from pc_perception.ops.lanes import run_from, runs, truncated
from pc_perception.ops.linear import multiply

TILE = 64
# A step is its kind, the register that it writes, and its operands a, b, c and d. For the first
# two kinds, d says whether a ReLU follows.
MULTIPLY_ADD, LAYER, CHOOSE, DIVIDE, ROOT, LOOK_UP = range(6)


class Program(NamedTuple):
    steps: np.ndarray
    constants: np.ndarray
    """What each register starts with. The inputs go into the first ones."""
    weights: np.ndarray
    """Every table, and every layer's matrix and bias, end to end."""
    layers: np.ndarray
    """For each: where its weights start, its outputs, its inputs, and the members of its group."""
    first_output: int
    """The result ends up in the registers from this one on."""


@kernel
def replay(program: Program, inputs: tuple, outputs: tuple) -> None:
    """Each of the inputs and outputs is channels × items."""
    # Aligned to a cache line, so that no load straddles two.
    memory = np.empty((len(program.constants) + 1) * TILE, np.float32)
    skip = -np.int64(memory.ctypes.data) % 64 // 4
    registers = memory[skip : skip + len(program.constants) * TILE].reshape(-1, TILE)
    for register, constant in enumerate(program.constants):
        registers[register] = constant
    _replay(program, inputs, outputs, registers)


@lean_kernel
def _replay(program: Program, inputs: tuple, outputs: tuple, registers: np.ndarray) -> None:
    whole = run_from(0, TILE)
    for tile in runs(inputs[0].shape[1], TILE):
        number = 0
        for table in inputs:
            for channel in range(len(table)):
                registers[number + channel][whole] = table[channel][tile]
            number += len(table)
        _take_steps(program, registers)
        number = program.first_output
        for table in outputs:
            for channel in range(len(table)):
                table[channel][tile] = registers[number + channel][whole]
            number += len(table)


@lean_kernel
def _take_steps(program: Program, registers: np.ndarray) -> None:
    whole, steps, weights = run_from(0, TILE), program.steps, program.weights
    for step in range(len(steps)):
        kind, out = steps[step, 0], registers[steps[step, 1]]
        a, b, c, d = steps[step, 2], steps[step, 3], steps[step, 4], steps[step, 5]
        first = registers[a][whole]
        if kind == MULTIPLY_ADD:
            total = first * registers[b][whole] + registers[c][whole]
            out[whole] = torch.clamp_min(total, 0) if d else total
        elif kind == CHOOSE:
            is_less = first < registers[b][whole]
            out[whole] = torch.where(is_less, registers[c][whole], registers[d][whole])
        elif kind == DIVIDE:
            out[whole] = first / registers[b][whole]
        elif kind == ROOT:
            out[whole] = torch.sqrt(first)
        elif kind == LOOK_UP:
            # In the table that starts at b and has c entries. NaN gets the first.
            index = torch.where(first > 0, torch.clamp_max(first, c - 1), 0.0)
            out[whole] = weights[b:][truncated(index)]
        else:
            start, outputs, inputs, members = program.layers[b]
            middle, target = start + outputs * inputs, steps[step, 1]
            multiply(
                weights[start:middle].reshape(outputs, inputs),
                registers[a : a + inputs * members].reshape(inputs, members * TILE),
                weights[middle : middle + outputs].reshape(outputs, 1),
                d > 0,
                registers[target : target + outputs * members].reshape(outputs, members * TILE),
            )
