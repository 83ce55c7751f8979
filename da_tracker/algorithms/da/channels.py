"""Gradient channel selection (the first paper's Eq. 1)."""

import numpy as np

from da_tracker.geometry import Array


def importance(gradients: Array) -> Array:
    """Eq. 1 for the loss's gradients (samples, cells, channels): the size of the spatial mean, over all samples."""
    return np.abs(gradients.mean(axis=1)).mean(axis=0)


def select(gradients: Array, count: int) -> Array:
    """The indices, in order, of the `count` most important channels."""
    return np.sort(np.argsort(-importance(gradients), kind="stable")[:count])
