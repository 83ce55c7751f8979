"""One frame as the SVM sees it: features of boxes, and the way back from features to pixels."""

import cv2
import numpy as np

from da_tracker.geometry import Array, Crop, centre_of
from da_tracker.parts.roi import STRIDE, RoiMap
from da_tracker.runtime.loading import Network

BINS = 5
_DAMPING = 0.5
"""A cell's features are divided by their length, with this share of the mean energy added: flat cells stay weak."""
_SALIENCY_BLUR = 1.5


class View:
    """Features are centred, and strong cells are damped, so that a bright distractor cannot outshout the target."""

    def __init__(self, backbone: Network, frame: Array, crop: Crop, box_size: Array) -> None:
        self.crop, self.patch = crop, crop.cut(frame)
        features = backbone(self.patch[None])[0][0]
        features = features - features.mean((0, 1))
        energy = np.vecdot(features, features)[..., None]
        self.gains = 1 / np.sqrt(energy + _DAMPING * energy.mean() + 1e-6)
        self.map = RoiMap(crop, features * self.gains, box_size, BINS)

    def describe(self, boxes: Array, mean: Array) -> Array:
        """Unit vectors (N, D), after taking off a `mean` cell that is tiled to (D,)."""
        vectors = self.map.sample(boxes).reshape(len(boxes), -1)
        vectors -= mean
        vectors *= 1 / np.sqrt(np.vecdot(vectors, vectors) + 1e-24)[:, None]
        return vectors

    def saliency(self, backward: Network, boxes: Array, liked: Array, centre: Array) -> tuple[Array, Crop]:
        """Weights (N, D) on the boxes' features, back-propagated in one pass to the pixels of a window at `centre`."""
        wanted = self.map.spread(boxes, liked.reshape(len(boxes), BINS, BINS, -1)) * self.gains
        pixels, (cells, _, channels) = backward.pixels, backward.blueprint.inputs[1]
        place = (centre - self.crop.box[:2]) / self.crop.size * self.crop.pixels
        column, row = ((place - pixels / 2) / STRIDE).round().clip(0, len(wanted) - cells).astype(int)
        weights = np.zeros((1, cells, cells, channels), np.float32)
        weights[..., : wanted.shape[-1]] = wanted[row : row + cells, column : column + cells]
        left, top = STRIDE * column, STRIDE * row
        gradient = backward(self.patch[None, top : top + pixels, left : left + pixels], weights)[0][0]
        window = self.crop.to_frame(np.array([left, top, pixels, pixels], float))
        return cv2.GaussianBlur(gradient, (0, 0), _SALIENCY_BLUR), Crop(centre_of(window), window[2:], pixels)
