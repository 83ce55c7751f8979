"""The interface of OpenCV's trackers."""

from typing import Any

import cv2
import numpy as np

from da_tracker import presets
from da_tracker.geometry import Array
from da_tracker.inputs import ImageLike, as_pixels
from da_tracker.tracker import Tracker


class OpenCVTracker:
    """Stands in for `cv2.TrackerCSRT_create()`: BGR frames in, whole-number boxes out. Takes `Tracker`'s arguments."""

    def __init__(self, name: str = presets.DEFAULT, **options: Any) -> None:
        self._tracker = Tracker(name, **options)
        self._score = 0.0

    def init(self, image: ImageLike, boundingBox: Any) -> None:
        self._score = self._tracker.init(from_bgr(image), boundingBox).score

    def update(self, image: ImageLike) -> tuple[bool, tuple[int, int, int, int]]:
        result = self._tracker.step(from_bgr(image))
        self._score = result.score
        x, y, w, h = map(round, result.box)
        return result.found, (x, y, max(w, 1), max(h, 1))

    def getTrackingScore(self) -> float:
        return self._score


def from_bgr(image: ImageLike) -> Array:
    """RGB at the image's own depth. Only an array is taken to be in OpenCV's order."""
    pixels = as_pixels(image)
    if not isinstance(image, np.ndarray) or pixels.ndim < 3 or pixels.shape[2] < 3:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.dtype == np.uint8 else pixels[..., 2::-1]
