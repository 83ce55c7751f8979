"""A close view of a box, as a grid of tokens."""

import functools
from dataclasses import dataclass

import numpy as np

from da_tracker.geometry import Array, Crop, box_around, cell_centres, centre_of, edges_of
from da_tracker.networks.catalogue import DINO_STRIDE
from da_tracker.runtime.loading import Network

CONTEXT = 1.8
"""A view's side, in the box's."""
OUTSIDE = 0.3
"""A cell that a box covers less is outside it."""
_WALK_STEPS, _WALK_SHARPNESS, _OUTSIDE_SEED = 3, 10, 0.6
_SQUEEZE = 0.25
"""Half of the box's elongation is squeezed out, so that a thin target still covers several tokens."""


def crop_around(box: Array, pixels: int, context: float = CONTEXT) -> Crop:
    return Crop(centre_of(box), context * box[2:] ** (1 - _SQUEEZE) * box[:1:-1] ** _SQUEEZE, pixels)


@dataclass(frozen=True)
class View:
    crop: Crop
    tokens: Array
    """(cells * cells, C), row by row, each of unit length."""

    @classmethod
    def of(cls, network: Network, frame: Array, crop: Crop, mirrored: bool = False) -> View:
        patch = crop.cut(frame)
        tokens = network(np.ascontiguousarray(patch[None, :, ::-1]) if mirrored else patch[None])[0][0]
        if mirrored:
            tokens = tokens.reshape(crop.pixels // DINO_STRIDE, -1, tokens.shape[1])[:, ::-1].reshape(tokens.shape)
        return cls(crop, tokens)

    @property
    def cells(self) -> int:
        return self.crop.pixels // DINO_STRIDE

    def coverage(self, box: Array) -> Array:
        """The share of each cell that lies in the box."""
        left, top, right, bottom = edges_of(self.crop.to_patch(box)) / DINO_STRIDE
        return np.outer(covered(self.cells, top, bottom), covered(self.cells, left, right)).ravel()

    def spread(self, seeds: Array, coverage: Array) -> Array:
        """The object that the seeds lie on: they walk between similar tokens, and die at the view's border."""
        border = (np.abs(_grid(self.cells)).max(1) > 0.5 - 1 / self.cells) & (coverage < OUTSIDE)
        values = seeds * (_OUTSIDE_SEED + (1 - _OUTSIDE_SEED) * coverage)
        for _ in range(_WALK_STEPS):
            values = self._walk @ np.where(border, 0, values)
        return values - np.median(values[border]) if border.any() else values

    @functools.cached_property
    def _walk(self) -> Array:
        affinity = np.exp(_WALK_SHARPNESS * (self.tokens @ self.tokens.T - 1))
        np.fill_diagonal(affinity, 0)
        return affinity / affinity.sum(1, keepdims=True)

    def places(self, box: Array) -> Array:
        """Each cell's x and y, with the box spanning -0.5 to 0.5."""
        return ((_grid(self.cells) * self.crop.size + self.crop.centre - centre_of(box)) / box[2:]).astype(np.float32)


def first_views(network: Network, frame: Array, box: Array, context: float = CONTEXT) -> list[View]:
    """The first frame from closer, from further in a mirror, and as it is."""
    pixels = network.pixels
    return [
        View.of(
            network,
            frame,
            crop_around(box_around(centre_of(box) + box[2:] * shift, box[2:] * zoom), pixels, context),
            flip,
        )
        for shift, zoom, flip in [((-0.12, 0.1), 0.85, False), ((0.12, -0.1), 1.2, True), ((0, 0), 1.0, False)]
    ]


def covered(count: int, low: float, high: float) -> Array:
    """The share of each of `count` unit cells that lies between `low` and `high`."""
    starts = np.arange(count, dtype=np.float32)
    return np.maximum(np.minimum(starts + 1, float(high)) - np.maximum(starts, float(low)), 0)


@functools.cache
def _grid(cells: int) -> Array:
    return np.stack(np.meshgrid(cell_centres(cells), cell_centres(cells)), axis=-1).reshape(-1, 2)
