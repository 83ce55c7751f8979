"""Where the tokens lie.

They are kept in nested order: each four in a row form a 2x2 block, each four such blocks a larger one, and so on up to
32 pixels. Windows, pooling and upsampling then need no transposes.
"""

import math

import torch
from torch import Tensor

TRAINED_CELLS = 64


def nested(side: int, levels: int) -> Tensor:
    """For each token in nested order, its index in a map of `side` by `side` that is read row by row."""
    order = torch.arange(side * side).reshape(side, side, 1)
    for _ in range(levels):
        side //= 2
        order = order.reshape(side, 2, side, 2, -1).transpose(1, 2).flatten(2)
    return order.flatten()


def places(cells: int) -> Tensor:
    """The column and row (cells * cells, 2) of each stride-16 token in the trained image."""
    order = nested(cells, 1)
    return torch.stack([order % cells, order // cells], 1) + (TRAINED_CELLS - cells) / 2


def sine_codes(cells: int, channels: int) -> Tensor:
    """The positions (cells * cells, channels) that the memory attention adds: rows first, then columns."""
    angles = 2 * math.pi * (places(cells).flip(1)[..., None] + 1) / TRAINED_CELLS * frequencies(channels // 4)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


def frequencies(count: int) -> Tensor:
    return 10000 ** (-torch.arange(count) / count)
