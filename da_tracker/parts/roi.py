"""Adaptive RoIAlign over one feature map that all boxes share."""

import numpy as np
from scipy.sparse import csr_array

from da_tracker.geometry import Array, Crop, cell_centres, centre_of

STRIDE = 8
INNER = 0.9


def crop_around(box: Array, target_pixels: int, reach: float) -> Crop:
    """A crop `reach` times the box, in which the box is a square of `target_pixels`."""
    pixels = STRIDE * round(reach * target_pixels / STRIDE)
    return Crop(centre_of(box), box[2:] * pixels / target_pixels, pixels)


class RoiMap:
    """The features (S, S, C) of a crop. Cell i is centred on the crop's pixel 8i.

    A RoI is a grid of `bins` a side over the middle `INNER` of a box, as a cell sees well beyond its own pixels.
    Adaptive RoIAlign widens the bilinear kernel to a bin's size. All boxes of a pass are close to `box_size`,
    so the map is smoothed once for that size, and each bin is then one bilinear sample.
    """

    def __init__(self, crop: Crop, features: Array, box_size: Array, bins: int) -> None:
        self.crop, self.places = crop, 0.5 + INNER * cell_centres(bins)
        self.side, _, channels = features.shape
        bin_cells = INNER * box_size / crop.size * self.side / bins
        self.across, self.down = (_tent(self.side, width) for width in bin_cells)
        self.cells = self._smoothed(features).reshape(-1, channels)

    def sample(self, boxes: Array) -> Array:
        """(N, bins, bins, C) for boxes in the frame."""
        return (self._bilinear(boxes) @ self.cells).reshape(len(boxes), len(self.places), len(self.places), -1)

    def spread(self, boxes: Array, values: Array) -> Array:
        """`sample` run backwards: values (N, bins, bins, C) to a map (S, S, C)."""
        cells = self._bilinear(boxes).T @ values.reshape(-1, values.shape[-1])
        return self._smoothed(cells.reshape(self.side, self.side, -1))  # the tents are symmetric

    def _smoothed(self, features: Array) -> Array:
        return self.across @ (self.down @ features.reshape(self.side, -1)).reshape(features.shape)

    def _bilinear(self, boxes: Array) -> csr_array:
        """A row for each bin of each box, with the weights of the four cells around the bin's centre."""
        inside = self.crop.to_patch(boxes).T
        centres = inside[:2, None] + inside[2:, None] * self.places[:, None]
        place = ((centres - 0.5) / STRIDE).clip(0, self.side - 1.001)
        low = place.astype(np.int32)
        fraction = (place - low).astype(np.float32)
        (columns, rows), (across, down) = np.stack([low, low + 1], 2), np.stack([1 - fraction, fraction], 2)
        # With the boxes on the last axis these products are long vector operations.
        index = ((rows * self.side)[:, None, :, None] + columns[None, :, None, :]).reshape(-1, len(boxes)).T.ravel()
        weight = (down[:, None, :, None] * across[None, :, None, :]).reshape(-1, len(boxes)).T.ravel()
        starts = np.arange(0, len(index) + 1, 4, dtype=np.int32)
        return csr_array((weight, index, starts), shape=(len(starts) - 1, len(self.cells)))


def _tent(side: int, bin_cells: float) -> Array:
    """The matrix that smooths one axis by a triangle as wide as a bin. It changes nothing for a bin within a cell."""
    reach, cells = max(float(bin_cells), 1), np.arange(side, dtype=np.float32)
    weights = np.maximum(reach - np.abs(cells - cells[:, None]), 0)
    return weights / weights[side // 2].sum()
