"""PU-GAN's compound loss. Sets of points are sets × points × 3, each in its unit ball."""

import math

import torch
from torch import Tensor, nn
from torch.func import functional_call

from pc_perception.ops.matching import squared_distances
from pc_perception.ops.sampling import farthest_subset

# The shares of a patch of 1,024 points that the uniform loss looks at.
BALL_SHARES = 0.004, 0.006, 0.008, 0.010, 0.012
PAPER_PATCH = 1024


def unevenness(
    sets: Tensor, seeds: Tensor, radius: float, expected: float, slots: int
) -> tuple[Tensor, Tensor]:
    """For the ball around each seed: imbalance × mean clutter, and how many points it holds.

    Imbalance compares that count, of at most `slots`, with `expected`. Clutter compares each
    point's distance to its nearest neighbour with that of a hexagonal grid.
    """
    which = torch.arange(len(sets), device=sets.device)[:, None, None]
    with torch.no_grad():
        to_seed = squared_distances(seeds, sets)
        fullest = int((to_seed < radius**2).sum(dim=2).max())
        squared, members = to_seed.topk(max(min(fullest, slots), 2), largest=False)
        inside = squared < radius**2
        count, balls = inside.sum(dim=2), sets[which, members] - seeds[:, :, None]
        between = squared_distances(balls, balls).masked_fill_(~inside[:, :, None], torch.inf)
        between.diagonal(dim1=2, dim2=3).fill_(torch.inf)
        nearest = members.gather(2, between.argmin(dim=3))
    distance = (sets[which, members] - sets[which, nearest]).norm(dim=3)
    size = count.clamp(min=1)
    ideal = (2 * math.pi * radius**2 / (math.sqrt(3) * size)).sqrt()[..., None]
    clutter = ((distance - ideal).square() / ideal * inside).sum(dim=2) / size * (count > 1)
    return (count - expected).square() / expected * clutter, count


def uniform_loss(sets: Tensor) -> Tensor:
    """The paper's form. With no limit on a ball, a young model's clump would drown every loss."""
    seeds = farthest_subset(sets.detach(), sets.shape[1] // 20)
    total = sets.new_zeros(())
    for share in BALL_SHARES:
        expected = share * PAPER_PATCH
        radius = math.sqrt(expected / sets.shape[1])
        uneven, count = unevenness(sets, seeds, radius, expected, slots=int(2 * expected))
        total = total + (uneven * count).mean()
    return total / len(BALL_SHARES)


def repulsion_loss(sets: Tensor) -> Tensor:
    """Pushes each point's four nearest neighbours out to a set distance."""
    nearest = squared_distances(sets, sets).topk(5, largest=False).values[..., 1:]
    return (0.001 * PAPER_PATCH / sets.shape[1] - nearest).relu().mean()


def adversarial_losses(discriminator: nn.Module, fake: Tensor, real: Tensor) -> dict[str, Tensor]:
    """Least squares, for each set. Each side's loss moves that side alone."""
    frozen = {name: weights.detach() for name, weights in discriminator.named_parameters()}
    return {
        "adversarial": (functional_call(discriminator, frozen, fake) - 1).square(),
        "discriminator": (discriminator(real) - 1).square() + discriminator(fake.detach()).square(),
    }
