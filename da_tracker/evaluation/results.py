"""One tracker's result folder: got10k's layout, with scores, masks and a record of what produced each run."""

import io
import json
import shutil
from dataclasses import dataclass, field, replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from da_tracker.errors import TrackerError
from da_tracker.evaluation.annotations import read_track
from da_tracker.evaluation.sequences import Sequence
from da_tracker.files import write_bytes, write_text
from da_tracker.geometry import Array
from da_tracker.video.sources import files_in

BOX_SUFFIXES = ".txt", ".csv", ".tsv"


@dataclass(frozen=True)
class Run:
    boxes: Array
    """NaN where the tracker gave none."""
    seconds: Array | None = None
    """Per frame, the first included."""
    scores: Array | None = None
    masks: list[bytes] = field(default_factory=list)
    """PNG files, on their way from the tracker to the folder."""
    origin: dict[str, Any] | None = None


@dataclass(frozen=True)
class ResultFolder:
    path: Path
    nested: bool = False
    """Write GOT-10k's folder per sequence. Reading takes either form."""
    repetition: int = 1
    """Which of the runs in such a folder to read."""

    def save(self, name: str, run: Run) -> None:
        """The boxes go last, so their file means that the run is whole."""
        box_file, time_file = self._files(name, self.nested)
        for number, mask in enumerate(run.masks, 1):
            write_bytes(self._masks(name) / f"{number:06}.png", mask)
        if run.origin:
            write_text(self._record(name), json.dumps(run.origin, indent=1) + "\n")
        for path, values in (time_file, run.seconds), (self._scores(name), run.scores):
            if values is not None:
                write_text(path, columns_text(values))
        write_text(box_file, boxes_text(run.boxes))

    def move(self, name: str, archive: Path) -> bool:
        """Moves all that is stored of a run to the result folder `archive`. Returns whether it had boxes."""
        box_file, time_file = self._files(name, self.nested)
        had_boxes = box_file.is_file()
        main = [box_file.parent] if self.nested else [time_file, box_file]
        for path in self._record(name), self._scores(name), self._masks(name), *main:
            if path.exists():
                (target := archive / path.relative_to(self.path)).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, target)
        return had_boxes

    def has(self, sequence: Sequence) -> bool:
        return self._stored(sequence) is not None

    def load(self, sequence: Sequence, length: int = 0) -> Run | None:
        """`length` is the clip's, for formats that leave out the frames without a box."""
        if not (stored := self._stored(sequence)):
            return None
        name, box_file, time_file = stored
        track = read_track(box_file)
        boxes, scores = track.boxes(length), track.scores
        if scores is not None:
            scores = np.r_[scores, np.full(len(boxes) - len(scores), np.nan)]
        elif (scores := _column(self._scores(name))) is not None and len(scores) != len(boxes):
            raise TrackerError(f"{self._scores(name)} has {len(scores)} scores for {len(boxes)} boxes")
        return Run(boxes, _column(time_file, self.repetition - 1), scores, origin=self.origin(name))

    def origin(self, name: str) -> dict[str, Any] | None:
        try:
            record = json.loads(self._record(name).read_bytes())
        except OSError, ValueError:
            return None
        return record if isinstance(record, dict) else None

    def mask_files(self, sequence: Sequence) -> list[Path]:
        folder = self._masks(sequence.name)
        return files_in(folder, {".png"}) if folder.is_dir() else []

    def repetitions(self, sequences: list[Sequence]) -> list[ResultFolder]:
        """This folder once for each run that got10k has stored of all its sequences. Empty if it has none of them."""
        held = [sequence for sequence in sequences if self.has(sequence)]
        runs = (replace(self, repetition=number) for number in count(1))
        return list(takewhile(lambda folder: held and all(map(folder.has, held)), runs))

    def _stored(self, sequence: Sequence) -> tuple[str, Path, Path] | None:
        if (files := self._files(sequence.name, True))[0].is_file():
            return sequence.name, *files
        if self.repetition > 1 or not self.path.is_dir():
            return None
        if (files := self._files(sequence.name, False))[0].is_file():
            return sequence.name, *files
        listed = {path.name.casefold(): path for path in self.path.iterdir()}
        for spelling in (name + suffix for name in (sequence.name, *sequence.aliases) for suffix in BOX_SUFFIXES):
            if path := listed.get(spelling.casefold()):
                return path.stem, path, self._files(path.stem, False)[1]
        return None

    def _files(self, name: str, nested: bool) -> tuple[Path, Path]:
        """Of boxes and of times."""
        if nested:
            return self.path / name / f"{name}_{self.repetition:03}.txt", self.path / name / f"{name}_time.txt"
        return self.path / f"{name}.txt", self.path / "times" / f"{name}_time.txt"

    def _scores(self, name: str) -> Path:
        return self.path / "scores" / f"{name}.txt"

    def _masks(self, name: str) -> Path:
        return self.path / "masks" / name

    def _record(self, name: str) -> Path:
        return self.path / "origins" / f"{name}.json"


def boxes_text(boxes: Array) -> str:
    """No box is 0,0,0,0, because one NaN would make got10k's whole average NaN."""
    return columns_text(np.nan_to_num(boxes), "%.3f")


def columns_text(values: Array, form: str = "%.8f") -> str:
    text = io.StringIO()
    np.savetxt(text, values, fmt=form, delimiter=",")
    return text.getvalue()


def _column(path: Path, index: int = 0) -> Array | None:
    if not path.is_file():
        return None
    try:
        return np.loadtxt(path, delimiter=",", usecols=[index], ndmin=1, encoding="utf-8-sig")
    except ValueError as error:
        raise TrackerError(f"{path} must hold a number for each frame: {error}") from None
