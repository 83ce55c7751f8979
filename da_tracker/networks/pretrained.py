"""timm models with their weights, and the input that they expect."""

from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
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

    def forward(self, patches: Tensor) -> Tensor:
        mean = torch.tensor([123.675, 116.28, 103.53], device=patches.device).view(3, 1, 1)
        deviation = torch.tensor([58.395, 57.12, 57.375], device=patches.device).view(3, 1, 1)
        return (patches.permute(0, 3, 1, 2).float() - mean) * (1 / deviation)
