"""Combines the opinions of several trackers on one frame."""

import numpy as np

from da_tracker.geometry import Array, box_between, edges_of, overlap

AGREEMENT = 0.35
"""Boxes that overlap less than this are on different things."""
PATIENCE = 6
"""Frames for which a member may stand alone before it counts as a stray."""


class Committee:
    """Three trackers seldom drift or fail in the same way."""

    def __init__(self, members: int) -> None:
        self.outvoted = np.zeros(members, int)

    def vote(self, boxes: Array, scores: Array) -> tuple[Array, float, Array]:
        """The median edges of the largest faction, the median score, and which members to put back on that box."""
        allies = overlap(boxes[:, None], boxes) > AGREEMENT
        faction = allies[(allies @ scores).argmax()]
        if (sure := faction & (scores > 0.5)).any():
            faction = sure
        box, score = box_between(np.median(edges_of(boxes[faction]), axis=0)), float(np.median(scores))
        majority = faction.sum() > 1 and score > 0.5
        self.outvoted = np.where(majority & (overlap(boxes, box) < 0.5), self.outvoted + 1, 0)
        strays = np.flatnonzero(self.outvoted >= PATIENCE)
        self.outvoted[strays] = 0
        return box, score, strays
