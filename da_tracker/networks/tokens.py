"""DINOv2's patch tokens, without what they say about their own position."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from skimage import data
from timm.layers.pos_embed import resample_abs_pos_embed
from torch import Tensor, nn
from torch.nn import functional

from da_tracker.geometry import Array, Crop, size_of
from da_tracker.networks.catalogue import DINO_STRIDE
from da_tracker.networks.layers import Weights, attend
from da_tracker.networks.pretrained import Standardise

_HEADS = 6
_POSITION_AXES = 12
_PHOTOGRAPHS = ("astronaut", "coffee", "chelsea", "rocket", "camera", "brick", "grass", "coins")


class Tokens(nn.Module):
    """Patches of `cells` tokens a side to tokens of unit length (N, cells * cells, 384), after `depth` blocks.

    A raw token tells where in the patch it lies, so a model of the target would learn "the middle of the crop".
    Each cell's mean over unrelated photographs is subtracted, and the main axes of those means are projected out.
    """

    def __init__(self, vit: Any, cells: int, depth: int) -> None:
        super().__init__()
        self.cells, self.standardise, self.embed, self.norm = cells, Standardise(), vit.patch_embed.proj, vit.norm
        self.embed.weight.data = self.embed.weight.permute(0, 2, 3, 1).flatten(1)
        blocks = [vit.blocks[index] for index in range(depth)]
        self.blocks: Any = nn.ModuleList(blocks)
        for block in blocks:
            block.attn.qkv.split("qkv")
            for layer, gain in (block.attn.proj, block.ls1.gamma), (block.mlp.fc2, block.ls2.gamma):
                layer.weight.data, layer.bias.data = gain[:, None] * layer.weight, gain * layer.bias
        positions = resample_abs_pos_embed(vit.pos_embed, [cells, cells], num_prefix_tokens=1)
        self.summary, self.positions = nn.Buffer(vit.cls_token + positions[:, :1]), nn.Buffer(positions[:, 1:].clone())
        self.means = nn.Buffer(self._raw(torch.from_numpy(_unrelated_patches(cells * DINO_STRIDE))).mean(0))
        axes = torch.linalg.svd(self.means - self.means.mean(0), full_matrices=False).Vh[:_POSITION_AXES]
        self.axes, self.axes_down = nn.Buffer(axes.contiguous()), nn.Buffer(axes.T.contiguous())

    def forward(self, patches: Tensor) -> list[Tensor]:
        x = self._raw(patches) - self.means
        return [functional.normalize(x - x @ self.axes_down @ self.axes, dim=2)]

    def _raw(self, patches: Tensor) -> Tensor:
        rows = self.standardise(patches).permute(0, 2, 3, 1).reshape(-1, DINO_STRIDE, self.cells, 3 * DINO_STRIDE)
        x = self.embed(rows.transpose(1, 2).reshape(len(patches), self.cells**2, -1)) + self.positions
        x = torch.cat([self.summary.expand(len(x), -1, -1), x], dim=1)
        for block in self.blocks:
            normal, qkv = block.norm1.normalise(x), block.attn.qkv
            x = x + block.attn.proj(attend(qkv.q(normal), qkv.k(normal), qkv.v(normal), _HEADS))
            x = x + block.mlp.fc2(functional.gelu(block.mlp.fc1(block.norm2.normalise(x))))
        return self.norm.normalise(x)[:, 1:]


def _unrelated_patches(pixels: int) -> Array:
    random = np.random.default_rng(0)
    photographs = [np.atleast_3d(getattr(data, name)()) * np.ones(3, np.uint8) for name in _PHOTOGRAPHS]
    patches = []
    for order in (1, -1) * 4:
        for photograph in photographs:
            size = size_of(photograph)
            side = np.full(2, size.min() * np.exp(random.uniform(-2, 0)))
            patches.append(Crop(random.uniform(side / 2, size - side / 2), side, pixels).cut(photograph)[:, ::order])
    return np.stack(patches)


def build(model: str, path: Path, cells: int, depth: int) -> nn.Module:
    return Tokens(Weights.read(path), cells, depth)
