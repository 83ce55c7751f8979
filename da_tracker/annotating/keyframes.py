"""What a person has said about a target in one frame, and the checks on it."""

import numbers
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from da_tracker.errors import TrackerError
from da_tracker.geometry import Array, Box
from da_tracker.group import check_target_count
from da_tracker.inputs import as_region

DEFAULT_LABEL = "object"
MAX_LABEL = 100


@dataclass(frozen=True)
class Keyframe:
    frame: int
    """From 1."""
    id: int
    box: Box | None
    """x, y, w, h. None says that the target is absent, from this frame until its next box."""
    label: str = field(default="", compare=False)
    origin: str = field(default="", compare=False, repr=False)
    """Where it was read, for errors."""


def checked(keyframes: Iterable[Keyframe], length: int, picture: Array) -> list[Keyframe]:
    """Sorted by id and frame, each with its target's label. `picture` is any frame of the video."""
    seen: dict[tuple[int, int], Keyframe] = {}
    labels: dict[int, str] = {}
    for row, key in enumerate(keyframes, 1):
        try:
            key = _checked(key, length, picture)
            if seen.setdefault((key.id, key.frame), key) is not key:
                raise TrackerError(f"target {key.id} already has a keyframe in frame {key.frame}: keep one")
            if key.label and labels.setdefault(key.id, key.label) != key.label:
                raise TrackerError(f"target {key.id} is labelled both {labels[key.id]!r} and {key.label!r}: keep one")
        except TrackerError as error:
            raise TrackerError(f"{key.origin or f'keyframe {row}'}: {error}") from None
    check_target_count(len({target for target, _ in seen}))
    return [replace(key, label=labels.get(key.id, "")) for _, key in sorted(seen.items())]


def checked_label(label: str) -> str:
    if len(label := label.strip()) > MAX_LABEL or not label.isprintable():
        raise TrackerError(f"a label must be one line of up to {MAX_LABEL} characters, not {label[:40]!r}")
    return label


def _checked(key: Keyframe, length: int, picture: Array) -> Keyframe:
    for name, value in ("frame", key.frame), ("id", key.id):
        if not isinstance(value, numbers.Real) or not 1 <= float(value) < 2**31 or value % 1:
            raise TrackerError(f"the {name} must be a whole number from 1 up, not {value}")
    if key.frame > length:
        raise TrackerError(f"frame {int(key.frame)} is past the end: the source has {length} frames")
    box = None
    if key.box is not None:
        x, y, w, h = np.asarray(as_region(key.box, picture)[0]).tolist()
        box = x, y, w, h
    return replace(key, frame=int(key.frame), id=int(key.id), box=box, label=checked_label(key.label))
