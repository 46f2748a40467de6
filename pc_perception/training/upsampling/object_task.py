"""Trains PU-GAN to sample a mesh densely and evenly from a few of its points."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from torch import Tensor

from pc_perception.io.meshes import find_meshes
from pc_perception.ops.matching import earth_movers_distance, squared_distances
from pc_perception.ops.sampling import farthest_subset
from pc_perception.training.loop import Task, drawn_together
from pc_perception.training.settings import ObjectVariant
from pc_perception.training.streets import draw_path
from pc_perception.training.upsampling import losses
from pc_perception.training.upsampling.examples import Batch, patch_alone, patch_in_its_cloud
from pc_perception.training.upsampling.patches import surface_of
from pc_perception.upsampling.objects.generator import PAPER, ObjectConfig, ObjectGenerator
from pc_perception.upsampling.pugan.discriminator import Discriminator

PAPER_WEIGHTS = {
    "emd": 100,
    "tether": 100,
    "uniform": 10,
    "repulsion": 1,
    "adversarial": 0.5,
    "discriminator": 1,
}
WEIGHTS = {
    "emd": 0.1,
    "surface": 3.5,
    "stray": 10,
    "coverage": 6,
    "uniform": 0.02,
    "repulsion": 1,
    "adversarial": 0.005,
    "discriminator": 0.1,
}
# In units of the input's spacing: how far a point may lie from every sample of its cell.
STRAY_BEYOND = 0.2
# In units of a patch's radius: how far a point may lie from the one that it was made from.
TETHER = 0.3


class ObjectTask(Task):
    weight_decay = 0.001

    def __init__(self, folders: Sequence[Path], variant: ObjectVariant) -> None:
        super().__init__(folders)
        self.recipe |= asdict(variant)
        self.folders, self.variant = [find_meshes(folder) for folder in folders], variant
        config = replace(PAPER if variant.paper else ObjectConfig(), expansion=variant.expansion)
        if not variant.attention:
            config.attention = "nothing"
        self.model: ObjectGenerator = ObjectGenerator(config)
        if variant.discriminator:
            self.discriminator = Discriminator(inputs=3, slim=not variant.paper)

    def draw_batch(self, size: int, rng: np.random.Generator) -> Batch:
        cut = patch_alone if self.variant.paper else patch_in_its_cloud
        return drawn_together(
            lambda: cut(surface_of(draw_path(self.folders, rng)), self.model.config, rng),
            size,
            "the meshes are in pieces too small for a patch",
        )

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        local = self.model(batch.inputs)
        # Losses on whole patches are slow, and a model that works point by point needs few.
        judged = slice(None if self.variant.paper else 1)
        groups, real = batch.inputs.in_cloud_frame(local)[..., judged], batch.target[..., judged]
        sampled = farthest_subset(groups.flatten(1, 2).permute(2, 1, 0), real.shape[1])
        if self.variant.paper:
            moved = (local - batch.inputs.features[:, None]).norm(dim=0)
            found = {
                "emd": earth_movers_distance(sampled, real.permute(2, 1, 0)),
                # Not in the paper. Without it a run can settle on the patch's mirror image.
                "tether": (moved - TETHER).relu(),
            }
        else:
            found = _cell_losses(local, batch)
        found["repulsion"] = losses.repulsion_loss(sampled)
        if self.variant.uniform_loss:
            found["uniform"] = losses.uniform_loss(sampled)
        if self.variant.discriminator:
            found |= losses.adversarial_losses(self.discriminator, sampled.permute(2, 1, 0), real)
        weights = PAPER_WEIGHTS if self.variant.paper else WEIGHTS
        return {name: weights[name] * loss.mean() for name, loss in found.items()}


def _cell_losses(local: Tensor, batch: Batch) -> dict[str, Tensor]:
    """Each group should cover its own point's cell, and lie on it."""
    # An error counts by its true size, also where points are sparse and a frame's unit is large.
    unit = batch.inputs.axes[0].norm(dim=0)
    unit = (unit / unit.quantile(0.5, dim=0)).clamp(max=3).view(-1, 1, 1)
    samples, normals = batch.cells.flatten(3).permute(0, 3, 2, 1).contiguous()
    groups, samples = local.flatten(2).permute(2, 1, 0).contiguous() * unit, samples * unit
    squared = squared_distances(groups, samples)
    to_nearest, nearest = squared.min(dim=2)
    nearest = nearest[..., None].expand(-1, -1, 3)
    height = ((groups - samples.gather(1, nearest)) * normals.gather(1, nearest)).sum(dim=2)
    return {
        "emd": earth_movers_distance(groups, samples, unit=16),
        "surface": height.abs(),
        "stray": (to_nearest.sqrt() - STRAY_BEYOND).relu().square(),
        "coverage": squared.min(dim=1).values,
    }
