"""Where the target should be next, from its own motion and the camera's, and how far from there it may be."""

import math

import cv2
import numpy as np
from scipy import fft

from da_tracker.geometry import Array, centre_of, mean_side, size_of
from da_tracker.parts.peaks import centring, highest

_PIXELS = 64
_WINDOW = np.outer(*[np.hanning(_PIXELS) ** 0.5] * 2).astype(np.float32)
_LOW_PASS = np.exp(-(fft.fftfreq(_PIXELS)[:, None] ** 2 + fft.rfftfreq(_PIXELS) ** 2) / 0.15).astype(np.float32)
_LOW_PASS *= centring(_PIXELS) / fft.irfft2(_LOW_PASS)[0, 0]
_SAME_SCENE = 0.18
"""Below this peak of the phase correlation, the camera's shift is unknown."""
_CUT = 0.3
"""If the two pictures also correlate less than this, the scene has changed."""
_MOMENTUM, _COASTING_MOMENTUM = 0.6, 0.9
_ROAMING = 0.1
"""The radius in which a lost target is no surprise grows by this share, and this many of its sides, a frame."""
_SMALLEST_STRIDE = 15
"""A target of a few pixels moves as far as one of this side does."""
_GREATEST_SURPRISE = 2.0


class Motion:
    """Each frame takes `predict`, and then either `confirm` or `coast`. All speeds are in pixels a frame."""

    def __init__(self, frame: Array) -> None:
        self.thumbnail = _thumbnail(frame)
        self.shift = np.zeros(2)  # of the whole picture, in this frame
        self.pan = np.zeros(2)  # its running mean
        self.travel = np.zeros(2)  # its sum
        self.velocity = np.zeros(2)  # of the target against the scene
        self.frames_lost, self.radius = 0, 1.0

    def predict(self, frame: Array, centre: Array) -> Array:
        pair = np.stack([self.thumbnail, _thumbnail(frame)])
        self.thumbnail = pair[1]
        before, now = fft.rfft2((pair - pair.mean((1, 2), np.float32, keepdims=True)) * _WINDOW)
        cross = now * before.conj()  # phase correlation
        place, height = highest(fft.irfft2(cross * (_LOW_PASS / (np.abs(cross) + 1e-6))))
        self.shift = (place / _PIXELS - 0.5) * size_of(frame) if height > _SAME_SCENE else np.zeros(2)
        if height <= _SAME_SCENE and cross.real.sum() <= _CUT * np.linalg.norm(before) * np.linalg.norm(now):
            self.radius = math.inf
        # A steady pan usually follows the target, so only the jolt is taken in full.
        momentum = 1.0 if self.frames_lost else _MOMENTUM
        return (centre + self.shift - self.pan + momentum * (self.velocity + self.pan)).clip(0, size_of(frame))

    def surprise(self, box: Array, *expected: Array) -> float:
        """0 for a box near one of the `expected` ones, and 1 more for each doubling of its distance.

        Twice or half the size counts as one side away.
        """
        distance = min(np.hypot(*(centre_of(box) - centre_of(one))) for one in expected)
        side = mean_side(expected[0][2:])
        sides = distance / max(side, _SMALLEST_STRIDE) + abs(math.log2(mean_side(box[2:]) / side))
        return min(math.log2(max(sides / self.radius, 1)), _GREATEST_SURPRISE)

    def confirm(self, step: Array | None) -> None:
        """The target moved by `step` in the picture; None if it was found anew."""
        self.velocity = np.zeros(2) if step is None else (self.velocity + step - self.shift) / 2
        self.frames_lost, self.radius = 0, 1.0
        self._follow_camera()

    def drift(self) -> Array:
        """The target's likely step in the picture, if the camera does not jolt."""
        return _MOMENTUM * (self.velocity + self.pan)

    def skip(self, frame: Array, step: Array | None) -> None:
        """In place of `predict` and `confirm`, when the target's step is known without them."""
        self.thumbnail, self.shift = _thumbnail(frame), self.pan
        self.confirm(step)

    def coast(self, halt: bool = False) -> None:
        self.velocity = (not halt) * _COASTING_MOMENTUM * self.velocity
        self.frames_lost, self.radius = self.frames_lost + 1, self.radius + _ROAMING * (self.radius + 1)
        self._follow_camera()

    def _follow_camera(self) -> None:
        self.pan, self.travel = (self.pan + self.shift) / 2, self.travel + self.shift


def _thumbnail(frame: Array) -> Array:
    """A few samples for each pixel, so that the cost does not depend on the frame's size."""
    samples = cv2.cvtColor(cv2.resize(frame, (2 * _PIXELS,) * 2, interpolation=cv2.INTER_NEAREST), cv2.COLOR_RGB2GRAY)
    return cv2.resize(samples, (_PIXELS,) * 2, interpolation=cv2.INTER_AREA)
