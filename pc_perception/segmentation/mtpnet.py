"""MT-PNet, the network of JSIS3D (Pham et al., CVPR 2019): a PointNet with two heads."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pc_perception.layers import Layer, Layers, Linear
from pc_perception.segmentation.blocks import BlockConfig, BlockNetwork
from pc_perception.segmentation.network import Prediction


@dataclass
class MTPNetConfig(BlockConfig):
    """The defaults are the paper's."""

    crf: bool = True
    local_widths: Sequence[int] = (64, 64)
    pooled_widths: Sequence[int] = (64, 128, 1024)
    head_widths: Sequence[int] = (512, 256, 128)
    embedding_size: int = 32


class Transform(nn.Module):
    """PointNet's T-Net: each block predicts the matrix that its own features are multiplied by."""

    def __init__(self, channels: int, sampled: int) -> None:
        super().__init__()
        self.sampled = sampled
        self.per_point = Layers(channels, 64, 128, 1024)
        # Normed by layer: with a row for each block, a batch may have too few for a batch norm.
        self.per_block = nn.Sequential(
            *(nn.Linear(1024, 512), nn.LayerNorm(512), nn.ReLU()),
            *(nn.Linear(512, 256), nn.LayerNorm(256), nn.ReLU()),
            nn.Linear(256, channels**2),
        )

    def forward(self, features: Tensor) -> Tensor:
        channels = features.shape[2]
        change = self.per_block(self.per_point(features[:, : self.sampled]).amax(dim=1))
        return features.baddbmm(features, change.view(-1, channels, channels) / channels)


class ContextLayer(Layer):
    """A layer over `[the block's vector, a point's]`, which maps the block's only once."""

    def forward(self, shared: Tensor, own: Tensor) -> Tensor:  # type: ignore[override]
        for_shared, for_own = self.linear.weight.split([shared.shape[1], own.shape[2]], dim=1)
        context = nn.functional.linear(shared, for_shared, self.linear.bias)
        # One block's context is a single row, which every point shares.
        add = context if len(context) == 1 else context.repeat_interleave(own.shape[1], dim=0)
        return self.activated(own.flatten(0, 1), for_own.T, add)


class MTPNet(BlockNetwork):
    kind = "jsis3d"
    config_class = MTPNetConfig

    def __init__(self, config: MTPNetConfig) -> None:
        super().__init__()
        self.config = config
        local, pooled, head = config.local_widths, config.pooled_widths, config.head_widths
        self.local: nn.Module = Layers(config.channels, *local)
        if config.paper:
            before, after = (
                Transform(width, config.sampled_points) for width in (config.channels, local[-1])
            )
            self.local = nn.Sequential(before, self.local, after)
        self.pooled = Layers(local[-1], *pooled)
        self.with_context = ContextLayer(pooled[-1] + local[-1], head[0])
        self.head = Layers(*head)
        self.classify = Linear(head[-1], len(config.classes) - 1)
        self.embed = Linear(head[-1], config.embedding_size)

    def forward(self, blocks: Tensor) -> Prediction:
        config, local = self.config, self.local(blocks)
        context = self.pooled(local[:, : config.sampled_points])
        # Finding where each maximum is takes time, but lets the gradient go back to it alone.
        context = context.max(dim=1).values if self.training else context.amax(dim=1)
        features = self.head(self.with_context(context, local))
        embedding = self.embed(features)
        if not config.paper:
            position = blocks[..., :3].flatten(0, 1) * (config.block_size / config.embedding_unit)
            embedding = torch.hstack([embedding[:, :3] + position, embedding[:, 3:]])
        return Prediction(self.classify(features), embedding)
