"""Follows a target that has hardly changed by a template match, at a small part of the filters' cost."""

import cv2
import numpy as np

from da_tracker.geometry import Array, Crop, centre_of
from da_tracker.parts.peaks import highest

_PIXELS = 32
_REACH = 8
"""The box is a square of `_PIXELS`, and is sought this many pixels to each side."""
_SAME = 0.87


class Template:
    """The box's grey pixels in one frame."""

    def __init__(self, frame: Array, box: Array) -> None:
        self.size = box[2:]
        self.pixels = _grey(Crop(centre_of(box), self.size, _PIXELS), frame)
        self.flat = not np.ptp(self.pixels)

    def find(self, frame: Array, expected: Array) -> Array | None:
        """The target's centre, unless it has changed or may be out of reach."""
        pixels = _PIXELS + 2 * _REACH
        patch = _grey(Crop(expected, self.size * pixels / _PIXELS, pixels), frame)
        place, correlation = highest(cv2.matchTemplate(patch, self.pixels, cv2.TM_CCOEFF_NORMED))
        if self.flat or correlation <= _SAME or np.abs(place - _REACH).max() >= _REACH:
            return None
        return expected + (place - _REACH) * self.size / _PIXELS


def _grey(crop: Crop, frame: Array) -> Array:
    return cv2.cvtColor(crop.cut(frame), cv2.COLOR_RGB2GRAY)
