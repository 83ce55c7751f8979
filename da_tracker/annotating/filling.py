"""Whole tracks from keyframes."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from copy import copy
from itertools import groupby
from typing import Any

import numpy as np

from da_tracker import presets
from da_tracker.algorithms.contract import FOUND_ABOVE
from da_tracker.annotating.keyframe_files import read_keyframes
from da_tracker.annotating.keyframes import Keyframe, checked
from da_tracker.annotating.outlining import Outliner
from da_tracker.annotating.stretches import Filler, Stretch, stretches_of
from da_tracker.errors import TrackerError
from da_tracker.geometry import Array
from da_tracker.tracker import Result, Tracker
from da_tracker.video.frames import Frame, Moment, Source
from da_tracker.video.sources import open_source

Steps = Generator[tuple[Frame, dict[int, Result]]]


def track_keyframes(
    source: str | os.PathLike[str],
    keyframes: Iterable[Keyframe] | str | os.PathLike[str],
    name: str = presets.DEFAULT,
    **options: Any,
) -> Steps:
    """Every frame of a video file or an image folder, with each target's result by its id.

    `keyframes` may be the path of a CSV or CVAT file. The other arguments are `Tracker`'s.
    Bad keyframes raise here; the tracking is done as the frames are asked for.
    """
    keys = read_keyframes(keyframes) if isinstance(keyframes, str | os.PathLike) else keyframes
    tracks = Tracks(open_source(source), keys)
    if not tracks.keyframes:
        raise TrackerError("there are no keyframes: give at least one box")
    return tracks.steps({"name": name, **options})


class Tracks:
    """A video's keyframes, checked, and the stretches between them."""

    def __init__(self, source: Source, keyframes: Iterable[Keyframe]) -> None:
        if source.count is None:
            raise TrackerError("keyframes need a video file or an image folder: a camera or a stream cannot go back")
        self.source, self.picture, self.length = source, source.picture(), source.count()
        self._set(keyframes)

    def changed(self, keyframes: Iterable[Keyframe]) -> Tracks:
        tracks = copy(self)
        tracks._set(keyframes)
        return tracks

    def _set(self, keyframes: Iterable[Keyframe]) -> None:
        self.keyframes = checked(keyframes, self.length, self.picture)
        self.labels = {key.id: key.label for key in self.keyframes}
        self.stretches = stretches_of(self.keyframes, self.length)

    def work(self, start: Moment, end: Moment | None) -> int | None:
        """About how many times `steps` calls its `progress`. None if that depends on the frames' times."""
        if not isinstance(start, int) or not isinstance(last := end or self.length, int):
            return None
        stretches = [one for each in self.stretches.values() for one in each if one.last >= start and one.first <= last]
        return sum(len(stretch) * len(stretch.ends) for stretch in stretches)

    def steps(
        self,
        arguments: Mapping[str, Any],
        start: Moment = 1,
        end: Moment | None = None,
        filled: Mapping[Stretch, Array] | None = None,
        progress: Callable[[Array], object] = len,
    ) -> Steps:
        """`arguments` are `Tracker`'s. Stretches that are not in `filled` are tracked when they are reached."""
        filler = Filler(self.source, Tracker(**{**arguments, "masks": False}))
        outliners = {}
        if arguments.get("masks"):
            tracker = Tracker(**arguments)
            outliners = {
                target: Outliner(tracker, self.source, keys) for target, keys in groupby(self.keyframes, lambda k: k.id)
            }

        def rows_of(stretch: Stretch) -> Array:
            return filled[stretch] if filled else filler.fill(stretch, self.keyframes, progress)

        def steps() -> Steps:
            results: dict[int, Iterator[Result]] = {}
            number = 0
            for frame in self.source.between(start, end):
                if not number:
                    number = frame.number - 1
                    results = {target: self._results(target, frame.number, rows_of) for target in self.labels}
                while number < frame.number:  # past any that were skipped
                    number, step = number + 1, {target: next(each) for target, each in results.items()}
                for target, outliner in outliners.items():
                    step[target] = outliner.with_mask(step[target], frame)
                yield frame, step
                if number == self.length:  # what follows in a cut file is an error
                    return

        return steps()

    def _results(self, target: int, first: int, rows_of: Callable[[Stretch], Array]) -> Iterator[Result]:
        """While the target is absent, its box is the last one."""
        box = next((key.box for key in self.keyframes if key.id == target and key.box), (0.0, 0.0, 0.0, 0.0))
        for stretch in self.stretches[target]:
            if stretch.last >= first:
                for row in rows_of(stretch)[max(first - stretch.first, 0) :]:
                    x, y, w, h, score, _ = row.tolist()
                    box = box if np.isnan(x) else (x, y, w, h)
                    yield Result(box, score, score > FOUND_ABOVE, None)
