"""A one-dimensional correlation filter over scale (Danelljan et al., DSST)."""

import cv2
import numpy as np

from da_tracker.geometry import Array, Crop, box_around, cell_centres, centre_of, mean_side
from da_tracker.parts.peaks import vertex
from da_tracker.runtime.loading import Blueprint, Network

HISTOGRAMS = Blueprint("histograms")
STEPS, STEP = 13, 1.04
RATE = 0.025
_CELLS, _CELL_PIXELS = 7, 4
_FINE = 8
_OFFSETS = np.arange(STEPS) - STEPS // 2
_TRANSFORM = np.exp(-2j * np.pi * np.outer(np.arange(STEPS // 2 + 1), _OFFSETS) / STEPS).astype(np.complex64)
_TAPERED_TRANSFORM = _TRANSFORM * np.hanning(STEPS + 2)[1:-1].astype(np.float32)
_FINE_OFFSETS = np.linspace(_OFFSETS[0], _OFFSETS[-1], _FINE * (STEPS - 1) + 1)
_FINE_INVERSE = (
    np.exp(2j * np.pi * np.outer(_FINE_OFFSETS, np.arange(STEPS // 2 + 1)) / STEPS) * np.r_[1, [2] * (STEPS // 2)]
)


class ScaleFilter:
    def __init__(self, histograms: Network, frame: Array, box: Array) -> None:
        self.histograms = histograms
        width, height = np.round(box[2:] / mean_side(box[2:]) * _CELLS).clip(3, 16).astype(int) * _CELL_PIXELS
        # The largest scale is cut from the frame once, and one remap makes all the scales from it.
        self.source_pixels = 2 * int(max(width, height))
        sides = (STEP ** (_OFFSETS - _OFFSETS[-1]) * self.source_pixels)[:, None, None]
        grids = np.broadcast_arrays(sides * cell_centres(width), sides * cell_centres(height)[:, None])
        self.columns, self.rows = (
            (g + (self.source_pixels - 1) / 2).reshape(-1, width).astype(np.float32) for g in grids
        )
        self.numerator = self.denominator = np.zeros(1, np.float32)
        self.learn(frame, box, rate=1.0)

    def follow(self, frame: Array, box: Array, rate: float = RATE) -> Array:
        """The box at the scale that fits best, which is then learned."""
        sample = self._sample(frame, box)
        response = (_FINE_INVERSE @ (np.vecdot(self.numerator, sample) / (self.denominator + 0.01))).real
        if response.max() < 1e-6:
            return box
        steps = vertex(response, int(response.argmax())) / _FINE - STEPS // 2
        self._absorb(sample, steps, rate)
        return box_around(centre_of(box), box[2:] * STEP**steps)

    def learn(self, frame: Array, box: Array, rate: float) -> None:
        self._absorb(self._sample(frame, box), 0.0, rate)

    def _sample(self, frame: Array, box: Array) -> Array:
        """The target's histograms at each scale, transformed along the scale axis."""
        source = Crop(centre_of(box), box[2:] * STEP ** _OFFSETS[-1], self.source_pixels).cut(frame)
        strip = cv2.remap(cv2.GaussianBlur(source, (3, 3), 0.7), self.columns, self.rows, cv2.INTER_LINEAR)
        return _TAPERED_TRANSFORM @ self.histograms(strip.reshape(STEPS, -1, *strip.shape[1:]))[0].reshape(STEPS, -1)

    def _absorb(self, sample: Array, steps: float, rate: float) -> None:
        label = _TRANSFORM @ np.exp(-0.5 * (_OFFSETS - steps) ** 2, dtype=np.float32)
        self.numerator = (1 - rate) * self.numerator + (rate * label.conj())[:, None] * sample
        self.denominator = (1 - rate) * self.denominator + rate * np.vecdot(sample, sample).real
