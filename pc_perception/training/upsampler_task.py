"""Trains PU-GAN to put back rings that were taken out of a scan. It needs no labels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.func import functional_call
from torch.nn import functional

from pc_perception.io import kitti
from pc_perception.training import augment
from pc_perception.training.loop import Task
from pc_perception.training.losses import mean_where
from pc_perception.training.simulator.lidar import Lidar
from pc_perception.training.simulator.street import make_street, turned_street
from pc_perception.training.streets import Scan, draw_path, mounting_of, training_scans
from pc_perception.upsampling.gaps import SURFACES, Gaps, describe, look_around, polar, wide_gaps
from pc_perception.upsampling.pugan import Discriminator, Generator, PUGANConfig

SIMULATED_SHARE = 0.2
VIEW_DEGREES = 60
GAPS_PER_SCAN = 1024
TARGETS_PER_POINT = 8
# In metres: a point this near a measured one is right, and one beyond WRONG is in doubt.
RIGHT, WRONG = 0.08, 0.2
LOSS_WEIGHTS = {
    "reconstruction": 1.0,
    "choice": 0.1,
    "confidence": 0.3,
    "uniform": 0.2,
    "adversarial": 0.01,
    "discriminator": 0.1,
}


class Batch(NamedTuple):
    gaps: Gaps
    targets: Tensor
    """3 × TARGETS_PER_POINT × group × gaps: the removed points nearest to each new ray."""


class UpsamplerTask(Task):
    weight_decay = 0.001

    def __init__(self, folders: Sequence[Path]) -> None:
        super().__init__(folders)
        self.folders = [training_scans(folder, labelled=False) for folder in folders]
        self.model: Generator = Generator(PUGANConfig())
        self.discriminator = Discriminator(inputs=2)

    def draw_batch(self, size: int, rng: np.random.Generator) -> Batch:
        ratio = int(rng.choice([2, 3, 4, 6, 8], p=[0.2, 0.08, 0.62, 0.05, 0.05]))
        examples: list[Batch] = []
        for _ in range(100 * size):
            if example := _remove_rings(self._draw_scan(ratio, rng), ratio, rng):
                examples.append(example)
            if len(examples) == size:
                columns = zip(*((*gaps, targets) for gaps, targets in examples), strict=True)
                *gaps, targets = (torch.cat(column, dim=-1) for column in columns)
                return Batch(Gaps(*gaps), targets)
        raise ValueError(
            "the scans have too few rings; they must be stored ring by ring, as KITTI's"
        )

    def _draw_scan(self, ratio: int, rng: np.random.Generator) -> Scan:
        """A wedge of a scan, relative to the sensor."""
        if rng.random() < SIMULATED_SHARE:
            lidar = Lidar.random(rng, beams=ratio * int(rng.choice([16, 32, 64, 64, 128])))
            street = turned_street(make_street(rng, length=100), rng.uniform(0, 2 * np.pi))
            return Scan(*replace(lidar, view=VIEW_DEGREES).scan(street, rng))
        path = draw_path(self.folders, rng)
        cloud = kitti.read_scan(path).returns()
        levelled = replace(cloud, xyz=mounting_of(path).from_sensor(cloud.xyz))
        scan = Scan(augment.turned_anyhow(levelled, rng), kitti.rings(cloud))
        return scan.only(augment.wedge(scan.cloud, np.radians(VIEW_DEGREES)))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        gaps, targets = batch
        ratio = targets.shape[2] + 1
        proposal = self.model(gaps, ratio)
        every_surface = torch.arange(SURFACES, device=targets.device)[:, None, None]
        points = proposal.points(gaps, every_surface.expand_as(proposal.corrections))
        with torch.no_grad():
            nearest = (points[:, None] - targets[:, :, None]).square().sum(dim=0).min(dim=0).indices
        matched = targets.gather(1, nearest.expand(3, -1, -1, -1))
        squared_error = (points - matched).square().sum(dim=0)
        # Two bounded steps: a near miss is worth mending, and a far one does not drown the rest.
        near, far = (squared_error / (squared_error + scale**2) for scale in (RIGHT, 2 * WRONG))
        cost = (near + far) / 2

        choice = proposal.surface_logits.log_softmax(dim=0)
        chosen = choice.max(dim=0, keepdim=True).indices
        error = squared_error.detach().gather(0, chosen)[0].sqrt()
        is_right = ((WRONG - error) / (0.25 * WRONG)).sigmoid()
        ends = torch.zeros_like(proposal.fraction[:1])
        spacing = proposal.fraction.diff(dim=0, prepend=ends, append=ends + 1)
        fake = points.gather(1, chosen.expand(3, -1, -1, -1))[:, 0]
        losses = {
            "reconstruction": (choice.exp() * cost).sum(dim=0).mean(),
            # Keeps every surface in play, where the expected cost alone would settle on one.
            "choice": -((-20 * cost.detach()).softmax(dim=0) * choice).sum(dim=0).mean(),
            "confidence": functional.binary_cross_entropy_with_logits(
                proposal.confidence_logit, is_right
            ),
            "uniform": (ratio * spacing - 1).square().mean(),
            **self._adversarial_losses(gaps, fake, targets[:, 0], (error < WRONG).all(dim=0)),
        }
        return {name: LOSS_WEIGHTS[name] * loss for name, loss in losses.items()}

    def _adversarial_losses(
        self, gaps: Gaps, fake: Tensor, real: Tensor, comparable: Tensor
    ) -> dict[str, Tensor]:
        """Least squares, on gaps where the sensor saw something. Each side moves only itself."""
        fake, real = _profile(gaps, fake), _profile(gaps, real)
        frozen = {name: weights.detach() for name, weights in self.discriminator.named_parameters()}
        fooling = (functional_call(self.discriminator, frozen, fake) - 1).square()
        judging = (self.discriminator(real) - 1).square() + self.discriminator(
            fake.detach()
        ).square()
        return {
            "adversarial": mean_where(fooling, comparable),
            "discriminator": mean_where(judging, comparable),
        }


def _profile(gaps: Gaps, points: Tensor) -> Tensor:
    """Each point's place in its group, and its depth behind the plane between the gap's ends."""
    place = torch.linspace(0, 1, points.shape[1] + 2, device=points.device)[1:-1, None]
    plane = 1 / gaps.surfaces[0, 0].lerp(gaps.surfaces[1, 0], place)
    depth = ((points.square().sum(dim=0).sqrt() - plane) / RIGHT).asinh()
    return torch.stack([place.expand_as(depth), depth])


def _remove_rings(scan: Scan, ratio: int, rng: np.random.Generator) -> Batch | None:
    is_kept = scan.ring % ratio == rng.integers(ratio)
    kept, removed = scan.cloud.xyz[is_kept], scan.cloud.xyz[~is_kept]
    if min(len(kept), len(removed)) < 100:
        return None
    view = look_around(kept)
    lower_ends = rng.permutation(wide_gaps(view, 0.02))[:GAPS_PER_SCAN]
    if len(lower_ends) == 0:
        return None
    directions = np.column_stack([view.azimuth, view.elevation])
    lower, upper = directions[lower_ends], directions[view.above[lower_ends]]
    new_rays = np.linspace(lower, upper, ratio + 1)[1:-1]
    tree = KDTree(np.column_stack(polar(removed)[:2]), balanced_tree=False)
    targets = removed[tree.query(new_rays, TARGETS_PER_POINT)[1]]
    return Batch(describe(view, lower_ends), torch.from_numpy(targets).permute(3, 2, 0, 1))
