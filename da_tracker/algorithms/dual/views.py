"""A close view of a box, as a grid of tokens."""

import functools
from dataclasses import dataclass

import numpy as np

from da_tracker.geometry import Array, Crop, box_around, cell_centres, centre_of, edges_of
from da_tracker.runtime.loading import Blueprint, Network

TOKEN_PIXELS = 14
CONSTANT = 0.3


def token_network(cells: int, depth: int) -> Blueprint:
    options = ("cells", cells), ("depth", depth)
    return Blueprint("tokens", "vit_small_patch14_dinov2.lvd142m", options, TOKEN_PIXELS * cells, int8=True)


@dataclass(frozen=True)
class View:
    crop: Crop
    tokens: Array
    """(cells * cells, C + 1), row by row: each of unit length, then CONSTANT, which gives linear models a bias."""

    @classmethod
    def of(
        cls, network: Network, cells: int, frame: Array, box: Array, context: float, mirrored: bool = False
    ) -> "View":
        """Half of the box's elongation is squeezed out, so that a thin target still covers several tokens."""
        crop = Crop(centre_of(box), context * box[2:] ** 0.75 * box[:1:-1] ** 0.25, TOKEN_PIXELS * cells)
        order = -1 if mirrored else 1
        x = network(np.ascontiguousarray(crop.cut(frame)[None, :, ::order]))[0][0, :, ::order].reshape(cells**2, -1)
        tokens = np.full((len(x), x.shape[1] + 1), CONSTANT, np.float32)
        np.divide(x, np.sqrt(np.vecdot(x, x))[:, None] + 1e-6, out=tokens[:, :-1])
        return cls(crop, tokens)

    @property
    def cells(self) -> int:
        return self.crop.pixels // TOKEN_PIXELS

    def coverage(self, box: Array) -> Array:
        """The share of each cell that lies in the box."""
        left, top, right, bottom = edges_of(self.crop.to_patch(box)) / TOKEN_PIXELS
        return np.outer(covered(self.cells, top, bottom), covered(self.cells, left, right)).ravel()

    def spread(self, seeds: Array, coverage: Array) -> Array:
        """The object that the seeds lie on: they walk between similar tokens, and die at the view's border."""
        border = (np.abs(_grid(self.cells)).max(1) > 0.5 - 1 / self.cells) & (coverage < 0.3)
        values = seeds * (0.6 + 0.4 * coverage)
        for _ in range(3):
            values = self._walk @ np.where(border, 0, values)
        return values - np.median(values[border]) if border.any() else values

    @functools.cached_property
    def _walk(self) -> Array:
        affinity = np.exp(10 * (self.tokens @ self.tokens.T - 1))
        np.fill_diagonal(affinity, 0)
        return affinity / affinity.sum(1, keepdims=True)

    def places(self, box: Array) -> Array:
        """Each cell's x and y, with the box spanning -0.5 to 0.5."""
        return ((_grid(self.cells) * self.crop.size + self.crop.centre - centre_of(box)) / box[2:]).astype(np.float32)


def first_views(network: Network, cells: int, frame: Array, box: Array, context: float) -> list[View]:
    """The first frame from closer, from further in a mirror, and as it is."""
    return [
        View.of(network, cells, frame, box_around(centre_of(box) + box[2:] * shift, box[2:] * zoom), context, mirrored)
        for shift, zoom, mirrored in [((-0.12, 0.1), 0.85, False), ((0.12, -0.1), 1.2, True), ((0, 0), 1.0, False)]
    ]


def covered(count: int, low: float, high: float) -> Array:
    """The share of each of `count` unit cells that lies between `low` and `high`."""
    starts = np.arange(count, dtype=np.float32)
    return np.maximum(np.minimum(starts + 1, float(high)) - np.maximum(starts, float(low)), 0)


@functools.cache
def _grid(cells: int) -> Array:
    return np.stack(np.meshgrid(cell_centres(cells), cell_centres(cells)), axis=-1).reshape(-1, 2)
