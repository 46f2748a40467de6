"""The per-point layer that the networks are made of."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_linear_bn_eval

from pc_perception.ops.linear import matmul


class Linear(nn.Linear):
    """On points × channels."""

    def forward(self, features: Tensor) -> Tensor:
        return matmul(features, self.weight.T, self.bias)


class Layer(nn.Module):
    """Linear map, batch norm and ReLU, on points × channels."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear: nn.Linear = Linear(inputs, outputs, bias=False)
        self.norm: nn.Module = nn.BatchNorm1d(outputs)

    @property
    def is_folded(self) -> bool:
        return isinstance(self.norm, nn.Identity)

    def forward(self, features: Tensor) -> Tensor:
        return self.activated(features, self.linear.weight.T, self.linear.bias)

    def activated(self, features: Tensor, weights: Tensor, add: Tensor | None) -> Tensor:
        """The norm and ReLU of `features @ weights + add`."""
        if self.is_folded:
            return matmul(features, weights, add, relu=True)
        return self.norm(matmul(features, weights, add)).relu_()


class Layers(nn.Sequential):
    """Layers from the first width to the last, on the last axis of any shape."""

    def __init__(self, *widths: int) -> None:
        super().__init__(*(Layer(inputs, outputs) for inputs, outputs in pairwise(widths)))

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.flatten(0, -2)).unflatten(0, features.shape[:-1])


def fold_for_inference(network: nn.Module) -> None:
    """After training a batch norm is a fixed scale and shift, which the linear map can absorb."""
    for layer in list(network.modules()):
        if isinstance(layer, Layer) and isinstance(layer.norm, nn.BatchNorm1d):
            layer.linear = fuse_linear_bn_eval(layer.linear, layer.norm)
            layer.norm = nn.Identity()
    for linear in network.modules():
        if isinstance(linear, Linear):
            # Stored in the order that `matmul` reads.
            linear.weight.data = linear.weight.T.contiguous().T
