"""What Linux says about this computer and its processes."""

import os
import re
from pathlib import Path

import torch

from pc_perception.bench.settings import BenchSettings
from pc_perception.devices import checked_device
from pc_perception.workers import default_threads


def describe_machine(settings: BenchSettings) -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    device = checked_device(settings.device)
    gpu = f", {torch.cuda.get_device_name(device)}" if device.type == "cuda" else ""
    return (
        f"{name[1] if name else os.uname().machine}, {torch.backends.cpu.get_cpu_capability()}, "
        f"{settings.threads or default_threads()} threads{gpu}, torch {torch.__version__}"
    )


def peak_megabytes(pid: int) -> float:
    """0 for a process that has ended, and is not yet waited for."""
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(peak[1]) * 1024 / 1e6 if peak else 0


def core_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
