"""The training loop: progress, curves, and checkpoints that resume where a kill left off."""

import csv
import json
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer
from torch.utils._pytree import tree_map
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from pc_perception.devices import moved_to
from pc_perception.model_file import Model, save_model
from pc_perception.training.muon import Muon
from pc_perception.training.processes import Process, this_process
from pc_perception.training.settings import TrainingSettings

CHECKPOINT_VERSION = 2
# Version 1 did not store the network's shape, which for these kinds was the config's defaults.
VERSION_1_CONFIGS = {"pugan": "{}"}
STEPS_PER_CURVE_POINT = 50
# A run may resume on another machine, but these decide what it learns.
FIXED_SETTINGS = "steps", "batch", "learning_rate", "seed"

Example = TypeVar("Example")


class Task(nn.Module, ABC):
    """A model, anything that trains beside it, its data and its losses."""

    model: Model
    weight_decay: float

    def __init__(self, folders: Sequence[Path]) -> None:
        super().__init__()
        self.recipe: dict[str, Any] = {"data": [folder.resolve().name for folder in folders]}

    @abstractmethod
    def draw_batch(self, size: int, rng: np.random.Generator) -> Any:
        """CPU tensors, in any nest of tuples and lists. It may run in a worker process."""

    @abstractmethod
    def losses(self, batch: Any) -> dict[str, Tensor]:
        """Named and already weighted: the loop minimises their sum."""

    def forward(self, batch: Any) -> dict[str, Tensor]:
        return self.losses(batch)


def drawn_together(draw: Callable[[], Example | None], size: int, trouble: str) -> Example:
    """`size` examples, joined along the last axis of each tensor. A draw may come up empty."""
    examples = list(islice(filter(None, (draw() for _ in range(100 * size))), size))
    if len(examples) < size:
        raise ValueError(trouble)
    return tree_map(lambda *tensors: torch.cat(tensors, dim=-1), *examples)


def train(task: Task, settings: TrainingSettings, out: Path) -> None:
    """Train, or go on from the checkpoint in `out`."""
    with this_process(settings.device) as process:
        run = _Run(task, settings, out, process)
        _take_steps(run, settings)
        if process.leads:
            run.save()
            print(f"Wrote {run.model_path}")


def _take_steps(run: "_Run", settings: TrainingSettings) -> None:
    task, (rank, device), leads = run.task.train(), run.process, run.process.leads
    losses_of, parameters = run.process.in_step(task), list(task.parameters())
    norms = [module for module in task.modules() if isinstance(module, nn.BatchNorm1d)]

    steps = range(run.steps_done, settings.steps)
    batches = DataLoader(
        _Batches(task, settings, rank),
        batch_size=None,
        sampler=steps,
        num_workers=settings.workers,
        # Python's own choice would pickle the whole task, network and all, for each worker.
        multiprocessing_context="fork" if settings.workers else None,
        pin_memory=device.type == "cuda",
    )
    progress = tqdm(
        batches,
        total=steps.stop,
        initial=steps.start,
        unit="step",
        mininterval=2,
        disable=not leads,
    )
    recent: list[Tensor] = []
    saved_at = time.monotonic()
    for step, batch in zip(steps, progress, strict=True):
        # Batches are small, so the norms' statistics come from ever more of them.
        for norm in norms:
            norm.momentum = max(10 / (10 + step), 0.005)
        torch.manual_seed(hash((settings.seed, step, rank)))
        losses = losses_of(moved_to(device, batch))
        stacked = torch.stack(list(losses.values()))
        stacked.sum().backward()
        nn.utils.clip_grad_norm_(parameters, 2.0)
        for optimiser in run.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = settings.learning_rate * _schedule(step / settings.steps)
            optimiser.step()
            optimiser.zero_grad()

        if not leads:
            continue
        recent.append(stacked.detach())
        run.steps_done = step + 1
        if run.steps_done % STEPS_PER_CURVE_POINT == 0 or run.steps_done == settings.steps:
            means = dict(zip(losses, torch.stack(recent).mean(dim=0).tolist(), strict=True))
            run.log(means)
            progress.set_postfix(means, refresh=False)
            recent.clear()
        if time.monotonic() - saved_at >= settings.save_every:
            run.save()
            saved_at = time.monotonic()


