"""Distances between whole sets of points, which are sets × points × 3."""

import torch
from torch import Tensor


def squared_distances(first: Tensor, second: Tensor) -> Tensor:
    """Between every point of `first` and every point of `second`."""
    lengths = first.square().sum(dim=-1)[..., None] + second.square().sum(dim=-1)[..., None, :]
    return (lengths - 2 * first @ second.mT).clamp(min=1e-8)


def earth_movers_distance(points: Tensor, targets: Tensor, unit: float = 1) -> Tensor:
    """For each set, the mean distance of a soft matching that pairs the nearest points first."""
    squared = squared_distances(points, targets)
    with torch.no_grad():
        supply = torch.ones_like(squared[..., :1])
        room = torch.ones_like(squared[..., :1, :]) * points.shape[-2] / targets.shape[-2]
        matching = torch.zeros_like(squared)
        for sharpness in (*(4.0**power / unit**2 for power in range(7, -2, -1)), 0):
            offer = (squared * -sharpness).clamp_(min=-40).exp_().mul_(room)
            offer *= supply / (offer.sum(dim=-1, keepdim=True) + 1e-9)
            offered = offer.sum(dim=-2, keepdim=True)
            offer *= (room / (offered + 1e-9)).clamp_(max=1)
            matching += offer
            supply = (supply - offer.sum(dim=-1, keepdim=True)).clamp_(min=1e-9)
            room = (room - offered).clamp_(min=1e-9)
    return (matching * squared.sqrt()).sum(dim=-1).mean(dim=-1)
