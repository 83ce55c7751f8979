"""The maps that the correlation filters search."""

from pathlib import Path
from typing import Any

from torch import Tensor, nn

from da_tracker.networks.histograms import Histograms
from da_tracker.networks.pretrained import Standardise, pretrained


class Pyramid(nn.Module):
    """Patches to three maps (N, C, H, W): histograms at stride 4, and a MobileNetV3 at strides 8 and 16."""

    def __init__(self, mobilenet: Any) -> None:
        super().__init__()
        self.histograms = Histograms()
        self.to_stride_8 = nn.Sequential(Standardise(), mobilenet.conv_stem, mobilenet.bn1, *mobilenet.blocks[:3])
        self.to_stride_16 = mobilenet.blocks[3]

    def forward(self, patches: Tensor) -> list[Tensor]:
        middle = self.to_stride_8(patches)
        return [*self.histograms(patches), middle, self.to_stride_16(middle)]


def build(model: str, path: Path) -> nn.Module:
    return Pyramid(pretrained(model, path))
