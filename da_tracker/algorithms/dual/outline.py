"""The object in a box as Segment Anything outlines it, and how far that outline lies from each of the box's edges."""

import cv2
import numpy as np

from da_tracker.geometry import Array, Crop, centre_of, edges_of
from da_tracker.runtime.loading import Blueprint, Network

CONTEXT = 1.55
_CELLS = 8
_PIXELS = 16 * _CELLS
OUTLINES = Blueprint(
    "outlines", "sam-vit-base", (("cells", _CELLS), ("depth", 8), ("context", CONTEXT)), _PIXELS, int8=True
)
LARGEST_GAP = 0.25
_RATE = 0.5


def outlines(network: Network, frame: Array, box: Array, mirrored: bool = False) -> Array:
    """Three readings of what the box means, as maps of log-odds (3, S, S) over `CONTEXT` times the box."""
    patch, order = Crop(centre_of(box), CONTEXT * box[2:], _PIXELS).cut(frame), -1 if mirrored else 1
    return network(np.ascontiguousarray(patch[None, :, ::order]))[0][0, :, :, ::order]


class Outliner:
    """A running mean of the gaps from a box's left, top, right and bottom edge to the outline's, in its sides."""

    def __init__(self, network: Network, frame: Array, box: Array) -> None:
        self.network, self.mirrored = network, False
        self.restart(frame, box)

    def restart(self, frame: Array, box: Array) -> None:
        """From a box that is known to be right."""
        self.first_gaps, self.gaps = self._measure(frame, box), np.zeros(4)
        self.seen = 0.0

    def see(self, frame: Array, box: Array) -> None:
        self.gaps = self.gaps + _RATE * (self._measure(frame, box) - self.gaps)
        self.seen += _RATE * (1 - self.seen)

    def advice(self, rigid: float) -> Array:
        """How far to move each edge. A rigid target's first box still holds, so only changes since then count."""
        return 0.85 * (1 - rigid) * self.gaps + 0.45 * rigid * (self.gaps - self.seen * self.first_gaps)

    def _measure(self, frame: Array, box: Array) -> Array:
        """Every other patch is mirrored, so that the network's sideways bias cancels. Specks are left out."""
        odds = cv2.resize(outlines(self.network, frame, box, self.mirrored).max(0), (_PIXELS, _PIXELS))
        self.mirrored = not self.mirrored
        pieces = cv2.connectedComponentsWithStats((odds > 0).view(np.uint8))[2][1:]
        if not len(pieces):
            return np.zeros(4)
        edges = CONTEXT * (edges_of(pieces[pieces[:, 4] >= 0.1 * pieces[:, 4].max(), :4]) / _PIXELS - 0.5)
        return np.r_[edges[:, :2].min(0) + 0.5, edges[:, 2:].max(0) - 0.5].clip(-LARGEST_GAP, LARGEST_GAP)
