"""PU-GAN (Li et al., ICCV 2019), slimmed to fill each gap of a scan with a group of points.

Tensors are channels × group × gaps, or channels × gaps.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pc_perception.model_file import Model
from pc_perception.upsampling.gaps import FEATURES, SURFACES, Gaps


@dataclass
class PUGANConfig:
    growth: int = 16
    """The channels that each densely connected layer adds."""
    dense_layers: int = 2
    width: int = 16
    """The channels of each new point."""


class Proposal(NamedTuple):
    """The new points of each gap, before one surface is chosen for each."""

    fraction: Tensor
    """How far up the gap the point's ray is, from 0 to 1."""
    surface_logits: Tensor
    corrections: Tensor
    """To the range of each surface, as a share of it."""
    confidence_logit: Tensor

    def points(self, gaps: Gaps, surface: Tensor) -> Tensor:
        """3 × k × group × gaps, on the k × group × gaps surfaces that are named.

        Surfaces are never averaged: that would leave points between a car and the wall behind it.
        """
        lower, upper = (
            end.gather(0, surface.flatten(0, 1)).view_as(surface) for end in gaps.surfaces
        )
        distance = (1 + self.corrections.gather(0, surface)) / lower.lerp(upper, self.fraction)
        ray = gaps.rays[0, :, None].lerp(gaps.rays[1, :, None], self.fraction)
        return ray[:, None] * distance


class Linear(nn.Linear):
    """Acts on the first axis."""

    def forward(self, features: Tensor) -> Tensor:
        flat = torch.addmm(self.bias[:, None], self.weight, features.flatten(1))
        return flat.view(-1, *features.shape[1:])


class DenseFeatures(nn.Module):
    """Each layer sees the edge features and the output of every layer before it."""

    def __init__(self, config: PUGANConfig) -> None:
        super().__init__()
        *inputs, total = (FEATURES + config.growth * n for n in range(config.dense_layers + 1))
        self.layers = nn.ModuleList(Linear(width, config.growth) for width in inputs)
        self.compress = Linear(total, config.width)

    def forward(self, features: Tensor) -> Tensor:
        for layer in self.layers:
            features = torch.cat([features, layer(features).relu_()])
        return self.compress(features)


class Attention(nn.Module):
    """Self-attention among the points of one group."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query_and_key = Linear(width, width // 2)
        self.value = Linear(width, width)
        # Starts as the identity, like the paper's gain of 0.
        nn.init.zeros_(self.value.weight)
        nn.init.zeros_(self.value.bias)

    def forward(self, features: Tensor) -> Tensor:
        query, key = self.query_and_key(features).chunk(2)
        weights = (key[:, :, None] * query[:, None]).sum(dim=0).softmax(dim=0)
        attended = features.clone()
        for value, weight in zip(self.value(features).unbind(1), weights, strict=True):
            attended.addcmul_(value[:, None], weight)
        return attended


class Up(nn.Module):
    """Copy each gap's features once for each new point, and mark each copy with a grid code."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.shared = Linear(width, width)
        self.code = nn.Linear(2, width, bias=False)

    def forward(self, features: Tensor, codes: Tensor) -> Tensor:
        offsets = self.code.weight @ codes
        return (self.shared(features)[:, None] + offsets[:, :, None]).relu_()


class UpDownUp(nn.Module):
    """Expand, fold back, and expand what was lost on the way as a correction."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first_up, self.second_up = Up(width), Up(width)
        self.attention = Attention(width)
        self.down = Linear(width, width)

    def forward(self, features: Tensor, codes: Tensor) -> Tensor:
        expanded = self.attention(self.first_up(features, codes))
        lost = self.down(expanded.mean(dim=1)) - features
        return expanded + self.second_up(lost, codes)


class Generator(Model):
    kind = "pugan"
    config_class = PUGANConfig

    def __init__(self, config: PUGANConfig) -> None:
        super().__init__()
        self.config = config
        self.features = DenseFeatures(config)
        self.expansion = UpDownUp(config.width)
        self.head = Linear(config.width, 2 * SURFACES + 2)

    def forward(self, gaps: Gaps, ratio: int) -> Proposal:
        """`ratio - 1` new points for each gap."""
        even = torch.arange(1, ratio, device=gaps.features.device) / ratio
        codes = torch.stack([4 * even - 2, (8 * even - 4).abs() - 1])
        expanded = self.expansion(self.features(gaps.features), codes)
        out = self.head(expanded)
        logits, corrections, shift, confidence = out.split([SURFACES, SURFACES, 1, 1])
        # Bounded, so that a group keeps its order and no point strays far from its surface.
        fraction = even[:, None] + _bounded(shift[0]) * (0.45 / ratio)
        gap_angle = (gaps.rays[1] - gaps.rays[0]).square().sum(dim=0).sqrt()
        return Proposal(fraction, logits, _bounded(corrections) * gap_angle, confidence[0])


def _bounded(values: Tensor) -> Tensor:
    return (0.25 * values).clamp(-1, 1)


class Discriminator(nn.Module):
    """Scores whether the profile across a gap looks measured (1) or generated (0)."""

    def __init__(self, inputs: int, width: int = 16) -> None:
        super().__init__()
        self.local = nn.Sequential(Linear(inputs, width), nn.ReLU(), Linear(width, width))
        self.attention = Attention(2 * width)
        self.joint = nn.Sequential(Linear(2 * width, width), nn.ReLU(), Linear(width, width))
        self.score = nn.Sequential(Linear(width, width), nn.ReLU(), Linear(width, 1))

    def forward(self, profile: Tensor) -> Tensor:
        local = self.local(profile)
        pooled = local.amax(dim=1, keepdim=True).expand_as(local)
        return self.score(self.joint(self.attention(torch.cat([local, pooled]))).amax(dim=1))[0]
