"""Deep frames brought to 8 bits. Thermal cameras and microscopes use a sliver of their range, and it drifts."""

from dataclasses import dataclass

import cv2
import numpy as np

from da_tracker.geometry import Array

FULL_RANGE = 65535
SAMPLE_SIDE = 64
FOLLOWING = 0.05
"""The share of the way to a frame's own range that the window moves, so that brightness changes slowly."""
REACH = 3
"""How far a small, extreme object may widen the window, in spans of the other 98% of the pixels."""
MISFIT = 8
"""A window that is this many times too wide or too narrow belongs to another scene, or to a blank frame."""


@dataclass
class Levels:
    """The values that are shown as black and white, and a sample of the last frame."""

    window: Array | None = None
    sample: Array | None = None

    def stretch(self, pixels: Array) -> Array:
        """Integers (H, W, 1 or 3) as uint8 of the same shape."""
        values = np.ascontiguousarray(pixels, dtype=np.float32)
        clean = cv2.medianBlur(values, 3)  # without hot and dead pixels
        sample = clean[:: -(-clean.shape[0] // SAMPLE_SIDE), :: -(-clean.shape[1] // SAMPLE_SIDE)].copy()
        window = _range_of(clean, sample)
        if self.window is not None and self.sample is not None and self.sample.shape == sample.shape:
            photograph = window[0] == 0 and window[1] == FULL_RANGE
            drifted = self.window + (0 if photograph else np.median(sample - self.sample))
            if 1 / MISFIT < np.ptp(drifted) / np.ptp(window) < MISFIT:
                window = drifted + FOLLOWING * (window - drifted)
        self.window, self.sample = window, sample
        low, high = map(float, window)
        return np.rint((values - low) * (255 / (high - low))).clip(0, 255).astype(np.uint8)


def _range_of(clean: Array, sample: Array) -> Array:
    low, high = float(clean.min()), float(clean.max())
    dark, bright = np.percentile(sample, (1, 99))
    if low >= 0 and high <= FULL_RANGE and bright - dark > FULL_RANGE / 4:  # a photograph, exposed as it was meant
        return np.array([0.0, FULL_RANGE])
    if bright > dark:
        low, high = max(low, dark - REACH * (bright - dark)), min(high, bright + REACH * (bright - dark))
    return np.array([low, max(high, low + 1)], dtype=float)
