"""Where the target should be next, from its own motion and the camera's."""

import cv2
import numpy as np
from scipy import fft

from da_tracker.geometry import Array, Crop, size_of
from da_tracker.parts.peaks import centring, highest

_PIXELS = 64
_WINDOW = np.outer(*[np.hanning(_PIXELS) ** 0.5] * 2).astype(np.float32)
_LOW_PASS = np.exp(-(fft.fftfreq(_PIXELS)[:, None] ** 2 + fft.rfftfreq(_PIXELS) ** 2) / 0.15).astype(np.float32)
_LOW_PASS *= centring(_PIXELS) / fft.irfft2(_LOW_PASS)[0, 0]


class Motion:
    """Each frame takes `predict`, and then either `confirm` or `coast`. All speeds are in pixels a frame."""

    def __init__(self, frame: Array) -> None:
        self.thumbnail = _thumbnail(frame)
        self.shift = np.zeros(2)  # of the whole picture, in this frame
        self.pan = np.zeros(2)  # its running mean
        self.velocity = np.zeros(2)  # of the target against the scene
        self.coasting = False

    def predict(self, frame: Array, centre: Array) -> Array:
        pair = np.stack([self.thumbnail, _thumbnail(frame)])
        self.thumbnail = pair[1]
        before, now = fft.rfft2((pair - pair.mean((1, 2), np.float32, keepdims=True)) * _WINDOW)
        cross = now * before.conj()  # phase correlation
        place, height = highest(fft.irfft2(cross * (_LOW_PASS / (np.abs(cross) + 1e-6))))
        self.shift = (place / _PIXELS - 0.5) * size_of(frame) if height > 0.18 else np.zeros(2)
        # A steady pan usually follows the target, so only the jolt is taken in full.
        damping = 1.0 if self.coasting else 0.6
        return (centre + self.shift - self.pan + damping * (self.velocity + self.pan)).clip(0, size_of(frame))

    def confirm(self, step: Array | None) -> None:
        """The target moved by `step` in the picture; None if it was found anew."""
        self.velocity = np.zeros(2) if step is None else (self.velocity + step - self.shift) / 2
        self.pan, self.coasting = (self.pan + self.shift) / 2, False

    def drift(self) -> Array:
        """The target's likely step in the picture, if the camera does not jolt."""
        return 0.6 * (self.velocity + self.pan)

    def skip(self, frame: Array, step: Array) -> None:
        """In place of `predict` and `confirm`, when the target's step is known without them."""
        self.thumbnail, self.shift = _thumbnail(frame), self.pan
        self.confirm(step)

    def coast(self) -> None:
        self.velocity, self.pan, self.coasting = 0.9 * self.velocity, (self.pan + self.shift) / 2, True


def _thumbnail(frame: Array) -> Array:
    size = size_of(frame)
    return cv2.cvtColor(Crop(size / 2, size, _PIXELS).cut(frame), cv2.COLOR_RGB2GRAY)
