"""PU-GAN's generator for scans: it fills each gap with a group of points.

Tensors are channels × group × gaps, or channels × gaps.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pc_perception.model_file import Model
from pc_perception.ops.fusion import Fused
from pc_perception.upsampling.pugan.expansion import UpDownUp
from pc_perception.upsampling.pugan.features import DenseFeatures
from pc_perception.upsampling.pugan.layers import FEW_MEMBERS, Linear
from pc_perception.upsampling.scans.gaps import FEATURES, SURFACES, Gaps

# Bins of 0.08° or a little more, from 44° below the horizon to 44° above it.
ELEVATION_BINS, STEEPEST_SINE = 1024, 0.7


@dataclass
class ScanConfig:
    """A model file that lacks a field gets its default, so the defaults never change."""

    growth: int = 16
    """The channels that each densely connected layer adds."""
    dense_layers: int = 2
    width: int = 16
    """The channels of each new point."""
    features: int = 26
    surfaces: int = 5
    reach: float = 0.45
    """How far a ray may move from its even place in the gap, in even steps."""
    open_gaps: bool = False
    """Whether it also fills below the lowest points."""
    plain_length: float = 0
    """In metres: what counts as short for a plain gap, which gets a line and not the network."""
    elevation_code: int = 0
    """Channels learned for each elevation, which tell how a known sensor spaces its beams."""


SCAN = ScanConfig(
    growth=32,
    dense_layers=3,
    width=24,
    features=FEATURES,
    surfaces=SURFACES,
    reach=0.8,
    open_gaps=True,
    plain_length=0.35,
    elevation_code=12,
)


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


class ScanGenerator(Model):
    kind = "pugan"
    config_class = ScanConfig

    def __init__(self, config: ScanConfig) -> None:
        super().__init__()
        self.config = config
        inputs = config.features + config.elevation_code
        self.features = DenseFeatures(inputs, config.growth, config.dense_layers, config.width)
        self.expansion = UpDownUp((config.width, config.width), attention="group")
        self.head = Linear(config.width, 2 * config.surfaces + 2)
        self._fused: dict[int, Fused] = {}
        if config.elevation_code:
            self.elevations = nn.Parameter(torch.zeros(config.elevation_code, ELEVATION_BINS))

    def forward(self, gaps: Gaps, ratio: int) -> Proposal:
        """`ratio - 1` new points for each gap."""
        features = gaps.features[: self.config.features]
        if self.config.elevation_code:
            height = gaps.rays[1, 2].clamp(-STEEPEST_SINE, STEEPEST_SINE) + STEEPEST_SINE
            bins = (height * ((ELEVATION_BINS - 1) / (2 * STEEPEST_SINE))).long()
            features = torch.cat([features, (3 * self.elevations).index_select(1, bins)])
        even = torch.arange(1, ratio, device=features.device) / ratio
        codes = torch.stack([4 * even - 2, (8 * even - 4).abs() - 1])
        out = self.head(self.expansion(self.features(features), codes))
        logits, corrections, shift, confidence = out.split([self.config.surfaces] * 2 + [1, 1])
        # Bounded, so that no point leaves its gap or strays far from its surface.
        fraction = even[:, None] + _bounded(shift[0]) * (self.config.reach / ratio)
        gap_angle = (gaps.rays[1] - gaps.rays[0]).square().sum(dim=0).sqrt()
        return Proposal(fraction, logits, _bounded(corrections) * gap_angle, confidence[0])

    def likeliest(self, gaps: Gaps, ratio: int) -> tuple[Tensor, ...]:
        """3 × group × gaps points, each on its likeliest surface, and their confidence logits."""
        # Attention in a larger group is matrix products, at which torch is good.
        if ratio - 1 > FEW_MEMBERS:
            return self._likeliest(ratio, *gaps)
        if ratio not in self._fused:
            self._fused[ratio] = Fused(partial(self._likeliest, ratio))
        return self._fused[ratio](*gaps)

    def _likeliest(self, ratio: int, *tables: Tensor) -> tuple[Tensor, Tensor]:
        proposal = self(gaps := Gaps(*tables), ratio)
        surface = proposal.surface_logits.max(dim=0, keepdim=True).indices
        return proposal.points(gaps, surface)[:, 0], proposal.confidence_logit


def _bounded(values: Tensor) -> Tensor:
    return (0.25 * values).clamp(-1, 1)
