"""Masks for boxes that are already known."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace

import numpy as np

from da_tracker.annotating.keyframes import Keyframe
from da_tracker.tracker import Result, Tracker
from da_tracker.video.frames import Frame, Source


class Outliner:
    """Learns from a target's keyframes alone. In between it asks only for the mask, which costs far less."""

    def __init__(self, blank: Tracker, source: Source, keyframes: Iterable[Keyframe]) -> None:
        self._tracker, self._boxes = copy(blank), {key.frame: key.box for key in keyframes if key.box}
        if self._boxes:
            first = min(self._boxes)
            self._tracker.init(source.picture(first), self._boxes[first])

    def with_mask(self, result: Result, frame: Frame) -> Result:
        if not result.found:
            return replace(result, mask=np.zeros(frame.pixels.shape[:2], bool))
        ask = self._tracker.correct if frame.number in self._boxes else self._tracker.outline
        return replace(result, mask=ask(frame.pixels, result.box).mask)
