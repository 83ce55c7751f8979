"""Discards patches that hold too much background, which is what the second paper separates the target for."""

from dataclasses import dataclass

import cv2
import numpy as np

from da_tracker.geometry import Array, Crop, centre_of, edges_of, filled
from da_tracker.parts.separation import target_mask

CANDIDATE_SHARE, POSITIVE_SHARE = 0.92, 0.8
"""How much of the usual share of target pixels a patch needs."""
_RATE = 0.03
"""Of the colours and of the usual share: slower than an occlusion, and faster than the light changes."""
_PIXELS = 32
_LEVEL_BITS = 4
_COLOURS = 1 << 3 * _LEVEL_BITS
_UNSEEN = 1e-5
"""Added to both histograms, so that a new colour counts as half target."""


@dataclass(frozen=True)
class TargetPixels:
    """Which pixels of one crop are the target's."""

    crop: Crop
    colours: Array
    totals: Array
    """The integral image of each pixel's probability of being target."""
    usual_share: float

    def shares(self, boxes: Array) -> Array:
        """The target's share of each box (N, 4), as far as that lies in the crop."""
        left, top, right, bottom = edges_of(self.crop.to_patch(boxes)).round().clip(0, self.crop.pixels).astype(int).T
        totals = self.totals
        covered = totals[bottom, right] - totals[top, right] - totals[bottom, left] + totals[top, left]
        return covered / np.maximum((right - left) * (bottom - top), 1)

    def candidates(self, boxes: Array) -> Array:
        """Those that may be the target. The first is the last box, which sets the standard if colours change."""
        shares = self.shares(boxes)
        return boxes[shares >= CANDIDATE_SHARE * min(self.usual_share, shares[0])]

    def positives(self, boxes: Array) -> Array:
        """Those that are fit to learn from. There are none while the target is mostly hidden."""
        return boxes[self.shares(boxes) >= POSITIVE_SHARE * self.usual_share]


class Silhouette:
    """The target's shape within its first box, and the colours inside and outside it, which find it in later frames."""

    def __init__(self, frame: Array, box: Array, mask: Array | None, crop: Crop) -> None:
        """Uses the caller's mask if there is one, and separates the box otherwise. `crop` bounds the background."""
        mask = target_mask(frame, box) if mask is None else mask & filled(box, frame.shape)
        self.shape = Crop(centre_of(box), box[2:], _PIXELS).cut(mask.astype(np.float32))
        self.histograms, self.usual_share = np.zeros((2, _COLOURS)), 0.0
        patch = crop.cut(frame)
        for _ in range(2):  # the usual share needs the colours first
            self.learn(self.find(crop, patch), box, rate=1)

    def find(self, crop: Crop, patch: Array) -> TargetPixels:
        red, green, blue = (channel.astype(np.uint16) for channel in cv2.split(patch >> 8 - _LEVEL_BITS))
        colours = (red << _LEVEL_BITS | green) << _LEVEL_BITS | blue
        target, background = self.histograms + _UNSEEN
        totals = cv2.integral((target / (target + background)).take(colours))
        return TargetPixels(crop, colours, totals, self.usual_share)

    def learn(self, seen: TargetPixels, box: Array, rate: float = _RATE) -> None:
        """From a crop in which the target fills `box` as it did at first."""
        inside = seen.crop.to_patch(box)
        target = Crop(centre_of(inside), inside[2:], _PIXELS).paste(self.shape, seen.colours.shape)
        for histogram, colours in zip(self.histograms, (seen.colours[target], seen.colours[~target]), strict=True):
            histogram += rate * (np.bincount(colours, minlength=_COLOURS) / max(len(colours), 1) - histogram)
        self.usual_share += rate * (seen.shares(box[None])[0] - self.usual_share)
