"""The per-point layer that the networks are made of."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_linear_bn_eval


class Layer(nn.Module):
    """Linear map, batch norm and ReLU, on points × channels."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias=False)
        self.norm: nn.Module = nn.BatchNorm1d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(self.linear(features)).relu_()


class Layers(nn.Sequential):
    """Layers from the first width to the last, on the last axis of any shape."""

    def __init__(self, *widths: int) -> None:
        super().__init__(*(Layer(inputs, outputs) for inputs, outputs in pairwise(widths)))

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.flatten(0, -2)).unflatten(0, features.shape[:-1])


def fold_batch_norms(network: nn.Module) -> None:
    """After training a batch norm is a fixed scale and shift, which the linear map can absorb."""
    for layer in list(network.modules()):
        if isinstance(layer, Layer) and isinstance(layer.norm, nn.BatchNorm1d):
            layer.linear = fuse_linear_bn_eval(layer.linear, layer.norm)
            layer.norm = nn.Identity()
