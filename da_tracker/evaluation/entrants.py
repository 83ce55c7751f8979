"""A tracker as an evaluation sees it, and this package's own as such. Entrants are data, so they travel to workers."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from da_tracker import provenance
from da_tracker.evaluation.masks import as_png, read_mask
from da_tracker.evaluation.results import Run
from da_tracker.evaluation.sequences import Sequence
from da_tracker.geometry import Array
from da_tracker.tracker import Result, Tracker

UNSEEDED = "fast", "balanced", "accurate"
"""The presets that draw no random numbers."""


@dataclass(frozen=True)
class Entrant(ABC):
    name: str
    settings: dict[str, Any]
    seed: int

    @property
    def label(self) -> str:
        """Its result folder's name."""
        return provenance.labelled(self.name, self.settings | ({"seed": self.seed} if self.seed else {}))

    @abstractmethod
    def origin(self) -> dict[str, Any]:
        """All that its boxes depend on, as JSON data."""

    @abstractmethod
    def is_random(self) -> bool:
        """Builds it once, so that what is wrong with it is said before any run."""

    @abstractmethod
    def run(self, sequence: Sequence, box: Array) -> Run: ...


@dataclass(frozen=True)
class Preset(Entrant):
    """Its settings are `Tracker`'s keywords."""

    masks: bool = False
    """Where a sequence has true masks, start from the first and keep the tracker's."""

    @property
    def label(self) -> str:
        return provenance.label(self.name, self.seed, **self.settings) + "-masks" * self.masks

    def origin(self) -> dict[str, Any]:
        return provenance.origin(self.name, self.seed, masks=self.masks, **self.settings)

    def is_random(self) -> bool:
        Tracker(self.name, self.seed, masks=self.masks, **self.settings)  # workers then find its networks exported
        return self.name not in UNSEEDED

    def run(self, sequence: Sequence, box: Array) -> Run:
        true_masks = sequence.mask_files() if self.masks else []
        tracker = Tracker(self.name, self.seed, masks=bool(true_masks), **self.settings)
        region = read_mask(true_masks[0], sequence.mask_label) if true_masks else box
        return follow(tracker, sequence.frames(), region)


class Stepper(Protocol):
    def init(self, image: Array, box: Array, /) -> Result: ...

    def step(self, image: Array, /) -> Result: ...


def follow(tracker: Stepper, frames: Iterable[Array], region: Array) -> Run:
    rows, masks = [], []
    for result, seconds in timed(frames, lambda frame: tracker.init(frame, region), tracker.step):
        rows.append((*result.box, seconds, result.score))
        masks += [] if result.mask is None else [as_png(result.mask)]
    table = np.array(rows)
    return Run(table[:, :4], table[:, 4], table[:, 5], masks)


def timed[Picture, Answer](
    pictures: Iterable[Picture], start: Callable[[Picture], Answer], step: Callable[[Picture], Answer]
) -> Iterator[tuple[Answer, float]]:
    """Each frame's answer and seconds, without the time to decode it."""
    for index, picture in enumerate(pictures):
        began = time.perf_counter()
        answer = (step if index else start)(picture)
        yield answer, time.perf_counter() - began
