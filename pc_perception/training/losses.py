"""The segmenters' losses."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

PULL_MARGIN = 0.5
PUSH_MARGIN = 3.0


class Objects(NamedTuple):
    """The true objects of a batch. Their members are the voxels that the embedding trains on."""

    instance_of: Tensor
    """For each member."""
    scene_of: Tensor
    """For each object."""

    def means(self, values: Tensor) -> Tensor:
        sums = values.new_zeros(len(self.scene_of), values.shape[1] + 1)
        sums = sums.index_add(0, self.instance_of, functional.pad(values, (0, 1), value=1))
        return sums[:, :-1] / sums[:, -1:]

    def mean_of_means(self, values: Tensor) -> Tensor:
        """Each object counts alike, however many members it has."""
        return self.means(values[:, None]).sum() / max(len(self.scene_of), 1)

    def rivals(self) -> Tensor:
        """The pairs of objects that share a scene."""
        return (self.scene_of[:, None] == self.scene_of).fill_diagonal_(False)


def plain_entropy(logits: Tensor, label: Tensor) -> dict[str, Tensor]:
    each = functional.cross_entropy(logits, label - 1, ignore_index=-1, reduction="none")
    return {"entropy": mean_where(each, label > 0)}


def class_losses(logits: Tensor, label: Tensor, weight: Tensor) -> dict[str, Tensor]:
    """Cross-entropy that favours rare classes, and soft IoU. Label 0 counts for nothing."""
    columns = torch.arange(1, logits.shape[1] + 1, device=logits.device)
    weight = (weight * (label > 0))[:, None]
    truth = (label[:, None] == columns) * weight
    mass = truth.sum(dim=0)
    rarity = (mass / mass.sum().clamp(min=1) + 0.005) ** -0.4
    log_probability = logits.log_softmax(dim=1)
    entropy = -((truth * log_probability).sum(dim=0) @ rarity) / (mass @ rarity).clamp(min=1)

    probability = log_probability.exp()
    overlap = (probability * truth).sum(dim=0)
    union = (probability * weight).sum(dim=0) + mass - overlap
    return {"entropy": entropy, "iou": mean_where(1 - overlap / (union + 1e-6), mass > 10)}


def instance_losses(embedding: Tensor, position: Tensor, objects: Objects) -> dict[str, Tensor]:
    """Pull each object's voxels together, push objects apart, and anchor each to its centre."""
    _, too_loose, too_close = _violations(embedding, objects, norm=1)
    astray = embedding[:, :3] - objects.means(position)[objects.instance_of]
    # Huber's form of the squared hinge: one bus would otherwise outweigh every person.
    pull = functional.huber_loss(too_loose, torch.zeros_like(too_loose), "none")
    return {
        "pull": objects.mean_of_means(pull),
        "push": too_close.square().sum() / max(len(objects.scene_of), 1),
        "centre": objects.mean_of_means(astray.abs().sum(dim=1)),
    }


def discriminative_losses(embedding: Tensor, objects: Objects, norm: int) -> dict[str, Tensor]:
    """The papers' pull and push, and JSIS3D's regulariser, which keeps the centres near 0."""
    centres, too_loose, too_close = _violations(embedding, objects, norm)
    return {
        "pull": objects.mean_of_means(too_loose.square()),
        "push": mean_where(too_close.square(), objects.rivals()),
        "regulariser": centres.norm(norm, dim=1).sum() / max(len(centres), 1),
    }


def _violations(embedding: Tensor, objects: Objects, norm: int) -> tuple[Tensor, Tensor, Tensor]:
    """The objects' centres, and by how much each member and each pair of them misses its margin."""
    centres = objects.means(embedding)
    spread = (embedding - centres.index_select(0, objects.instance_of)).norm(norm, dim=1)
    apart = (centres[:, None] - centres).norm(norm, dim=2)
    return centres, (spread - PULL_MARGIN).relu(), (PUSH_MARGIN - apart).relu() * objects.rivals()


def mean_where(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)
