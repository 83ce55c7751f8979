"""Random boxes around a box."""

from dataclasses import dataclass

import numpy as np

from da_tracker.geometry import Array, box_around, centre_of, overlap


@dataclass(frozen=True)
class Sampler:
    """Shifts by `shift * z` of the box's sides and scales by `scale ** z`, for z between -1 and 1."""

    shift: float
    scale: float
    gaussian: bool = False
    aspect: float = 1.0
    min_overlap: float = 0.0
    max_overlap: float = 1.0

    def draw(self, box: Array, count: int, random: np.random.Generator) -> Array:
        """Exactly `count` boxes whose overlap with `box` is within the limits."""
        kept = np.empty((0, 4))
        while len(kept) < count:
            shape = (2 * count, 4)
            z = random.normal(0, 0.5, shape).clip(-1, 1) if self.gaussian else random.uniform(-1, 1, shape)
            size = box[2:] * self.scale ** z[:, 2:3] * self.aspect ** (z[:, 3:] * [1, -1])
            boxes = box_around(centre_of(box) + self.shift * box[2:] * z[:, :2], size)
            overlaps = overlap(boxes, box)
            kept = np.concatenate([kept, boxes[(overlaps >= self.min_overlap) & (overlaps <= self.max_overlap)]])
        return kept[:count]
