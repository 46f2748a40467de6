"""A GPU that is really the CPU, but is as strict as CUDA about where tensors are.

With Triton's interpreter it runs the whole CUDA path, and fails wherever a tensor would be read by
NumPy or meet one from the other device.
"""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from pc_perception.workers import Team

MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type"}
INDEXING = {"__getitem__", "__setitem__"}
WHERE = {"is_cpu": False, "is_cuda": True, "device": torch.device("cuda:0")}


def is_there(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def names_gpu(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


class PretendGpu(TorchFunctionMode):
    def __torch_function__(self, function, _, args=(), kwargs=None):
        name, given = function.__name__, tree_leaves((args, kwargs))
        tensors = [each for each in given if isinstance(each, torch.Tensor)]
        there = any(map(is_there, tensors))
        if there and name == "__get__" and function.__self__.__name__ in WHERE:
            return WHERE[function.__self__.__name__]
        if name in ("_parse_to", "device"):
            return function(*args, **kwargs or {})
        if name in ("to", "cpu"):
            wanted = any(map(names_gpu, given)) or any(map(is_there, tensors[1:]))
            is_told = any(isinstance(each, str | torch.device | torch.Tensor) for each in given[1:])
            moves = name == "cpu" or is_told
            if moves and wanted != is_there(args[0]):
                args = args[0].clone(), *args[1:]
            there = wanted if moves else there
        elif there:
            assert name not in ("numpy", "__array__"), "NumPy cannot read a CUDA tensor"
            strays = [each for each in tensors if each.ndim and not is_there(each)]
            assert not strays or name in MAY_MIX or (name in INDEXING and is_there(args[0])), name
        args, kwargs = tree_map(lambda x: "cpu" if names_gpu(x) else x, (args, kwargs or {}))
        result = function(*args, **kwargs)
        if (there or any(map(names_gpu, given))) and name != "copy_":
            for each in tree_leaves(result):
                if isinstance(each, torch.Tensor):
                    each.untyped_storage().on_gpu = True
        return result


def install(monkeypatch):
    """Enter the result. The package's own threads enter it too."""
    from triton.runtime.interpreter import GridExecutor

    run, launch = Team._run, GridExecutor.__call__

    def run_pretending(team, task):
        with PretendGpu():
            return run(team, task)

    def launch_checked(kernel, *args, **kwargs):
        with torch._C.DisableTorchFunction():
            assert all(is_there(each) for each in args if isinstance(each, torch.Tensor))
            return launch(kernel, *args, **kwargs)

    monkeypatch.setattr(Team, "_run", run_pretending)
    monkeypatch.setattr(GridExecutor, "__call__", launch_checked)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    return PretendGpu()
