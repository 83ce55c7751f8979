"""Maxima of a response, to a fraction of a cell."""

import cv2
import numpy as np

from da_tracker.geometry import Array


def local_maxima(response: Array, count: int) -> list[tuple[Array, float]]:
    """Up to `count` (x, y) places to a fraction of a cell, with their heights, highest first. Never empty."""
    padded = cv2.copyMakeBorder(response, 1, 1, 1, 1, cv2.BORDER_REFLECT_101)
    rows, columns = np.nonzero(response >= cv2.dilate(response, np.ones((5, 5), np.uint8)))
    maxima = []
    for index in np.argsort(-response[rows, columns])[:count]:
        row, column = rows[index], columns[index]
        x, y = vertex(*padded[row + 1, column : column + 3]), vertex(*padded[row : row + 3, column + 1])
        maxima.append((np.array([column + x, row + y]), float(response[row, column])))
    return maxima


def vertex(before: float, top: float, after: float) -> float:
    """Where the parabola through three equally spaced values peaks, relative to the middle one."""
    bend = 2 * top - before - after
    return float(0.5 * (after - before) / bend) if bend > 1e-9 else 0.0
