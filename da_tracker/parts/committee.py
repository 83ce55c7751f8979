"""Combines the opinions of several trackers on one frame."""

import numpy as np

from da_tracker.geometry import Array, box_between, edges_of, overlap

AGREEMENT = 0.35
"""Boxes that overlap less than this are on different things."""


def consensus(boxes: Array, scores: Array) -> tuple[Array, float, Array]:
    """The median edges of the largest faction, the median score, and which members belong to that faction."""
    allies = overlap(boxes[:, None], boxes) > AGREEMENT
    faction = allies[(allies @ scores).argmax()]
    if (sure := faction & (scores > 0.5)).any():
        faction = sure
    box = box_between(np.median(edges_of(boxes[faction]), axis=0))
    return box, float(np.median(scores)), faction
