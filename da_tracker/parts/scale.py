"""A one-dimensional correlation filter over scale (Danelljan et al., DSST)."""

from dataclasses import dataclass

import cv2
import numpy as np

from da_tracker.geometry import Array, Crop, box_around, centre_of, mean_side, resampled
from da_tracker.parts.peaks import vertex
from da_tracker.runtime.loading import Network

STEPS, STEP = 13, 1.04
_RIDGE = 0.01
_FOLLOWED_RATE, _GIVEN_RATE = 0.005, 0.5
_CELLS, _CELL_PIXELS = 7, 4
_FINE = 8
_OFFSETS = np.arange(STEPS) - STEPS // 2
_SHARES = (STEP ** (_OFFSETS - _OFFSETS[-1])).tolist()
_BLUR = cv2.getGaussianKernel(3, 0.7, cv2.CV_32F)
_TRANSFORM = np.exp(-2j * np.pi * np.outer(np.arange(STEPS // 2 + 1), _OFFSETS) / STEPS).astype(np.complex64)
_TAPERED_TRANSFORM = _TRANSFORM * np.hanning(STEPS + 2)[1:-1].astype(np.float32)
_FINE_OFFSETS = np.linspace(_OFFSETS[0], _OFFSETS[-1], _FINE * (STEPS - 1) + 1)
_FINE_INVERSE = (
    np.exp(2j * np.pi * np.outer(_FINE_OFFSETS, np.arange(STEPS // 2 + 1)) / STEPS) * np.r_[1, [2] * (STEPS // 2)]
)


@dataclass(frozen=True)
class ScaleSample:
    spectrum: Array
    """The target's histograms at each scale, transformed along the scale axis."""
    steps: float
    """How far the target's scale is from the middle one."""
    box: Array


class ScaleFilter:
    def __init__(self, histograms: Network, frame: Array, box: Array) -> None:
        self.histograms = histograms
        width, height = np.round(box[2:] / mean_side(box[2:]) * _CELLS).clip(3, 16).astype(int) * _CELL_PIXELS
        self.pixels = int(width), int(height)
        self.numerator = self.denominator = np.zeros(1, np.float32)
        self.learn(self.sample(frame, box), rate=1.0)

    def follow(self, frame: Array, box: Array) -> Array:
        """The box at the scale that fits best, which is then learned."""
        scaled = self.estimate(frame, box)
        self.learn(scaled, _FOLLOWED_RATE)
        return scaled.box

    def correct(self, frame: Array, box: Array) -> None:
        self.learn(self.sample(frame, box), _GIVEN_RATE)

    def estimate(self, frame: Array, box: Array) -> ScaleSample:
        """The scale that fits best."""
        spectrum = self.sample(frame, box).spectrum
        response = (_FINE_INVERSE @ (np.vecdot(self.numerator, spectrum) / (self.denominator + _RIDGE))).real
        if response.max() < 1e-6:
            return ScaleSample(spectrum, 0, box)
        steps = vertex(response, int(response.argmax())) / _FINE - STEPS // 2
        return ScaleSample(spectrum, steps, box_around(centre_of(box), box[2:] * STEP**steps))

    def sample(self, frame: Array, box: Array) -> ScaleSample:
        """Of a box that is taken to be right."""
        side = 2 * max(self.pixels)  # the largest scale is cut from the frame once, and all the scales from it
        largest = Crop(centre_of(box), box[2:] * STEP ** _OFFSETS[-1], side).cut(frame)
        source = cv2.sepFilter2D(largest, -1, _BLUR, _BLUR)
        patches = [resampled(source, (side / 2,) * 2, (side * share,) * 2, self.pixels) for share in _SHARES]
        histograms = self.histograms(np.array(patches))[0]
        return ScaleSample(_TAPERED_TRANSFORM @ histograms.reshape(STEPS, -1), 0, box)

    def learn(self, sample: ScaleSample, rate: float) -> None:
        label = _TRANSFORM @ np.exp(-0.5 * (_OFFSETS - sample.steps) ** 2, dtype=np.float32)
        self.numerator = (1 - rate) * self.numerator + (rate * label.conj())[:, None] * sample.spectrum
        self.denominator = (1 - rate) * self.denominator + rate * np.vecdot(sample.spectrum, sample.spectrum).real
