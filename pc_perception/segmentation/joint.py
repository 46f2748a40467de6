"""JSNet's own parts (Zhao and Tao, AAAI 2020), which sit on any backbone."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from pc_perception.layers import Layer, Linear
from pc_perception.ops.gated_head import gated_head
from pc_perception.ops.linear import can_fuse, matmul
from pc_perception.segmentation.network import Prediction

EMBEDDING_SIZE = 5
# JISS's scene vector is a mean, which every eighth point gives well enough.
CONTEXT_STRIDE = 8


class PCFF(nn.Module):
    """Point cloud feature fusion: one layer over `[level 0, level 1] + level 2` of a decoder."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        if widths[0] + widths[1] != widths[2]:
            raise ValueError("PCFF needs the two finest widths to add up to the third")
        self.layer = Layer(widths[2], widths[0])

    def forward(self, decoded: list[Tensor], spread: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        """`spread` brings features of levels 1 and 2 to level 0, and adds them up."""
        # The layer is linear up to its norm, so each level takes its share of it at its own size.
        fine, middle, coarse = decoded[:3]
        for_fine, for_middle = self.layer.linear.weight.T.split([fine.shape[1], middle.shape[1]])
        from_above = spread(matmul(middle, for_middle), self.layer.linear(coarse))
        return self.layer.activated(fine, for_fine, add=from_above)


class GatedPairLayer(Layer):
    """A layer over `[own, own + other]`, gated by the sigmoid of that pair's channel mean.

    The pair is never built, and `other` may be a single row that all points share.
    """

    def forward(self, own: Tensor, other: Tensor) -> Tensor:  # type: ignore[override]
        gate = (own.mean(dim=1, keepdim=True) + other.mean(dim=1, keepdim=True) / 2).sigmoid()
        for_own, for_other = self.halves()
        mapped, bias = matmul(own, for_own, add=matmul(other, for_other)), self.linear.bias
        return self.norm(mapped * gate if bias is None else bias.addcmul(mapped, gate)).relu_()

    def halves(self) -> tuple[Tensor, Tensor]:
        """The weights that `own` and `other` each meet."""
        first, second = self.linear.weight.T.chunk(2)
        return first + second, second


class JISS(nn.Module):
    """Joint instance and semantic segmentation: each branch is enriched with the other."""

    def __init__(self, semantic: int, instance: int, classes: int, dropout: float = 0) -> None:
        super().__init__()
        self.to_instance = Layer(semantic, instance)
        self.to_semantic = GatedPairLayer(2 * instance, semantic)
        self.instance_head = GatedPairLayer(2 * instance, instance)
        self.semantic_head = GatedPairLayer(2 * semantic, semantic)
        self.dropout = nn.Dropout(dropout)
        self.embed = Linear(instance, EMBEDDING_SIZE)
        self.classify = Linear(semantic, classes)

    def forward(
        self, semantic: Tensor, instance: Tensor, scene_of: Tensor, scenes: int
    ) -> Prediction:
        from_semantic = self.to_instance(semantic)
        from_instance = self.to_semantic(
            instance[::CONTEXT_STRIDE], from_semantic[::CONTEXT_STRIDE]
        )
        context = _scene_means(from_instance, scene_of, scenes)
        return Prediction(
            self._head(self.semantic_head, self.classify, semantic, context),
            self._head(self.instance_head, self.embed, instance, from_semantic),
        )

    def _head(self, layer: GatedPairLayer, last: Linear, own: Tensor, other: Tensor) -> Tensor:
        if layer.is_folded and can_fuse(own):
            weights = *layer.halves(), layer.linear.bias, last.weight.T, last.bias
            return gated_head(own, other, *weights)
        return last(self.dropout(layer(own, other)))


def _scene_means(sampled: Tensor, scene_of: Tensor, scenes: int) -> Tensor:
    """For each point, the mean of the sampled rows of its scene; one row if there is one scene."""
    if scenes == 1:
        return sampled.mean(dim=0, keepdim=True)
    membership = scene_of[:, None] == torch.arange(scenes, device=sampled.device)
    membership = membership.to(sampled.dtype)
    shares = membership[::CONTEXT_STRIDE].T
    return membership @ (shares @ sampled / shares.sum(dim=1, keepdim=True).clamp(min=1))
