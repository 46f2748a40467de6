"""JSNet's losses."""

import torch
from torch import Tensor
from torch.nn import functional

PULL_MARGIN = 0.5
PUSH_MARGIN = 3.0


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


def instance_losses(
    embedding: Tensor, position: Tensor, instance_of: Tensor, scene_of_instance: Tensor
) -> dict[str, Tensor]:
    """Pull each object's voxels together, push objects apart, and anchor each to its centre."""
    count = len(scene_of_instance)
    sizes = embedding.new_zeros(count).index_add(0, instance_of, torch.ones_like(embedding[:, 0]))
    share = (1 / sizes)[instance_of]

    def means(values: Tensor) -> Tensor:
        sums = values.new_zeros(count, values.shape[1])
        return sums.index_add(0, instance_of, values * share[:, None])

    centres = means(embedding)
    spread = (embedding - centres.index_select(0, instance_of)).abs().sum(dim=1)
    astray = (embedding[:, :3] - means(position)[instance_of]).abs().sum(dim=1)
    apart = (centres[:, None] - centres).abs().sum(dim=2)
    rivals = (scene_of_instance[:, None] == scene_of_instance).fill_diagonal_(False)
    # Huber's form of the squared hinge: one bus would otherwise outweigh every person.
    pull = functional.huber_loss((spread - PULL_MARGIN).relu(), torch.zeros_like(spread), "none")
    return {
        "pull": pull @ share / max(count, 1),
        "push": ((PUSH_MARGIN - apart).relu().square() * rivals).sum() / max(count, 1),
        "centre": astray @ share / max(count, 1),
    }


def mean_where(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)
