"""The papers' feature extractor: three stages, to stride 8. A stage that would go past that is dilated instead."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from skimage import data
from torch import Tensor, nn

from da_tracker.errors import TrackerError
from da_tracker.geometry import Array
from da_tracker.networks.pretrained import Standardise, pretrained
from da_tracker.networks.vgg_m import load_vgg_m


class Stages(nn.Module):
    """Patches to one map (N, H/8, W/8, C)."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, patches: Tensor) -> list[Tensor]:
        return [self.layers(patches).permute(0, 2, 3, 1)]

    def calibration(self) -> Array:
        """Photographs that scikit-image ships. Their activations set the ranges of the 8-bit graph."""
        photographs = data.astronaut(), data.coffee(), data.chelsea()
        return np.stack([cv2.resize(one, (224, 224), interpolation=cv2.INTER_AREA) for one in photographs])


class RowStandardise(Standardise):
    """`Standardise`, along whole rows: in the 8-bit graph, broadcasting over 3 colours takes a fifth of the time."""

    def forward(self, patches: Tensor) -> Tensor:
        mean, gain = (colour.flatten().repeat(patches.shape[2]) for colour in (self.mean, self.gain))
        return ((patches.flatten(2).float() - mean) * gain).unflatten(2, (-1, 3)).permute(0, 3, 1, 2)


def build(model: str, path: Path) -> nn.Module:
    if model == "imagenet-vgg-m":
        return Stages(*load_vgg_m(path))
    net = pretrained(model, path)
    if model.startswith("resnet"):
        return Stages(RowStandardise(), net.conv1, net.bn1, net.act1, net.maxpool, net.layer1, net.layer2)
    if model.startswith("mobilenetv3_large"):
        return Stages(Standardise(), net.conv_stem, net.bn1, *net.blocks[:3], _dilated(net.blocks[3:5]))
    raise TrackerError(
        f"backbone {model!r} is not supported: use a timm resnet or mobilenetv3_large, or imagenet-vgg-m"
    )


def _dilated(stage: Any) -> nn.Module:
    """The stage without its stride. The convolutions after the strided one keep their reach by dilation."""
    dilation = 1
    for layer in stage.modules():
        if isinstance(layer, nn.Conv2d):
            if layer.stride != (1, 1):
                layer.stride, dilation = (1, 1), 2
            elif layer.kernel_size != (1, 1):
                layer.dilation, layer.padding = (dilation,) * 2, (layer.kernel_size[0] // 2 * dilation,) * 2
    return stage
