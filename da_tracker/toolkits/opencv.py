"""The interface of OpenCV's trackers."""

from typing import Any

import cv2
import numpy as np

from da_tracker import presets
from da_tracker.geometry import Array
from da_tracker.inputs import as_frame
from da_tracker.tracker import Tracker


class OpenCVTracker:
    """Stands in for `cv2.TrackerCSRT_create()`: BGR frames in, whole-number boxes out. Takes `Tracker`'s arguments."""

    def __init__(self, name: str = presets.DEFAULT, **options: Any) -> None:
        self._tracker = Tracker(name, **options)
        self._score = 0.0

    def init(self, frame: Array, box: Any) -> None:
        self._score = self._tracker.init(_rgb(frame), box).score

    def update(self, frame: Array) -> tuple[bool, tuple[int, int, int, int]]:
        result = self._tracker.step(_rgb(frame))
        self._score = result.score
        x, y, w, h = map(round, result.box)
        return result.found, (x, y, max(w, 1), max(h, 1))

    def getTrackingScore(self) -> float:
        return self._score


def _rgb(frame: Array) -> Array:
    return cv2.cvtColor(as_frame(frame), cv2.COLOR_BGR2RGB) if isinstance(frame, np.ndarray) else as_frame(frame)
