"""VGG-M's first three layers from MatConvNet's `imagenet-vgg-m.mat`."""

from pathlib import Path

import numpy as np
import scipy.io
import torch
from torch import Tensor, nn
from torch.nn import functional

from da_tracker.errors import TrackerError


class Centre(nn.Module):
    def __init__(self, mean_colour: Tensor) -> None:
        super().__init__()
        self.mean_colour = nn.Parameter(mean_colour)

    def forward(self, patches: Tensor) -> Tensor:
        return (patches.float() - self.mean_colour).permute(0, 3, 1, 2)


class ResponseNorm(nn.Module):
    """x / (2 + 1e-4 * the sum of x^2 over 5 neighbouring channels)^0.75."""

    def forward(self, x: Tensor) -> Tensor:
        squares = functional.pad(x * x, (0, 0, 0, 0, 2, 2))
        total = squares[:, :-4] + squares[:, 1:-3] + squares[:, 2:-2] + squares[:, 3:-1] + squares[:, 4:]
        return x * (2 + 1e-4 * total) ** -0.75


def load_vgg_m(path: Path) -> list[nn.Module]:
    """The layers, padded so that cell i is centred on pixel 8i, as in the other backbones."""
    convolutions = [
        nn.Conv2d(3, 96, 7, stride=2, padding=3),
        nn.Conv2d(96, 256, 5, stride=2, padding=2),
        nn.Conv2d(256, 512, 3, dilation=3, padding=3),
    ]
    try:
        contents = scipy.io.loadmat(path, simplify_cells=True)
        for convolution, index in zip(convolutions, (0, 4, 8), strict=True):
            filters, bias = contents["layers"][index]["weights"]
            state = {"weight": torch.tensor(filters).permute(3, 2, 0, 1), "bias": torch.tensor(bias).flatten()}
            convolution.load_state_dict(state)
        mean_image = contents.get("meta", contents)["normalization"]["averageImage"]
        centre = Centre(torch.tensor(np.reshape(mean_image, (-1, 3)).mean(0)))
    except Exception as error:
        raise TrackerError(f"{path} is not MatConvNet's imagenet-vgg-m.mat, or is damaged: replace it") from error
    first, second, third = ([convolution, nn.ReLU(), ResponseNorm()] for convolution in convolutions)
    return [centre, *first, nn.MaxPool2d(3, stride=2, padding=1), *second, *third]
