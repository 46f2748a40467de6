"""JSNet as in its paper: the same PCFF and JISS, on PointNet++ and PointConv, block by block."""

import torch
from torch import Tensor

from pc_perception.segmentation.blocks import BlockConfig, BlockNetwork
from pc_perception.segmentation.joint import JISS, PCFF
from pc_perception.segmentation.network import Prediction
from pc_perception.segmentation.pointconv import Decoder, Encoder, Points, interpolated


class PaperJSNet(BlockNetwork):
    kind = "jsnet-paper"
    config_class = BlockConfig

    def __init__(self, config: BlockConfig) -> None:
        super().__init__()
        self.config, self.fewest_points = config, config.sampled_points
        inputs, widths = config.channels - 3, Decoder.widths
        self.encoder = Encoder(inputs)
        self.semantic_decoder, self.instance_decoder = Decoder(inputs), Decoder(inputs)
        self.semantic_fusion, self.instance_fusion = PCFF(widths), PCFF(widths)
        self.joint = JISS(widths[0], widths[0], len(config.classes) - 1, dropout=0.5)

    def forward(self, blocks: Tensor) -> Prediction:
        points = Points(blocks[..., :3], blocks[..., 3:])
        encoded = self.encoder(Points(*(each[:, : self.config.sampled_points] for each in points)))

        def spread(*levels: Tensor) -> Tensor:
            middle, coarse = (
                interpolated(Points(xyz, features.unflatten(0, xyz.shape[:2])), points.xyz)
                for (xyz, _), features in zip(encoded, levels, strict=False)
            )
            return middle.flatten(0, 1) + coarse.flatten(0, 1)

        semantic = self.semantic_fusion(self.semantic_decoder(points, encoded), spread)
        instance = self.instance_fusion(self.instance_decoder(points, encoded), spread)
        block_of = torch.arange(len(semantic), device=blocks.device) // blocks.shape[1]
        return self.joint(semantic, instance, block_of, len(blocks))