def _optimisers(task: Task) -> list[Optimizer]:
    """Muon for the linear maps; AdamW for biases, norms and convolution taps."""
    matrices = [module.weight for module in task.modules() if isinstance(module, nn.Linear)]
    taken = set(matrices)
    others = [weights for weights in task.parameters() if weights not in taken]
    return [Muon(matrices, task.weight_decay), AdamW(others, weight_decay=0.01, fused=True)]


def _schedule(done: float) -> float:
    """A short warm-up, then cosine decay."""
    return min(0.02 + done / 0.02, (1 + math.cos(math.pi * done)) / 2)


class _Batches(Dataset):
    """A step's batch depends on the seed, step and rank alone, so resuming changes nothing."""

    def __init__(self, task: Task, settings: TrainingSettings, rank: int) -> None:
        self.draw, self.settings, self.rank = task.draw_batch, settings, rank

    def __getitem__(self, step: int) -> Any:
        rng = np.random.default_rng([self.settings.seed, step, self.rank])
        return self.draw(self.settings.batch, rng)


class _Run:
    """The files of one run: `checkpoint.pt`, `model.safetensors` and `curves.csv`."""

    def __init__(self, task: Task, settings: TrainingSettings, out: Path, process: Process) -> None:
        self.task, self.out, self.process = task, out, process
        self.optimisers = _optimisers(task.to(process.device))
        self.model_path, self.checkpoint_path = out / "model.safetensors", out / "checkpoint.pt"
        self.recipe = {name: getattr(settings, name) for name in FIXED_SETTINGS}
        self.recipe |= {"kind": task.model.kind, **task.recipe}
        self.steps_done = 0
        self.curves: list[dict[str, float]] = []
        if checkpoint := process.from_leader(self._read_checkpoint):
            self._resume(checkpoint)

    def log(self, losses: dict[str, float]) -> None:
        if not math.isfinite(sum(losses.values())):
            raise ValueError(f"training diverged by step {self.steps_done}: {losses}")
        self.curves.append({"step": self.steps_done, **losses})
        with (self.out / "curves.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, self.curves[0] | self.curves[-1])
            writer.writeheader()
            writer.writerows(self.curves)

    def save(self) -> None:
        checkpoint = {
            "format_version": CHECKPOINT_VERSION,
            "recipe": self.recipe,
            "config": json.dumps(asdict(self.task.model.config)),
            "steps_done": self.steps_done,
            "curves": self.curves,
            "task": self.task.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
        }
        # Renamed into place, so that a kill leaves the last checkpoint whole.
        partial = self.checkpoint_path.with_suffix(".partial")
        torch.save(checkpoint, partial)
        partial.replace(self.checkpoint_path)
        save_model(self.task.model, self.model_path)

    def _read_checkpoint(self) -> dict[str, Any] | None:
        self.out.mkdir(parents=True, exist_ok=True)
        if not self.checkpoint_path.exists():
            if self.model_path.exists():
                raise FileExistsError(
                    f"{self.model_path} would be overwritten; choose another folder"
                )
            return None
        checkpoint = torch.load(self.checkpoint_path, map_location="cpu", weights_only=True)
        if checkpoint["format_version"] > CHECKPOINT_VERSION:
            raise ValueError(f"{self.checkpoint_path} comes from a newer pc_perception")
        if checkpoint["recipe"] != self.recipe:
            raise ValueError(
                f"{self.out} holds a run with {checkpoint['recipe']}; "
                "repeat those settings to resume it, or choose another folder"
            )
        tqdm.write(f"Resuming {self.out} after step {checkpoint['steps_done']}.")
        return checkpoint

    def _resume(self, checkpoint: dict[str, Any]) -> None:
        # The run goes on with the network that it began with, whatever today's default is.
        model = self.task.model
        if (config := checkpoint.get("config", VERSION_1_CONFIGS.get(model.kind))) is not None:
            self.task.model = type(model)(model.config_class(**json.loads(config)))
            self.optimisers = _optimisers(self.task.to(self.process.device))
        self.task.load_state_dict(checkpoint["task"])
        for optimiser, state in zip(self.optimisers, checkpoint["optimisers"], strict=True):
            optimiser.load_state_dict(state)
        self.steps_done, self.curves = checkpoint["steps_done"], checkpoint["curves"]
