"""Trains PU-GAN to put back points that were taken out of a scan. It needs no labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn import functional

from pc_perception.training.loop import Task, drawn_together
from pc_perception.training.losses import mean_where
from pc_perception.training.streets import training_scans
from pc_perception.training.upsampling.losses import adversarial_losses
from pc_perception.training.upsampling.thinned_scans import Thinned, draw_thinned
from pc_perception.upsampling.pugan.discriminator import Discriminator
from pc_perception.upsampling.scans.gaps import (
    FULL_SCALE_RANGE,
    Gaps,
    describe,
    plain_and_other_gaps,
)
from pc_perception.upsampling.scans.generator import SCAN, ScanGenerator
from pc_perception.upsampling.scans.view import View, look_around, polar, wide_gaps, with_open_gaps

GAPS_PER_SCAN = 512
TARGETS_PER_POINT = 6
# In metres: a point this near a measured one is right, and one beyond WRONG is in doubt.
RIGHT, WRONG = 0.08, 0.17
LOSS_WEIGHTS = {
    "reconstruction": 1.0,
    "choice": 0.1,
    "confidence": 0.3,
    "ray": 0.3,
    "uniform": 0.02,
    "adversarial": 0.01,
    "discriminator": 0.1,
}


class Batch(NamedTuple):
    gaps: Gaps
    targets: Tensor
    """3 × TARGETS_PER_POINT × group × gaps: the removed points nearest to each new ray."""


class ScanTask(Task):
    weight_decay = 0.001

    def __init__(
        self,
        folders: Sequence[Path],
    ) -> None:
        super().__init__(folders)
        self.folders = [training_scans(folder, labelled=False) for folder in folders]
        self.model: ScanGenerator = ScanGenerator(SCAN)
        self.discriminator = Discriminator(inputs=2, slim=True)

    def draw_batch(self, size: int, rng: np.random.Generator) -> Batch:
        ratio = int(rng.choice([2, 3, 4, 6, 8], p=[0.12, 0.08, 0.72, 0.04, 0.04]))
        return drawn_together(
            lambda: self._example(draw_thinned(self.folders, ratio, rng), ratio, rng),
            size,
            "the scans have too few rings; they must be stored ring by ring, as KITTI's",
        )

    def _example(self, scan: Thinned, ratio: int, rng: np.random.Generator) -> Batch | None:
        if min(len(scan.kept), len(scan.removed)) < 100:
            return None
        view = look_around(torch.from_numpy(scan.kept).float())
        if self.model.config.open_gaps:
            view = with_open_gaps(view)
        wide = wide_gaps(view, 0.02)
        _, others = plain_and_other_gaps(view, wide, self.model.config.plain_length)
        lower_ends = torch.from_numpy(rng.permutation(others.numpy())[:GAPS_PER_SCAN])
        if len(lower_ends) == 0:
            return None
        return Batch(describe(view, lower_ends), _targets(scan, view, lower_ends, ratio))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        gaps, targets = batch
        ratio = targets.shape[2] + 1
        proposal = self.model(gaps, ratio)
        every_surface = torch.arange(self.model.config.surfaces, device=targets.device)
        points = proposal.points(gaps, every_surface[:, None, None].expand_as(proposal.corrections))
        scale = (1 / (FULL_SCALE_RANGE * gaps.surfaces[:, 0].amax(dim=0))).clamp(0.1, 1)
        to_each = (points[:, None] - targets[:, :, None]).square().sum(dim=0) / scale.square()
        to_nearest = to_each.amin(dim=0)
        # Being near any removed point makes a point right; being near its own ray's restores one.
        cost = (_bounded_cost(to_nearest) + _bounded_cost(to_each[0])) / 2

        choice = proposal.surface_logits.log_softmax(dim=0)
        chosen = choice.max(dim=0, keepdim=True).indices
        error = to_nearest.detach().gather(0, chosen)[0].sqrt()
        is_right = ((WRONG - error) / (0.25 * WRONG)).sigmoid()
        ends = torch.zeros_like(proposal.fraction[:1])
        spacing = proposal.fraction.diff(dim=0, prepend=ends, append=ends + 1)
        off_ray = proposal.fraction - _fraction_of(targets[:, 0], gaps)
        losses = {
            "reconstruction": (choice.exp() * cost).sum(dim=0).mean(),
            # Keeps every surface in play, where the expected cost alone would settle on one.
            "choice": -((-20 * cost.detach()).softmax(dim=0) * choice).sum(dim=0).mean(),
            "confidence": functional.binary_cross_entropy_with_logits(
                proposal.confidence_logit, is_right
            ),
            "ray": (ratio * off_ray).abs().clamp(max=1).mean(),
            "uniform": (ratio * spacing - 1).square().mean(),
        }
        # Only where the sensor saw something is there a real profile to compare with.
        judged = slice(None, None, 8)
        fake = points.gather(1, chosen.expand(3, -1, -1, -1))[:, 0]
        profiles = (_profile(gaps, each)[..., judged] for each in (fake, targets[:, 0]))
        for name, each in adversarial_losses(self.discriminator, *profiles).items():
            losses[name] = mean_where(each, (error[:, judged] < WRONG).all(dim=0))
        return {name: LOSS_WEIGHTS[name] * loss for name, loss in losses.items()}


def _targets(scan: Thinned, view: View, lower_ends: Tensor, ratio: int) -> Tensor:
    directions = torch.column_stack([view.azimuth, view.elevation])
    lower, upper = (directions[end].numpy() for end in (lower_ends, view.above[lower_ends]))
    new_rays = np.linspace(lower, upper, ratio + 1)[1:-1]
    removed = np.column_stack(polar(torch.from_numpy(scan.removed.T))[:2])
    if scan.rings_up is not None:
        # A third axis leads each point of a group to its own ring, also where rings are uneven.
        step = np.median(upper[:, 1] - lower[:, 1]) / ratio
        own_ring = np.arange(1, ratio)[:, None].repeat(len(lower_ends), axis=1)
        new_rays = np.dstack([new_rays, step * own_ring])
        removed = np.column_stack([removed, step * scan.rings_up])
    nearest = KDTree(removed, balanced_tree=False).query(new_rays, TARGETS_PER_POINT)[1]
    return torch.from_numpy(np.ascontiguousarray(scan.removed.T[:, nearest.transpose(2, 0, 1)]))


def _bounded_cost(squared_error: Tensor) -> Tensor:
    """Two steps: a near miss is worth mending, and a far one does not drown the rest."""
    near, far = (squared_error / (squared_error + scale**2) for scale in (RIGHT, 2 * WRONG))
    return (near + far) / 2


def _fraction_of(points: Tensor, gaps: Gaps) -> Tensor:
    """How far up its gap each point's ray is."""
    lower, upper = gaps.rays[:, 2]
    return (points[2] / points.square().sum(dim=0).sqrt() - lower) / (upper - lower)


def _profile(gaps: Gaps, points: Tensor) -> Tensor:
    """Each point's place in its group, and its depth behind the plane between the gap's ends."""
    place = torch.linspace(0, 1, points.shape[1] + 2, device=points.device)[1:-1, None]
    plane = 1 / gaps.surfaces[0, 0].lerp(gaps.surfaces[1, 0], place)
    depth = ((points.square().sum(dim=0).sqrt() - plane) / RIGHT).asinh()
    return torch.stack([place.expand_as(depth), depth])
