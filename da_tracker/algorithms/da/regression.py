"""Ridge regression from a box's features to the correction that makes it fit."""

import numpy as np

from da_tracker.geometry import Array, box_around, centre_of

_RIDGE = 10
"""In mean variances of a feature, summed over the boxes. A weaker one makes the boxes jitter."""


class BoxRegressor:
    def __init__(self, features: Array, boxes: Array, truth: Array) -> None:
        """`features` (N, ...) belong to `boxes` (N, 4)."""
        features = features.reshape(len(boxes), -1)
        wanted = np.c_[(centre_of(truth) - centre_of(boxes)) / boxes[:, 2:], np.log(truth[2:] / boxes[:, 2:])]
        self.mean, self.bias = features.mean(0), wanted.mean(0)
        centred = features - self.mean
        gram = (centred @ centred.T).astype(float)
        penalty = _RIDGE * np.trace(gram) / centred.shape[1] + 1e-6
        self.weights = centred.T @ np.linalg.solve(gram + penalty * np.eye(len(gram)), wanted - self.bias)

    def refine(self, features: Array, boxes: Array) -> Array:
        change = ((features.reshape(len(boxes), -1) - self.mean) @ self.weights + self.bias).clip(-0.3, 0.3)
        return box_around(centre_of(boxes) + change[:, :2] * boxes[:, 2:], boxes[:, 2:] * np.exp(change[:, 2:]))
