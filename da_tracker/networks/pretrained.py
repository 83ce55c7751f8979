"""timm models with their weights, and the input that they expect."""

from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from da_tracker.errors import TrackerError


def pretrained(model: str, path: Path) -> Any:
    if not timm.is_model(model):
        raise TrackerError(f"{model!r} is not the name of a timm model")
    network = timm.create_model(model, exportable=True)
    network.load_state_dict(load_file(path))
    return network.eval()


class Standardise(nn.Module):
    """Patches (N, H, W, 3) to ImageNet's standardised (N, 3, H, W)."""

    def __init__(self) -> None:
        super().__init__()
        self.mean = nn.Parameter(255 * torch.tensor(IMAGENET_DEFAULT_MEAN).view(3, 1, 1))
        self.gain = nn.Parameter(1 / (255 * torch.tensor(IMAGENET_DEFAULT_STD).view(3, 1, 1)))

    def forward(self, patches: Tensor) -> Tensor:
        return (patches.permute(0, 3, 1, 2).float() - self.mean) * self.gain
