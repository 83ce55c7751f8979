"""Several targets on one loaded model."""

import copy
from functools import partial
from typing import Any

from da_tracker import presets
from da_tracker.detections import as_boxes, pairs_of
from da_tracker.errors import TrackerError
from da_tracker.inputs import ImageLike, as_frame, as_region
from da_tracker.levels import Levels
from da_tracker.runtime.batching import together
from da_tracker.tracker import Result, Tracker

MAX_TARGETS = 1000


class TrackerGroup:
    """Follows several objects, side by side on a CPU's cores, or in batches on a GPU.

    It takes the arguments of `Tracker`. `results` holds each target's latest result by its id.
    Ids count from 1 and are not used again.
    """

    def __init__(self, name: str = presets.DEFAULT, **options: Any) -> None:
        self._blank = Tracker(name, **options)
        self._trackers: dict[int, Tracker] = {}
        self._last_id = 0
        self._levels = Levels()
        self.results: dict[int, Result] = {}

    def add(self, image: ImageLike, box: Any) -> int:
        """Start a target in this frame, after the frame's `step` if there are others. Returns its id."""
        check_target_count(len(self._trackers) + 1)
        tracker = copy.copy(self._blank)
        result = tracker.init(as_frame(image, self._levels), box)
        self._last_id += 1
        self._trackers[self._last_id], self.results = tracker, {**self.results, self._last_id: result}
        return self._last_id

    def remove(self, target: int) -> None:
        self._tracker(target)
        del self._trackers[target]
        self.results = {other: result for other, result in self.results.items() if other != target}

    def correct(self, target: int, image: ImageLike, box: Any) -> Result:
        self.results = {**self.results, target: self._tracker(target).correct(as_frame(image, self._levels), box)}
        return self.results[target]

    def match(self, image: ImageLike, detections: Any, min_overlap: float = 0.3) -> dict[int, int]:
        """After this frame's `step`, correct each target with the detection that overlaps it, one to one.

        `detections` are rows of x, y, w, h, or `supervision.Detections`. Returns each corrected target's row.
        """
        frame, boxes = as_frame(image, self._levels), as_boxes(detections)
        pairs = pairs_of(self.results, boxes, min_overlap)
        for row in pairs.values():
            as_region(boxes[row], frame)  # before any target has changed
        for target, row in pairs.items():
            self.correct(target, frame, boxes[row])
        return pairs

    def step(self, image: ImageLike) -> dict[int, Result]:
        frame = as_frame(image, self._levels)
        steps = [partial(tracker.step, frame) for tracker in self._trackers.values()]
        results = together(steps, batched=self._blank.runtime.uses_torch)
        self.results = dict(zip(self._trackers, results, strict=True))
        return self.results

    def _tracker(self, target: int) -> Tracker:
        if target not in self._trackers:
            raise TrackerError(f"there is no target {target!r}: the ids are {list(self._trackers)}")
        return self._trackers[target]


def check_target_count(count: int) -> None:
    if count > MAX_TARGETS:
        raise TrackerError(f"{count} targets are past the limit of {MAX_TARGETS} at a time")
