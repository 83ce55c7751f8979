"""Random boxes around a box."""

from dataclasses import dataclass

import numpy as np

from da_tracker.geometry import Array, box_around, centre_of, mean_side, overlap


@dataclass(frozen=True)
class Sampler:
    """Shifts by `shift * z` of the box's sides and scales by `scale ** z`, for z between -1 and 1."""

    shift: float
    scale: float
    gaussian: bool = False
    aspect: float = 1.0
    min_overlap: float = 0.0
    max_overlap: float = 1.0
    by_mean_side: bool = False
    """Shift as far across as down, since a thin target moves no less along its short side."""

    def draw(self, box: Array, count: int, random: np.random.Generator) -> Array:
        """Exactly `count` boxes whose overlap with `box` is within the limits."""
        if (self.min_overlap, self.max_overlap) == (0, 1):
            return self._scatter(box, count, random)
        kept = np.empty((0, 4))
        while len(kept) < count:
            boxes = self._scatter(box, 2 * count, random)
            overlaps = overlap(boxes, box)
            kept = np.concatenate([kept, boxes[(overlaps >= self.min_overlap) & (overlaps <= self.max_overlap)]])
        return kept[:count]

    def draw_with(self, box: Array, count: int, random: np.random.Generator) -> Array:
        """The same, with `box` itself first among them."""
        return np.r_[box[None], self.draw(box, count - 1, random)]

    def _scatter(self, box: Array, count: int, random: np.random.Generator) -> Array:
        z = random.normal(0, 0.5, (count, 4)).clip(-1, 1) if self.gaussian else random.uniform(-1, 1, (count, 4))
        size = box[2:] * self.scale ** z[:, 2:3] * self.aspect ** (z[:, 3:] * [1, -1])
        unit = mean_side(box[2:]) if self.by_mean_side else box[2:]
        return box_around(centre_of(box) + self.shift * unit * z[:, :2], size)
