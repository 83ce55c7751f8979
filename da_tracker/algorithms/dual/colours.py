"""Colours as histogram bins."""

import numpy as np

from da_tracker.geometry import Array, Crop, centre_of

_PALETTE_LEVELS = 6


def colour_bins(patch: Array, levels: int) -> Array:
    """Each pixel's bin, of `levels` cubed."""
    steps = patch.astype(np.int16) * levels >> 8
    return (steps[..., 0] * levels + steps[..., 1]) * levels + steps[..., 2]


class Colouring:
    """The colours of the target's top, middle and bottom, as they were at first and as they are of late."""

    def __init__(self, frame: Array, box: Array) -> None:
        self.first = self.recent = _palette(frame, box)
        self.usual = 0.85

    def agreement(self, frame: Array, box: Array) -> float:
        """About 1 for the target, and 0 for a box that shares no colour with it."""
        seen = _palette(frame, box)
        return float(max(seen @ self.recent, seen @ self.first)) / self.usual

    def learn(self, frame: Array, box: Array) -> None:
        seen = _palette(frame, box)
        self.usual = max(self.usual + 0.1 * (float(seen @ self.recent) - self.usual), 0.1)
        self.recent = np.sqrt(0.8 * self.recent**2 + 0.2 * seen**2)


def _palette(frame: Array, box: Array) -> Array:
    """The roots of three histograms, so that a dot product is Bhattacharyya's coefficient."""
    bins = colour_bins(Crop(centre_of(box), 0.8 * box[2:], 24).cut(frame), _PALETTE_LEVELS).reshape(3, -1)
    counts = np.bincount((bins * 3 + np.arange(3)[:, None]).ravel(), minlength=3 * _PALETTE_LEVELS**3)
    return np.sqrt(counts / bins.size)
