"""Adaptive RoIAlign over one feature map that all boxes share."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from da_tracker.geometry import Array, Crop, box_around, centre_of

STRIDE = 8
_INNER = 0.9
"""Only this share of a box's sides is pooled, because each cell sees well beyond its own pixels."""
_CHUNK = 256


def crop_around(box: Array, target_pixels: int, reach: float) -> Crop:
    """A crop `reach` times the box, in which the box is a square of `target_pixels`."""
    pixels = STRIDE * round(reach * target_pixels / STRIDE)
    return Crop(centre_of(box), box[2:] * pixels / target_pixels, pixels)


class RoiMap:
    """The features (S, S, C) of a crop. Cell i is centred on the crop's pixel 8i.

    Adaptive RoIAlign widens the bilinear kernel to a bin's size. All boxes of a pass are close to `target_pixels`,
    so the map is smoothed once for that size, and each bin is then one bilinear sample.
    """

    def __init__(self, crop: Crop, features: Tensor, target_pixels: int, bins: int = 7) -> None:
        self.crop, self.bins = crop, bins
        self.side, _, channels = features.shape
        if (spill := min(1 - bins * STRIDE / (_INNER * target_pixels), 0.5) / 2) > 0:
            tent = features.new_tensor([spill, 1 - 2 * spill, spill])
            kernel = torch.outer(tent, tent).expand(channels, 1, 3, 3)
            features = functional.conv2d(features.permute(2, 0, 1), kernel, padding=1, groups=channels).permute(1, 2, 0)
        self.cells = features.reshape(-1, channels).contiguous()

    def pool(self, boxes: Array) -> Tensor:
        """The samples, max-pooled 3x3 with stride 2: (N, 3, 3, C) from 7 bins."""
        pooled = []
        for first in range(0, len(boxes), _CHUNK):
            x = self.sample(boxes[first : first + _CHUNK])
            x = torch.maximum(torch.maximum(x[:, :-2:2], x[:, 1:-1:2]), x[:, 2::2])
            pooled.append(torch.maximum(torch.maximum(x[:, :, :-2:2], x[:, :, 1:-1:2]), x[:, :, 2::2]))
        return torch.cat(pooled)

    def sample(self, boxes: Array) -> Tensor:
        """(N, bins, bins, C) for boxes in the frame."""
        boxes = self.crop.to_patch(box_around(centre_of(boxes), _INNER * boxes[:, 2:]))
        (columns, across), (rows, down) = self._taps(boxes[:, 0], boxes[:, 2]), self._taps(boxes[:, 1], boxes[:, 3])
        # With the boxes on the last axis these products are long vector operations.
        index = (rows * self.side)[:, None, :, None] + columns[None, :, None, :]
        weight = down[:, None, :, None] * across[None, :, None, :]
        bags = [torch.from_numpy(a).to(self.cells.device).movedim(-1, 0).reshape(-1, 4) for a in (index, weight)]
        x = functional.embedding_bag(bags[0], self.cells, per_sample_weights=bags[1], mode="sum")
        return x.view(len(boxes), self.bins, self.bins, -1)

    def _taps(self, start: Array, length: Array) -> tuple[Array, Array]:
        """The two cells beside each bin's centre along one axis, and their weights: (bins, 2, N) each."""
        centres = start + length * (np.arange(self.bins)[:, None] + 0.5) / self.bins
        place = ((centres - 0.5) / STRIDE).clip(0, self.side - 1.001)
        low = place.astype(np.int32)
        fraction = (place - low).astype(np.float32)
        return np.stack([low, low + 1], axis=1), np.stack([1 - fraction, fraction], axis=1)
