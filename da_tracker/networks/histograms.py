"""Hand-crafted features as a network, so that they run wherever the backbones do."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

CELL = 4
DIRECTIONS = 16


class Histograms(nn.Module):
    """Patches to one map (N, 27, H/4, W/4): 16 signed and 8 unsigned directions, brightness, two colours."""

    def __init__(self) -> None:
        super().__init__()
        angles = torch.arange(DIRECTIONS) * 2 * math.pi / DIRECTIONS
        self.directions = nn.Parameter(torch.stack([angles.cos(), angles.sin()], dim=1)[:, :, None, None])
        # One strided convolution gives both gradients of the brightness, on a grid half as fine as the pixels.
        smooth, slope = torch.tensor([0.1, 0.4, 0.4, 0.1]), torch.tensor([-0.3, -0.7, 0.7, 0.3])
        kernels = torch.stack([smooth[:, None] * slope, slope[:, None] * smooth])
        self.gradients = nn.Parameter(kernels[:, None] * torch.tensor([0.3, 0.5, 0.2]).view(3, 1, 1))
        tent = torch.tensor([1.0, 3.0, 3.0, 1.0]) / 8
        self.tent = nn.Parameter((tent[:, None] * tent).expand(DIRECTIONS, 1, 4, 4).clone())
        opponents = torch.tensor([[0.3, 0.5, 0.2], [2.0, -2.0, 0.0], [1.0, 1.0, -2.0]]) / 400
        self.opponents = nn.Parameter(opponents[:, :, None, None].expand(3, 3, CELL, CELL).clone() / CELL**2)

    def forward(self, patches: Tensor) -> list[Tensor]:
        image = patches.permute(0, 3, 1, 2).float() - 128
        gradient = functional.conv2d(image, self.gradients, stride=2, padding=1)
        magnitude = (gradient * gradient).sum(1, keepdim=True).sqrt()
        # A gradient votes for the directions within 1.3 bins of its own.
        reach = math.cos(1.3 * 2 * math.pi / DIRECTIONS)
        voting = torch.cat([self.directions, torch.full_like(self.directions[:, :1], -reach)], dim=1) / (1 - reach)
        votes = functional.conv2d(torch.cat([gradient, magnitude], dim=1), voting).relu()
        signed = functional.conv2d(votes, self.tent, stride=2, padding=1, groups=DIRECTIONS)
        unsigned = signed[:, : DIRECTIONS // 2] + signed[:, DIRECTIONS // 2 :]
        energy = functional.avg_pool2d((unsigned * unsigned).sum(1, keepdim=True), 3, stride=1, padding=1)
        histogram = torch.cat([signed, unsigned], dim=1) * (4 * energy + 30).rsqrt()
        colours = functional.conv2d(image, self.opponents, stride=CELL)
        return [torch.cat([histogram.clamp(max=0.25), colours], dim=1)]


def build(model: None, path: None) -> nn.Module:
    return Histograms()
