"""One track from a forward and a backward run between two known boxes."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from da_tracker.algorithms.contract import FOUND_ABOVE
from da_tracker.geometry import Array, box_around, centre_of, overlap

AGREEMENT = 0.2
"""Boxes that overlap this much are on the same object, and can be averaged. Otherwise one of them is chosen."""
STRAY_WEIGHT = 0.1
"""Of a run that misses the far keyframe. One that reaches it gains its overlap there."""
SIZE_BLUR = 1.5
"""Frames. A tracker's size is noisier than the truth, though its centre is not."""
SIZE_PULL = 0.15
"""How far the size is drawn towards a steady change from one keyframe's to the other's."""


def blend(forward: Array, backward: Array) -> Array:
    """Rows of x, y, w, h, score and certainty, from two runs' rows of x, y, w, h and score, in the order of the frames.

    Each run begins at its own keyframe and ends on the other's frame, which shows whether it kept the target.
    """
    way = np.linspace(0, 1, len(forward))
    agreement = overlap(forward[:, :4], backward[:, :4])
    # Errors add up like a random walk's, so trust falls with the root of the distance.
    ahead = np.sqrt(1 - way) * (STRAY_WEIGHT + agreement[-1]) * (forward[:, 4] + 1e-9)
    behind = np.sqrt(way) * (STRAY_WEIGHT + agreement[0]) * (backward[:, 4] + 1e-9)
    share = np.where(agreement > AGREEMENT, behind / (ahead + behind), behind > ahead)
    mixed = forward + share[:, None] * (backward - forward)
    score, found = mixed[:, 4], mixed[:, 4] > FOUND_ABOVE
    centres = np.array([np.interp(way, way[found], axis) for axis in centre_of(mixed[found, :4]).T]).T
    sizes = np.log(mixed[:, 2:4])
    steady = sizes[0] + way[:, None] * (sizes[-1] - sizes[0])
    sizes = steady + (1 - SIZE_PULL) * gaussian_filter1d(sizes - steady, SIZE_BLUR, axis=0, mode="nearest")
    return np.c_[box_around(centres, np.exp(sizes)), score, np.minimum(score, agreement)]
