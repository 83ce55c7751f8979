"""Maxima of a response, to a fraction of a cell."""

import functools

import cv2
import numpy as np

from da_tracker.geometry import Array

_NEIGHBOURHOOD = np.ones((5, 5), np.uint8)


def highest(response: Array) -> tuple[Array, float]:
    """The x, y place of the maximum, and its height."""
    return _refined(response, *divmod(int(response.argmax()), response.shape[1]))


def local_maxima(response: Array, count: int) -> list[tuple[Array, float]]:
    """Up to `count` of them, highest first. Never empty."""
    cells = np.flatnonzero(response >= cv2.dilate(response, _NEIGHBOURHOOD))
    cells = cells[np.argsort(-response.ravel()[cells])[:count]]
    return [_refined(response, *divmod(cell, response.shape[1])) for cell in cells.tolist()]


def vertex(values: Array, index: int) -> float:
    """Where the parabola through a maximum and its two neighbours peaks."""
    if not 0 < index < len(values) - 1:
        return index
    before, top, after = values[index - 1 : index + 2].tolist()
    bend = 2 * top - before - after
    return index + (0.5 * (after - before) / bend if bend > 1e-9 else 0)


@functools.cache
def centring(side: int) -> Array:
    """Multiplying a real 2-D spectrum by this moves shift zero to the middle of its inverse."""
    return 1 - 2 * (np.add.outer(np.arange(side), np.arange(side // 2 + 1)) % 2).astype(np.float32)


def _refined(response: Array, row: int, column: int) -> tuple[Array, float]:
    return np.array([vertex(response[row], column), vertex(response[:, column], row)]), float(response[row, column])
