"""The one place where opinions on the box are blended.

There are two results. The followed box is the whole object: the models learn from it, so it changes with caution.
The visible box is what is reported.
"""

import numpy as np

from da_tracker.algorithms.dual.verification import Verification
from da_tracker.geometry import Array, box_between, edges_of, mean_side, ramp

_OUTWARD = np.array([-1, -1, 1, 1])
_LEGIBLE_SIDES, _LEGIBILITY = (6, 20), (0.1, 1)
"""Blown up from a few pixels, a target is a blur to the networks, and the filters know best."""
_MATCH_QUALITY, _MATCH_WEIGHT = (0.615, 0.81), (0.15, 0.8)
"""The better the parts match, the more the matched box counts beside the extent."""
_TELLING_CONTRAST = 0.2, 0.6
_RIGID_DAMPING, _RIGID_SHRINK_DAMPING = 0.4, 0.5
"""A rigid target changes shape slowly, and its sudden shrinking is mostly occlusion."""
_HIDDEN_SHRINK_DAMPING = 0.8
_TELLING_LEAK = 0.1, 0.4
"""The more of a mask looks like what lay outside the first box, the less it may enlarge the box."""
_MASK_WEIGHT = (0.3, 0.9)
"""For a part, and for a whole object."""
_MASK_REACH = (0.1, 0.6)
"""The furthest that a mask moves an edge at once, in the box's sides: a leak is sudden."""
_FEEDBACK = 0.7
"""How much of a mask's correction the followed box takes, for a whole object."""


def fuse(
    box: Array, visible: Array, whole_size: Array, seen: Verification, rigidity: float, hidden: bool
) -> tuple[Array, Array]:
    """The followed and the visible box, from what they were expected to be. A `hidden` target keeps its size."""
    start = followed = edges_of(box)
    edges, legibility = edges_of(visible), np.interp(mean_side(box[2:]), _LEGIBLE_SIDES, _LEGIBILITY)
    if sighting := seen.sighting:
        match_weight = np.interp(sighting.match_quality, _MATCH_QUALITY, _MATCH_WEIGHT)
        change = sighting.extent + match_weight * (sighting.matched - sighting.extent) - start
        change *= legibility * ramp(sighting.contrast, *_TELLING_CONTRAST) * (1 - _RIGID_DAMPING * rigidity)
        followed = edges = start + _cautious(change, _RIGID_SHRINK_DAMPING * rigidity)
    if segment := seen.segment:
        reach = np.interp(segment.wholeness, (0, 1), _MASK_REACH) * np.tile(np.maximum(visible[2:], whole_size), 2)
        change = edges_of(segment.box).clip(edges_of(visible) - reach, edges_of(visible) + reach) - edges
        change *= legibility * segment.trust * np.interp(segment.wholeness, (0, 1), _MASK_WEIGHT)
        change *= 1 - ramp(seen.leak, *_TELLING_LEAK) * (change * _OUTWARD > 0)
        edges = edges + _cautious(change, _RIGID_SHRINK_DAMPING * rigidity)
        followed = followed + (edges - followed) * _FEEDBACK * segment.wholeness**2
    return box_between(start + _cautious(followed - start, _HIDDEN_SHRINK_DAMPING * hidden)), box_between(edges)


def _cautious(change: Array, damping: float) -> Array:
    """Damp the edges that move inward, along an axis on which the box shrinks."""
    return change * (1 - damping * (np.tile(change[2:] < change[:2], 2) & (change * _OUTWARD < 0)))
