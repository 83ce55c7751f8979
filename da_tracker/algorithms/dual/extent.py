"""The rectangle that best explains a map of target scores."""

import cv2
import numpy as np

from da_tracker.algorithms.dual.foreground import FAINTEST_LEVEL, level
from da_tracker.algorithms.dual.views import covered
from da_tracker.geometry import Array

_FINE = 96
_THRESHOLD = 0.42
_STIFFNESS = 0.001


def fit_edges(scores: Array, expected: Array, hysteresis: float) -> Array:
    """Left, top, right and bottom near the `expected` ones, all in shares of the map.

    An edge moves out only over scores above the threshold plus `hysteresis`, and in only over those below it minus.
    """
    fine = cv2.resize(scores, (_FINE, _FINE), interpolation=cv2.INTER_CUBIC)
    expected = expected * _FINE
    edges = np.round(expected).clip(0, _FINE).astype(int)
    edges[:2] = edges[:2].clip(0, _FINE - 2)
    edges[2:] = np.maximum(edges[2:], edges[:2] + 2)
    inside = level(fine[edges[1] : edges[3] : 2, edges[0] : edges[2] : 2])
    cubed = (fine / max(inside, FAINTEST_LEVEL)).clip(0, 1)
    cubed *= cubed * cubed  # so that a limb counts for more than its width
    positions = np.arange(_FINE + 1)
    for axis in 0, 1, 0, 1:
        low, high = expected[axis::2]
        band = cubed[edges[1] : edges[3]] if axis == 0 else cubed[:, edges[0] : edges[2]].T
        gains = np.cbrt(band.mean(0)) - _THRESHOLD + hysteresis * (2 * covered(_FINE, low, high) - 1)
        total, middle = np.concatenate([[0], np.cumsum(gains)]), (edges[axis] + edges[axis + 2]) // 2
        edges[axis] = (-total - _STIFFNESS * (positions - low) ** 2)[: max(middle, 1)].argmax()
        edges[axis + 2] = middle + 1 + (total - _STIFFNESS * (positions - high) ** 2)[middle + 1 :].argmax()
    return edges / _FINE
