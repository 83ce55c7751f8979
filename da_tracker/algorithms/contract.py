"""What every algorithm offers the `Tracker`. Frames are RGB uint8 arrays, which it never changes or keeps."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from da_tracker.geometry import Array
from da_tracker.runtime.blueprint import Blueprint
from da_tracker.runtime.loading import Runtime

FOUND_ABOVE = 0.5
"""A target with a higher score counts as found."""


@dataclass(frozen=True)
class Start:
    """The first frame, and all that the caller knows of the target."""

    frame: Array
    box: Array
    mask: Array | None
    wants_masks: bool
    random: np.random.Generator


@dataclass(frozen=True)
class Estimate:
    box: Array
    score: float
    """Presence, from 0 to 1."""


class Target(Protocol):
    """Everything known about one object."""

    def step(self, frame: Array) -> Estimate: ...

    def correct(self, frame: Array, box: Array, mask: Array | None) -> None:
        """Move to a box that is known to be right, and learn from it."""

    def mask(self, frame: Array, box: Array) -> Array:
        """The target's pixels in this box. It needs no step first, and never changes the boxes that follow."""


class Config(Protocol):
    """A frozen dataclass of settings."""

    def networks(self, masks: bool) -> list[Blueprint]:
        """What to load before the first frame."""

    def start(self, runtime: Runtime, start: Start) -> Target: ...
