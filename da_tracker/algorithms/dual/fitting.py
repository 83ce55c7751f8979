"""Fits the box that is reported more closely than the one that is followed.

The followed box must change slowly, because its errors are learned. Nothing is learned from this one.
"""

import numpy as np

from da_tracker.algorithms.dual.outline import LARGEST_GAP, Outliner
from da_tracker.geometry import Array, box_between, edges_of

_LOOK_WEIGHT = 0.6


class Fitter:
    """Holds a shift for each edge of the followed box, in that box's sides."""

    def __init__(self, outliner: Outliner | None, outline_every: int) -> None:
        self.outliner, self.outline_every = outliner, outline_every
        self.shift, self.next_outline = np.zeros(4), 1.0

    def see(self, frame: Array, box: Array, opinion: Array, rigid: float, time: float, busy: bool) -> None:
        """`opinion` is another box for the target. An occasional outline waits for a frame that is not `busy`."""
        gaps = (edges_of(opinion) - edges_of(box)) / np.tile(box[2:], 2)
        self.shift = _LOOK_WEIGHT * gaps.clip(-LARGEST_GAP, LARGEST_GAP)
        if self.outliner:
            if self.outline_every == 1 or (time >= self.next_outline and not busy):
                self.outliner.see(frame, box)
                self.next_outline = time + self.outline_every
            self.shift += self.outliner.advice(rigid)

    def restart(self, frame: Array, box: Array) -> None:
        self.shift = np.zeros(4)
        if self.outliner:
            self.outliner.restart(frame, box)

    def fitted(self, box: Array, frame_size: Array) -> Array:
        """No edge is moved out of the frame."""
        edges = edges_of(box)
        low, high = np.minimum(edges[:2], 0), np.maximum(edges[2:], frame_size)
        return box_between((edges + self.shift * np.tile(box[2:], 2)).clip(np.tile(low, 2), np.tile(high, 2)))
