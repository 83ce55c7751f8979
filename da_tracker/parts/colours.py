"""Colours as histogram bins."""

import numpy as np

from da_tracker.geometry import Array


def colour_bins(patch: Array, levels: int) -> Array:
    """Each pixel's bin, of `levels` cubed."""
    steps = patch.astype(np.int16) * levels >> 8
    return (steps[..., 0] * levels + steps[..., 1]) * levels + steps[..., 2]
