"""A vision transformer's patch tokens, without what they say about their own position."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from skimage import data
from timm.layers.pos_embed import resample_abs_pos_embed
from torch import Tensor, nn

from da_tracker.geometry import Array, Crop, size_of
from da_tracker.networks.pretrained import Standardise, pretrained

_POSITION_AXES = 12
_PHOTOGRAPHS = ("astronaut", "coffee", "chelsea", "rocket", "camera", "brick", "grass", "coins")


class Tokens(nn.Module):
    """Patches of `cells` tokens a side to one map (N, cells, cells, C), after `depth` blocks.

    A raw token tells where in the patch it lies, so a model of the target would learn "the middle of the crop".
    Each cell's mean over unrelated photographs is subtracted, and the main axes of those means are projected out.
    """

    def __init__(self, vit: Any, cells: int, depth: int) -> None:
        super().__init__()
        self.cells = cells
        self.standardise = Standardise()
        self.embed = vit.patch_embed.proj
        self.blocks = vit.blocks[:depth]
        self.norm = vit.norm
        with torch.no_grad():
            positions = resample_abs_pos_embed(vit.pos_embed, [cells, cells], num_prefix_tokens=1)
            self.summary = nn.Parameter(vit.cls_token + positions[:, :1])
            self.positions = nn.Parameter(positions[:, 1:])
            means = self._raw(torch.from_numpy(_unrelated_patches(cells * self.embed.stride[0]))).mean(0)
            self.means = nn.Parameter(means)
            self.axes = nn.Parameter(torch.linalg.svd(means - means.mean(0), full_matrices=False).Vh[:_POSITION_AXES])

    def forward(self, patches: Tensor) -> list[Tensor]:
        x = self._raw(patches) - self.means
        x = x - x @ self.axes.T @ self.axes
        return [x.reshape(-1, self.cells, self.cells, self.means.shape[-1])]

    def _raw(self, patches: Tensor) -> Tensor:
        x = self.embed(self.standardise(patches)).flatten(2).transpose(1, 2) + self.positions
        x = torch.cat([self.summary.expand(x.shape[0], -1, -1), x], dim=1)
        return self.norm(self.blocks(x))[:, 1:]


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
    return Tokens(pretrained(model, path), cells, depth)
