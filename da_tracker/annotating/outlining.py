"""Masks for boxes that are already known."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from da_tracker.algorithms.contract import Start
from da_tracker.annotating.keyframes import Keyframe
from da_tracker.geometry import filled
from da_tracker.runtime import blas
from da_tracker.tracker import Result, Tracker
from da_tracker.video.frames import Frame, Source


class Outliner:
    """Learns from a target's keyframes alone. In between it asks only for the mask, which costs far less."""

    @blas.one_thread()
    def __init__(self, tracker: Tracker, source: Source, keyframes: Iterable[Keyframe]) -> None:
        self._boxes = {key.frame: np.array(key.box) for key in keyframes if key.box}
        if first := min(self._boxes, default=None):
            start = Start(source.picture(first), self._boxes[first], None, True, np.random.default_rng(tracker.seed))
            self._target = tracker.config.start(tracker.runtime, start)

    @blas.one_thread()
    def with_mask(self, result: Result, frame: Frame) -> Result:
        if not result.found:
            return replace(result, mask=np.zeros(frame.pixels.shape[:2], bool))
        box = np.array(result.box)
        if frame.number in self._boxes:
            self._target.correct(frame.pixels, box, None)
        mask = self._target.mask(frame.pixels, box)
        return replace(result, mask=mask if mask.any() else filled(box, mask.shape))
