"""Follows a target that has hardly changed, at a small part of a search's cost."""

import cv2
import numpy as np

from da_tracker.geometry import Array, Crop, centre_of
from da_tracker.parts.peaks import highest

_PIXELS = 32
_REACH = 8
"""The box is a square of `_PIXELS`, and is sought this many pixels to each side."""
_SAME = 0.9


class Glance:
    """The box's grey pixels in one frame, to be found again in at most `frames` more."""

    def __init__(self, frame: Array, box: Array, frames: int) -> None:
        self.size = box[2:]
        self.template = _grey(Crop(centre_of(box), self.size, _PIXELS), frame)
        self.frames_left = frames if np.ptp(self.template) else 0

    def find(self, frame: Array, expected: Array) -> Array | None:
        """The target's centre, unless it has changed or may be out of reach."""
        if not self.frames_left:
            return None
        self.frames_left -= 1
        pixels = _PIXELS + 2 * _REACH
        patch = _grey(Crop(expected, self.size * pixels / _PIXELS, pixels), frame)
        place, correlation = highest(cv2.matchTemplate(patch, self.template, cv2.TM_CCOEFF_NORMED))
        if correlation <= _SAME or np.abs(place - _REACH).max() >= _REACH:
            return None
        return expected + (place - _REACH) * self.size / _PIXELS


def _grey(crop: Crop, frame: Array) -> Array:
    return cv2.cvtColor(crop.cut(frame), cv2.COLOR_RGB2GRAY)
