"""Makes a memory of a frame and its mask."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from da_tracker.networks.layers import Weights
from da_tracker.networks.sam2.grid import nested


class MemoryEncoder(nn.Module):
    """Stride-16 tokens, a mask of the patch's size from 0 to 1, and its pointer, to (N, cells * cells + 4, 64)."""

    def __init__(self, encoder: Any, cells: int) -> None:
        super().__init__()
        self.encoder, self.cells = encoder, cells
        self.order = nn.Buffer(nested(cells, 1))
        self.rows = nn.Buffer(self.order.argsort())
        for layer in encoder.feature_projection, encoder.mask_downsampler.final_conv, encoder.projection:
            layer.weight.data = layer.weight.flatten(1)

    def forward(self, image: Tensor, mask: Tensor, pointer: Tensor) -> list[Tensor]:
        encoder, x = self.encoder, 20 * mask[..., None] - 10
        for index in range(4):
            layer = encoder.mask_downsampler.layers[index]
            x = functional.gelu(layer.layer_norm.normalise(_convolved(layer.conv, x, stride=2, padding=1)))
        x = encoder.mask_downsampler.final_conv(x)
        x = x + encoder.feature_projection(image.index_select(1, self.rows)).reshape(x.shape)
        for index in 0, 1:
            layer = encoder.memory_fuser.layers[index]
            mixed = layer.layer_norm.normalise(_convolved(layer.depthwise_conv, x, padding=3, groups=256))
            x = x + layer.scale * layer.pointwise_conv2(functional.gelu(layer.pointwise_conv1(mixed)))
        memory = encoder.projection(x).flatten(1, 2).index_select(1, self.order)
        return [torch.cat([memory, pointer.unflatten(1, (-1, 64))], 1)]


def _convolved(layer: Any, x: Tensor, **options: int) -> Tensor:
    return functional.conv2d(x.permute(0, 3, 1, 2), layer.weight, layer.bias, **options).permute(0, 2, 3, 1)


def build(model: str, path: Path, cells: int) -> nn.Module:
    return MemoryEncoder(Weights.read(path).memory_encoder, cells)
