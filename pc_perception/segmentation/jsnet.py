"""JSNet (Zhao and Tao, AAAI 2020): classes and instance embeddings that inform each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pc_perception.classes import STREET_CLASSES, PointClass
from pc_perception.cloud import Cloud
from pc_perception.layers import Layer
from pc_perception.model_file import Model
from pc_perception.segmentation.backbone import Decoder, Encoder
from pc_perception.segmentation.pyramid import Level, Pyramid, build_pyramid

EMBEDDING_SIZE = 5
# JISS's scene vector is a mean, which every eighth voxel gives well enough.
CONTEXT_STRIDE = 8


@dataclass
class JSNetConfig:
    classes: Sequence[PointClass] = STREET_CLASSES
    voxel_size: float = 0.2
    use_colour: bool = False
    """Read `rgb` in place of `intensity`."""
    embedding_unit: float = 0.5
    """Metres per unit of the embedding."""
    bandwidth: float = 1.5
    """Of the mean shift, in embedding units."""
    widths: Sequence[int] = (32, 32, 64, 96, 128, 128)
    blocks: Sequence[int] = (1, 1, 2, 2, 2, 2)
    semantic_blocks: Sequence[int] = (1, 1, 1, 1, 1)
    instance_widths: Sequence[int] = (16, 16, 32, 32, 64)
    instance_blocks: Sequence[int] = (0, 1, 1, 1, 1)

    def __post_init__(self) -> None:
        # JSON, in which a model file keeps this, gives lists back.
        self.classes = tuple(
            PointClass(name, (red, green, blue), is_object)
            for name, (red, green, blue), is_object in self.classes
        )

    def voxelise(self, scenes: Sequence[Cloud]) -> tuple[Pyramid, np.ndarray]:
        return build_pyramid(scenes, self.voxel_size, len(self.widths), self.use_colour)


class Prediction(NamedTuple):
    logits: Tensor
    """Column c is label c + 1: the network never says "unlabelled"."""
    embedding: Tensor


class PCFF(nn.Module):
    """Point cloud feature fusion: one layer over `[level 0, level 1] + level 2` of a decoder."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        if widths[0] + widths[1] != widths[2]:
            raise ValueError("PCFF needs the two finest widths to add up to the third")
        self.layer = Layer(widths[2], widths[0])

    def forward(self, decoded: list[Tensor], levels: list[Level]) -> Tensor:
        # The layer is linear up to its norm, so each level takes its share of it at its own size.
        fine, middle, coarse = decoded[:3]
        for_fine, for_middle = self.layer.linear.weight.T.split([fine.shape[1], middle.shape[1]])
        fused = self.layer.linear(coarse)
        fused = fused.index_select(0, levels[1].parent_of).addmm_(middle, for_middle)
        fused = fused.index_select(0, levels[0].parent_of).addmm_(fine, for_fine)
        return self.layer.norm(fused).relu_()


class GatedPairLayer(Layer):
    """A layer over `[own, own + other]`, gated by the sigmoid of that pair's channel mean.

    The pair is never built, and `other` may be a single row that all points share.
    """

    def forward(self, own: Tensor, other: Tensor) -> Tensor:  # type: ignore[override]
        gate = (own.mean(dim=1, keepdim=True) + other.mean(dim=1, keepdim=True) / 2).sigmoid()
        first, second = self.linear.weight.T.chunk(2)
        mapped = (own @ (first + second)).add_(other @ second) * gate
        bias = self.linear.bias
        return self.norm(mapped if bias is None else mapped.add_(bias)).relu_()


class JISS(nn.Module):
    """Joint instance and semantic segmentation: each branch is enriched with the other."""

    def __init__(self, semantic: int, instance: int, classes: int) -> None:
        super().__init__()
        self.to_instance = Layer(semantic, instance)
        self.to_semantic = GatedPairLayer(2 * instance, semantic)
        self.instance_head = GatedPairLayer(2 * instance, instance)
        self.semantic_head = GatedPairLayer(2 * semantic, semantic)
        self.embed = nn.Linear(instance, EMBEDDING_SIZE)
        self.classify = nn.Linear(semantic, classes)

    def forward(self, semantic: Tensor, instance: Tensor, pyramid: Pyramid) -> Prediction:
        from_semantic = self.to_instance(semantic)
        from_instance = self.to_semantic(
            instance[::CONTEXT_STRIDE], from_semantic[::CONTEXT_STRIDE]
        )
        context = _scene_means(from_instance, pyramid)
        logits = self.classify(self.semantic_head(semantic, context))
        return Prediction(logits, self.embed(self.instance_head(instance, from_semantic)))


def _scene_means(sampled: Tensor, pyramid: Pyramid) -> Tensor:
    """For each voxel, the mean of the sampled rows of its scene; one row if there is one scene."""
    if pyramid.scenes == 1:
        return sampled.mean(dim=0, keepdim=True)
    scenes = torch.arange(pyramid.scenes, device=sampled.device)
    membership = (pyramid.scene_of[:, None] == scenes).to(sampled.dtype)
    shares = membership[::CONTEXT_STRIDE].T
    return membership @ (shares @ sampled / shares.sum(dim=1, keepdim=True).clamp(min=1))


class JSNet(Model):
    kind = "jsnet"
    config_class = JSNetConfig

    def __init__(self, config: JSNetConfig) -> None:
        super().__init__()
        self.config: JSNetConfig = config
        widths, instance_widths = config.widths, config.instance_widths
        self.encoder = Encoder(widths, config.blocks)
        self.semantic_decoder = Decoder(widths, widths[:-1], config.semantic_blocks)
        self.instance_decoder = Decoder(widths, instance_widths, config.instance_blocks)
        self.semantic_fusion = PCFF(widths)
        self.instance_fusion = PCFF(instance_widths)
        self.joint = JISS(widths[0], instance_widths[0], len(config.classes) - 1)

    def forward(self, pyramid: Pyramid) -> Prediction:
        encoded, levels = self.encoder(pyramid), pyramid.levels
        semantic = self.semantic_fusion(self.semantic_decoder(encoded, levels), levels)
        instance = self.instance_fusion(self.instance_decoder(encoded, levels), levels)
        logits, offset = self.joint(semantic, instance, pyramid)
        # Two cars look alike to a convolution, so the embedding starts from where the voxel is.
        position = pyramid.centres / self.config.embedding_unit
        return Prediction(logits, offset + nn.functional.pad(position, (0, EMBEDDING_SIZE - 3)))
