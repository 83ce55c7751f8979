"""The papers' feature extractor, run backwards: from a weighting of its features to the pixels that cause them."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_weights

from da_tracker.networks import stages


class Saliency(nn.Module):
    """Patches (N, P, P, 3) and weights (N, P/8, P/8, C or more) to the gradient's largest size per pixel (N, P, P).

    The backward pass is traced into forward operations, so that it is exported and run like any other network.
    """

    def __init__(self, extractor: nn.Module, pixels: int) -> None:
        super().__init__()

        def gradient(patch: Tensor, weights: Tensor) -> Tensor:
            return torch.autograd.grad(extractor(patch)[0], patch, weights)[0]

        patch = torch.zeros(1, pixels, pixels, 3)
        weights = torch.zeros(extractor(patch)[0].shape)
        self.channels = weights.shape[-1]
        with torch.enable_grad():
            self.gradient = make_fx(gradient, _AS_FORWARD)(patch.requires_grad_(), weights)
        self.gradient.graph.eliminate_dead_code()
        self.gradient.recompile()

    def forward(self, patches: Tensor, weights: Tensor) -> list[Tensor]:
        pairs = zip(patches.float().split(1), weights[..., : self.channels].contiguous().split(1), strict=True)
        return [torch.cat([self.gradient(*pair) for pair in pairs]).abs().amax(-1)]


def build(model: str, path: Path, pixels: int) -> nn.Module:
    extractor = stages.build(model, path).eval().requires_grad_(False)
    return Saliency(_folded(extractor), pixels)


def _folded(network: nn.Module) -> nn.Module:
    """With each batch norm moved into the convolution before it, which spares a step in both directions."""
    for before, norm in pairwise(network.modules()):
        if isinstance(before, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            statistics: Any = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
            before.weight, before.bias = fuse_conv_bn_weights(before.weight, before.bias, *statistics)
            norm.forward = getattr(norm, "act", nn.Identity()).forward  # type: ignore[method-assign]
    return network.requires_grad_(False)


def _convolution(gradient: Tensor, x: Tensor, kernel: Tensor, _: Any, *layout: Any) -> tuple[Tensor, None, None]:
    stride, padding, dilation, _, _, groups, _ = layout
    reach = dilation[0] * (kernel.shape[-1] - 1)
    if stride[0] == 1 and groups == 1:  # as a plain convolution, which is the faster operator
        turned = kernel.transpose(0, 1).flip(2, 3)
        return functional.conv2d(gradient, turned, None, 1, reach - padding[0], dilation), None, None
    spare = (x.shape[-1] + 2 * padding[0] - reach - 1) % stride[0]
    return functional.conv_transpose2d(gradient, kernel, None, stride, padding, spare, groups, dilation), None, None


def _max_pool(gradient: Tensor, x: Tensor, *layout: Any) -> Tensor:
    winners = layout[-1].flatten(2)
    return torch.zeros_like(x).flatten(2).scatter_add(2, winners, gradient.flatten(2)).view(x.shape)


_aten = torch.ops.aten
_AS_FORWARD: dict[Any, Any] = {
    _aten.convolution_backward.default: _convolution,
    _aten.max_pool2d_with_indices_backward.default: _max_pool,
    _aten.threshold_backward.default: lambda gradient, x, _: gradient * x.sign(),
}
