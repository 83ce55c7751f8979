"""The frames between two keyframes of a target, and how they are tracked."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from da_tracker.annotating.blending import blend
from da_tracker.annotating.keyframes import Keyframe
from da_tracker.geometry import Array
from da_tracker.tracker import Tracker
from da_tracker.video.frames import Source

LESSONS = 4
"""Other keyframes that a run learns from before it starts."""


@dataclass(frozen=True)
class Stretch:
    """Frames `first` to `last`: a keyframe and those up to the next, or those before a target's first keyframe."""

    id: int
    first: int
    last: int
    before: Keyframe | None
    after: Keyframe | None

    def __len__(self) -> int:
        return self.last - self.first + 1

    @property
    def anchor(self) -> Keyframe | None:
        """Where its first run starts. None if the target is absent throughout."""
        key = self.before or self.after
        return key if key and key.box else None

    @property
    def ends(self) -> list[Keyframe]:
        """Where each of its runs starts."""
        return [key for key in (self.before, self.after) if self.anchor and key and key.box]

    def distance(self, frame: int) -> int:
        """0 within the stretch and at the keyframe after it."""
        return max(self.first - frame, frame - self.last - 1, 0)


def stretches_of(keyframes: Iterable[Keyframe], length: int) -> dict[int, list[Stretch]]:
    """For each target, stretches that cover the whole video. The keyframes are sorted by id and frame."""
    stretches = {}
    for target, group in groupby(keyframes, lambda key: key.id):
        keys = list(group)
        stretches[target] = [
            Stretch(target, before.frame if before else 1, after.frame - 1 if after else length, before, after)
            for before, after in zip([None, *keys], [*keys, None], strict=True)
            if not after or after.frame > 1
        ]
    return stretches


class Filler:
    """Tracks stretches. A stretch's rows are x, y, w, h, score and certainty; NaN boxes are absent or not yet known."""

    def __init__(self, source: Source, tracker: Tracker) -> None:
        self._source, self._tracker = source, tracker

    def fill(self, stretch: Stretch, keyframes: Iterable[Keyframe], progress: Callable[[Array], object] = len) -> Array:
        """`progress` is given the rows so far after every tracked frame."""
        rows = np.full((len(stretch), 6), np.nan)
        before, anchor, ends = stretch.before, stretch.anchor, stretch.ends
        if anchor is None or anchor.box is None:
            rows[:, 4:] = 0, 1
            return rows
        if before:
            rows[0] = *anchor.box, 1, 1
            if len(rows) == 1:
                return rows
        lessons = self._lessons(stretch, keyframes)
        runs = []
        for start in ends:
            # With a box at each end, a run goes on to the far one, where its error can be seen.
            stop = stretch.last + len(ends) - 1 if start is before else stretch.first
            run = np.zeros((len(stretch) + 1, 5))
            run[start.frame - stretch.first] = *(start.box or ()), 1
            for number, row in self._run(start, stop, lessons):
                run[number - stretch.first] = row
                if start is anchor and number <= stretch.last:
                    rows[number - stretch.first] = *row, row[-1]
                progress(rows)
            runs.append(run)
        if len(runs) == 2:
            rows[1:] = blend(*runs)[1:-1]
        return rows

    def _lessons(self, stretch: Stretch, keyframes: Iterable[Keyframe]) -> list[tuple[Keyframe, Array]]:
        """The nearest keyframes with their pictures, the very nearest last."""
        boxes = [key for key in keyframes if key.id == stretch.id and key.box]
        boxes.sort(key=lambda key: (stretch.distance(key.frame), key.frame))
        return [(key, self._source.picture(key.frame)) for key in reversed(boxes[: LESSONS + 1])]

    def _run(
        self, start: Keyframe, stop: int, lessons: list[tuple[Keyframe, Array]]
    ) -> Iterator[tuple[int, tuple[float, ...]]]:
        picture = dict(lessons)[start]
        self._tracker.init(picture, start.box)
        if len(lessons) > 1:
            for key, other in [*(lesson for lesson in lessons if lesson[0] != start), (start, picture)]:
                self._tracker.correct(other, key.box)
        if stop > start.frame:
            frames = self._source.unbroken(start.frame + 1, stop)
        else:
            frames = self._source.backwards(start.frame - 1, stop, picture.nbytes)
        for frame in frames:
            result = self._tracker.step(frame.pixels)
            yield frame.number, (*result.box, result.score)
