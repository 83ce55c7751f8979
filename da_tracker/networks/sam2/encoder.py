"""The image encoder: Hiera and its feature pyramid."""

from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from da_tracker.networks.layers import Weights, attend
from da_tracker.networks.pretrained import Standardise
from da_tracker.networks.sam2.grid import TRAINED_CELLS, nested

_HEAD_CHANNELS = 96
_STAGE_ENDS = 0, 2, 9, 11
_DISPENSABLE = 4, 11, 9, 6
"""Blocks that add little on a small patch, where most of them see other windows than in training. The least first."""
_WINDOW_TOKENS = 64, 64, 16, 16
"""Of the first blocks. For the later ones, the whole patch is a single window."""


class Encoder(nn.Module):
    """Patches to tokens in nested order: 256 channels at stride 16, 64 at stride 8 and 32 at stride 4.

    It runs `depth` of the 12 blocks.
    """

    def __init__(self, sam: Any, cells: int, depth: int) -> None:
        super().__init__()
        hiera, neck, decoder = sam.vision_encoder.backbone, sam.vision_encoder.neck.convs, sam.mask_decoder
        self.standardise, self.embed = Standardise(), hiera.patch_embed.projection
        blocks = [hiera.blocks[index] for index in range(_STAGE_ENDS[-1] + 1)]
        self.blocks: Any = nn.ModuleList(blocks)
        for block in blocks:
            block.attn.qkv.split("qkv")
        self.skipped = _DISPENSABLE[: len(blocks) - depth]
        side = 4 * cells
        middle = slice(2 * TRAINED_CELLS - side // 2, 2 * TRAINED_CELLS + side // 2)
        positions = functional.interpolate(hiera.pos_embed, 4 * TRAINED_CELLS, mode="bicubic")[..., middle, middle]
        positions = positions + hiera.pos_embed_window.tile(side // 8, side // 8)
        self.order = nn.Buffer(nested(side, 3))
        self.positions = nn.Buffer(positions.flatten(2).mT[:, self.order])
        self.laterals: Any = nn.ModuleList(
            [
                _chained(neck[3], decoder.conv_s0),
                _chained(neck[2], decoder.conv_s1),
                _chained(neck[1]),
                _chained(neck[0]),
            ]
        )

    def forward(self, patches: Tensor) -> list[Tensor]:
        x = functional.conv2d(self.standardise(patches), self.embed.weight, self.embed.bias, stride=4, padding=3)
        x = x.flatten(2).mT.index_select(1, self.order) + self.positions
        stages: list[Tensor] = []
        for index, block in enumerate(self.blocks):
            if index not in self.skipped:
                x = _block(block, x, _WINDOW_TOKENS[index] if index < len(_WINDOW_TOKENS) else x.shape[1])
            if index in _STAGE_ENDS:
                stages.append(self.laterals[len(stages)](x))
        finest, fine, coarse, coarsest = stages
        return [(coarse.unflatten(1, (-1, 4)) + coarsest[:, :, None]).flatten(1, 2), fine, finest]


def _block(block: Any, x: Tensor, window: int) -> Tensor:
    """The first block of a stage has a `proj`, and pools its queries."""
    normal, qkv = block.layer_norm1.normalise(x), block.attn.qkv
    q, k, v = qkv.q(normal), qkv.k(normal), qkv.v(normal)
    if hasattr(block, "proj"):
        x, q = _pooled(block.proj(normal)), _pooled(q)
    windows, channels = len(x) * k.shape[1] // window, x.shape[2]
    q, k, v = (part.reshape(windows, -1, channels) for part in (q, k, v))
    heard = attend(q, k, v, channels // _HEAD_CHANNELS)
    x = x + block.attn.proj(heard.reshape(x.shape))
    return x + block.mlp.proj_out(functional.gelu(block.mlp.proj_in(block.layer_norm2.normalise(x))))


def _pooled(x: Tensor) -> Tensor:
    return x.unflatten(1, (-1, 4)).amax(2)


def _chained(*convolutions: Any) -> Weights:
    """1x1 convolutions, one after the other, as a single linear layer."""
    weight, bias = convolutions[0].weight.flatten(1), convolutions[0].bias
    for later in convolutions[1:]:
        weight, bias = later.weight.flatten(1) @ weight, later.weight.flatten(1) @ bias + later.bias
    return Weights({"weight": weight, "bias": bias})


def build(model: str, path: Path, cells: int, depth: int) -> nn.Module:
    return Encoder(Weights.read(path), cells, depth)
