"""JSNet on sparse voxels, which visits each point once: classes and embeddings, found jointly."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import nn

from pc_perception.ops.tables import largest_in_rows
from pc_perception.segmentation.backbone import Decoder, Encoder
from pc_perception.segmentation.joint import EMBEDDING_SIZE, JISS, PCFF
from pc_perception.segmentation.network import Labelling, Network, NetworkConfig, Prediction
from pc_perception.segmentation.pyramid import Pyramid
from pc_perception.workers import at_once


@dataclass
class JSNetConfig(NetworkConfig):
    widths: Sequence[int] = (32, 32, 64, 96, 128, 128)
    blocks: Sequence[int] = (1, 1, 2, 2, 2, 2)
    semantic_blocks: Sequence[int] = (1, 1, 1, 1, 1)
    instance_widths: Sequence[int] = (16, 16, 32, 32, 64)
    instance_blocks: Sequence[int] = (0, 1, 1, 1, 1)

    @property
    def levels(self) -> int:
        return len(self.widths)


class JSNet(Network):
    kind = "jsnet"
    config_class = JSNetConfig

    def __init__(self, config: JSNetConfig) -> None:
        super().__init__()
        self.config = config
        widths, instance_widths = config.widths, config.instance_widths
        self.encoder = Encoder(widths, config.blocks)
        self.semantic_decoder = Decoder(widths, widths[:-1], config.semantic_blocks)
        self.instance_decoder = Decoder(widths, instance_widths, config.instance_blocks)
        self.semantic_fusion = PCFF(widths)
        self.instance_fusion = PCFF(instance_widths)
        self.joint = JISS(widths[0], instance_widths[0], len(config.classes) - 1)

    def forward(self, pyramid: Pyramid) -> Prediction:
        encoded, levels, spread = self.encoder(pyramid), pyramid.levels, pyramid.spread
        semantic, instance = at_once(
            lambda: self.semantic_fusion(self.semantic_decoder(encoded, levels), spread),
            lambda: self.instance_fusion(self.instance_decoder(encoded, levels), spread),
        )
        logits, offset = self.joint(semantic, instance, pyramid.scene_of, pyramid.scenes)
        # Two cars look alike to a convolution, so the embedding starts from where the voxel is.
        position = pyramid.centres / self.config.embedding_unit
        return Prediction(logits, offset + nn.functional.pad(position, (0, EMBEDDING_SIZE - 3)))

    def label(self, pyramid: Pyramid, points: np.ndarray) -> Labelling:
        logits, embedding = self(pyramid)

        def decide() -> tuple[np.ndarray, np.ndarray]:
            label = largest_in_rows(logits) + 1
            return label.cpu().numpy(), self.find_objects(label, embedding, points)

        decided, probability = at_once(decide, lambda: logits.softmax(dim=1))
        return Labelling(probability.cpu().numpy(), embedding.cpu().numpy(), *decided)
