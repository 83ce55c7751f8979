"""The samples of the latest successful frames."""

from collections import deque
from itertools import islice

import numpy as np

from da_tracker.geometry import Array


class Memory:
    def __init__(self, frames: int) -> None:
        self.frames: deque[Array] = deque(maxlen=frames)

    def add(self, features: Array) -> None:
        self.frames.appendleft(features)

    def draw(self, count: int, frames: int, random: np.random.Generator) -> Array:
        """About `count` samples, as many from each of the latest `frames` frames."""
        latest = list(islice(self.frames, frames))
        each = -(-count // len(latest))
        return np.concatenate([features[random.integers(len(features), size=each)] for features in latest])
