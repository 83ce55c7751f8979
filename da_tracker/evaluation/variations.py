"""Other ways to play a sequence, so that a tracker that was fitted to its frames has nothing to gain.

Each is a rule on the ground truth alone, the same for every sequence.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from da_tracker.errors import TrackerError, unknown
from da_tracker.evaluation.sequences import Sequence
from da_tracker.geometry import Array, box_between, edges_of, intersection, size_of
from da_tracker.video.frames import Source

VARIATIONS = ("plain", "backwards", "midway", "third", "narrow")
OUTSIDE_SHARE = 0.25
"""The narrow window aims to leave the target outside on this share of the frames."""
CLEARANCE = 0.1
"""Its edge stays this share of the first box's side away from that box."""
LEAST_VISIBLE = 0.1
"""With less of its box in the window, the target counts as absent."""


@dataclass(frozen=True)
class Variation:
    indices: range
    """The sequence's frames, in the order of playing. The target is present in the first."""
    truth: Array
    """One box for each of those, in the window's coordinates."""
    window: tuple[slice, slice] = (slice(None), slice(None))
    """Rows and columns."""

    def head(self, count: int | None) -> Variation:
        return Variation(self.indices[:count], self.truth[:count], self.window)

    def frames(self, source: Source) -> Iterator[Array]:
        first, last, step = self.indices[0] + 1, self.indices[-1] + 1, self.indices.step
        every = source.unbroken(first, last) if step > 0 else source.backwards(first, last, source.picture().nbytes)
        frames = islice(every, 0, None, abs(step))
        for index in self.indices:
            if (frame := next(frames, None)) is None or frame.number != index + 1:
                raise TrackerError(f"the ground truth has a box for frame {index + 1}, but the frames end before it")
            yield np.ascontiguousarray(frame.pixels[self.window])


@dataclass(frozen=True, kw_only=True)
class Varied(Sequence):
    """A variation as a sequence in its own right, named VARIATION/SEQUENCE."""

    whole: Sequence
    variation: str
    limit: int | None

    @classmethod
    def of(cls, whole: Sequence, variation: str, limit: int | None = None) -> Varied:
        """Up to `limit` frames of it."""
        name = f"{variation}/{whole.name}"
        return cls(name, whole.annotation, whole.folder, whole=whole, variation=variation, limit=limit)

    def truth(self) -> Array:
        return self._played().truth

    def images(self) -> list[Path]:
        return []

    def source(self) -> Source:
        return self.whole.source()

    def frames(self) -> Iterator[Array]:
        return self._played().frames(self.source())

    def footage(self) -> dict[str, Any]:
        """Without the length: a longer run serves for a shorter one."""
        played = self._played()
        return super().footage() | {"played": f"from {played.indices.start} in {played.window}"}

    def _played(self) -> Variation:
        return vary(self.variation, self.whole.truth(), lambda: size_of(self.source().picture())).head(self.limit)


def vary(name: str, truth: Array, frame_size: Callable[[], Array]) -> Variation:
    """The variation of a sequence that starts on its target. Only `narrow` asks for the frames' width and height."""
    if name not in VARIATIONS:
        raise unknown("variation", name, VARIATIONS)
    count, present = len(truth), np.flatnonzero(np.isfinite(truth).all(1))
    if name == "narrow":
        window = _narrow_window(truth[present], frame_size())
        left, top, right, bottom = edges_of(window).astype(int)
        return Variation(range(count), _seen_through(window, truth), (slice(top, bottom), slice(left, right)))
    indices = {
        "plain": range(count),
        "backwards": range(present[-1], -1, -1),
        "midway": range(present[len(present) // 2], count),
        "third": range(0, count, 3),
    }[name]
    return Variation(indices, truth[list(indices)])


def _narrow_window(boxes: Array, frame_size: Array) -> Array:
    """The frame with one edge moved in: the one that hides most of the target's path, and none of its first box."""
    edges, whole = edges_of(boxes), np.r_[0.0, 0.0, frame_size]
    windows = []
    for side in range(4):
        axis, outwards = side % 2, 1 if side >= 2 else -1
        last_to_leave = outwards * edges[:, (side + 2) % 4]
        nearest = outwards * edges[0, side] + CLEARANCE * boxes[0, 2 + axis]
        place = np.ceil(max(np.quantile(last_to_leave, 1 - OUTSIDE_SHARE), nearest))
        moved = whole.copy()
        moved[side] = np.clip(outwards * place, 0, frame_size[axis])
        windows.append(box_between(moved))
    return min(windows, key=lambda window: _visible(window, boxes).mean())


def _visible(window: Array, boxes: Array) -> Array:
    return intersection(boxes, window) / boxes[:, 2:].prod(1)


def _seen_through(window: Array, truth: Array) -> Array:
    edges = (edges_of(truth) - np.tile(window[:2], 2)).clip(0, np.tile(window[2:], 2))
    seen = box_between(edges.T).T
    seen[1:][_visible(window, truth[1:]) < LEAST_VISIBLE] = np.nan
    return seen
