"""One tracker's result folder, in got10k's layout."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from da_tracker.evaluation.annotations import read_boxes
from da_tracker.files import replacing
from da_tracker.geometry import Array


@dataclass(frozen=True)
class Run:
    boxes: Array
    seconds: Array | None
    """Per frame, the first included."""


@dataclass(frozen=True)
class ResultFolder:
    path: Path
    nested: bool = False
    """Write GOT-10k's folder per sequence. Reading takes either form."""

    def save(self, sequence: str, boxes: Array, seconds: Array) -> None:
        """The boxes go last, so their file means that the run is whole."""
        box_file, time_file = self._files(sequence, self.nested)
        for path, values, form in (time_file, seconds, "%.8f"), (box_file, boxes, "%.3f"):
            with replacing(path) as scratch:
                np.savetxt(scratch, values, fmt=form, delimiter=",")

    def has(self, sequence: str) -> bool:
        return self._stored(sequence) is not None

    def load(self, sequence: str) -> Run | None:
        if not (stored := self._stored(sequence)):
            return None
        box_file, time_file = stored
        seconds = np.genfromtxt(time_file, delimiter=",", usecols=[0], ndmin=1) if time_file.is_file() else None
        return Run(read_boxes(box_file), seconds)

    def _stored(self, sequence: str) -> tuple[Path, Path] | None:
        spellings = sequence, sequence.replace(".", "-"), sequence.replace("-", ".")  # Jogging.1 or Jogging-1
        candidates = [self._files(spelling, nested) for spelling in spellings for nested in (False, True)]
        return next((pair for pair in candidates if pair[0].is_file()), None)

    def _files(self, sequence: str, nested: bool) -> tuple[Path, Path]:
        if nested:
            return self.path / sequence / f"{sequence}_001.txt", self.path / sequence / f"{sequence}_time.txt"
        return self.path / f"{sequence}.txt", self.path / "times" / f"{sequence}_time.txt"
