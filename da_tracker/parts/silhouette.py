"""The target's shape within its first box, for discarding patches that hold too much background."""

import cv2
import numpy as np

from da_tracker.geometry import Array, Crop, centre_of, edges_of, filled
from da_tracker.parts.separation import target_mask

_PIXELS = 32
_KEPT = 0.85
"""A patch stays if its share of target pixels is at least this much of the box's own."""


class Silhouette:
    def __init__(self, frame: Array, box: Array, mask: Array | None) -> None:
        """Uses the caller's mask if there is one, and separates the box otherwise."""
        mask = target_mask(frame, box) if mask is None else mask & filled(box, frame.shape)
        self.shape = _crop(box).cut(mask.astype(np.uint8))
        self.totals = cv2.integral(self.shape)

    def shares(self, bins: int) -> Array:
        """The target's share of each cell in a grid over the box."""
        return cv2.resize(self.shape.astype(np.float32), (bins, bins), interpolation=cv2.INTER_AREA)

    def clean(self, patches: Array, box: Array) -> Array:
        """Those of the patches (N, 4) that are mostly target, if it fills `box` as it did at first. Never none."""
        inside = _crop(box).to_patch(patches)
        left, top, right, bottom = edges_of(inside).round().clip(0, _PIXELS).astype(int).T
        covered = (
            self.totals[bottom, right] - self.totals[top, right] - self.totals[bottom, left] + self.totals[top, left]
        )
        shares = covered / inside[:, 2:].prod(1)
        return patches[shares >= min(_KEPT * self.totals[-1, -1] / _PIXELS**2, shares.max())]


def _crop(box: Array) -> Crop:
    return Crop(centre_of(box), box[2:], _PIXELS)
