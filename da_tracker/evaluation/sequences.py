"""Sequences with ground truth, and how to find them in a folder tree."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from da_tracker.errors import TrackerError
from da_tracker.evaluation.annotations import Track, read_boxes, read_flags, read_track
from da_tracker.evaluation.masks import read_mask
from da_tracker.evaluation.tables import read_lines
from da_tracker.geometry import Array, bounds_of
from da_tracker.provenance import digest, file_digest
from da_tracker.video.frames import Source
from da_tracker.video.sources import files_in, images_in, natural_order, of_images, open_source

VIDEO_SUFFIXES = {".mp4", ".mov", ".mkv", ".avi", ".webm", ".m4v", ".mpg"}
_TRUTH_NAME = re.compile(r"(?:ground_?truth|gt)(?:_rect)?(?:[._](.+))?\.(?:txt|csv|tsv)", re.IGNORECASE)
_HIDDEN_WHEN = {"full_occlusion.txt": 1, "out_of_view.txt": 1, "cover.label": 0}  # LaSOT's and GOT-10k's labels


@dataclass(frozen=True)
class Sequence:
    """One target in one clip. Nothing is read until it is asked for, so that a bad file fails its sequence alone."""

    name: str
    annotation: Path
    folder: Path
    skipped: int = 0
    """Images before the first annotated one."""
    excerpt: bool = False
    """Whether images may go on after the annotation ends."""
    attributes: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    """Other toolkits' spellings of the name, where they cannot mean another sequence."""
    masks: Path | None = None
    """A folder of true masks, one for each frame. If it is the annotation too, the boxes are their bounds."""
    mask_label: int | None = None
    """The target's value in them, where they show several."""

    def truth(self) -> Array:
        """Boxes (N, 4), NaN where the target is absent."""
        if self.annotation == self.masks:
            track = Track([bounds_of(read_mask(path, self.mask_label)) for path in self.mask_files()])
        else:
            track = read_track(self.annotation)
        boxes = track.boxes(count() if track.open_ended and (count := self.source().count) else 0)
        if not len(boxes) or np.isnan(boxes[0]).any():
            raise TrackerError(f"{self.annotation} has no box for the first frame")
        boxes[self.hidden(len(boxes))] = np.nan
        return boxes

    def hidden(self, length: int) -> Array:
        """Which frames the data set's labels say that the target cannot be seen in."""
        hidden = np.zeros(length, dtype=bool)
        for name, value in _HIDDEN_WHEN.items():
            if (labels := self.annotation.with_name(name)).is_file() and length > 1:
                if len(flags := read_flags(labels)) != length:
                    raise TrackerError(f"{labels} has {len(flags)} labels for {length} boxes")
                hidden[1:] |= flags[1:] == value
        return hidden

    def mask_files(self) -> list[Path]:
        return files_in(self.masks, {".png"}) if self.masks else []

    def images(self) -> list[Path]:
        """Empty if the clip is a video file."""
        if not self.folder.is_dir():
            raise TrackerError(f"{self.folder} is missing")
        images = images_in(self.folder)
        if files_in(self.folder, VIDEO_SUFFIXES) and len(images) < max(2, len(read_lines(self.annotation)) // 2):
            return []  # a thumbnail beside a video
        return images[self.skipped :][: len(read_boxes(self.annotation)) if self.excerpt else None]

    def source(self) -> Source:
        if images := self.images():
            return of_images(images)
        videos = files_in(self.folder, VIDEO_SUFFIXES)
        if len(videos) != 1:
            raise TrackerError(f"{self.folder} must hold images or one video, but has {len(videos)} videos")
        return open_source(videos[0])

    def frames(self) -> Iterator[Array]:
        """One for each row of the ground truth."""
        return self.source().read()

    def footage(self) -> dict[str, Any]:
        """All that a tracker is shown, in brief and as JSON data."""
        footage = {"frames": file_digest(*self.source().files), "first_box": self.truth()[0].tolist()}
        return footage | ({"first_mask": file_digest(masks[0])} if (masks := self.mask_files()) else {})


def find_sequences(root: Path) -> list[Sequence]:
    """Every folder at or below `root` with a ground-truth file. Several numbered or named ones are several targets."""
    folders = list(_annotated_folders(root, set()))
    names = [folder.name for folder, _ in folders]
    sequences = []
    for folder, files in folders:
        name = folder.name if names.count(folder.name) == 1 else "-".join(folder.relative_to(root).parts)
        targets = [file for file in files if file.stat().st_size > 2] or files  # OTB's Human4 has an empty one
        plain = [file for file in targets if file.stem.lower().endswith(("truth", "gt", "rect"))]
        targets = plain[-1:] or targets  # beside an unnumbered file, others are the same target in another form
        masks = folder / "masks" if len(targets) == 1 and (folder / "masks").is_dir() else None
        for index, file in enumerate(targets, 1):
            sequences.append(Sequence(name if len(targets) == 1 else f"{name}.{index}", file, folder, masks=masks))
    return _named_apart(sequences, root)


def _named_apart(sequences: list[Sequence], root: Path) -> list[Sequence]:
    """A name becomes a file's, so no two may be the same, even on a disk that ignores letter case."""
    uses = Counter(sequence.name.casefold() for sequence in sequences)
    likes = Counter(_spellings(sequence.name.casefold()) for sequence in sequences)
    named = []
    for sequence in sequences:
        if uses[sequence.name.casefold()] > 1:
            sequence = replace(sequence, name=f"{sequence.name}-{digest(sequence.annotation.relative_to(root).parts)}")
        elif likes[_spellings(sequence.name.casefold())] == 1:
            sequence = replace(sequence, aliases=_spellings(sequence.name))
        named.append(sequence)
    return named


def _spellings(name: str) -> tuple[str, ...]:
    """Jogging.1, Jogging-1 and Jogging_1."""
    return tuple(re.sub(r"[._-](?=\d+$)", separator, name) for separator in ".-_")


def _annotated_folders(folder: Path, seen: set[Path]) -> Iterator[tuple[Path, list[Path]]]:
    if folder.resolve() in seen:
        return
    seen = seen | {folder.resolve()}
    entries = [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]
    files = [Path(entry) for entry in entries if _TRUTH_NAME.fullmatch(entry.name) and "_ignore" not in entry.name]
    if files:
        yield folder, sorted(files, key=natural_order)
        return
    for child in sorted((Path(entry) for entry in entries if entry.is_dir()), key=natural_order):
        yield from _annotated_folders(child, seen)
