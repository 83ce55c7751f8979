"""One-pass measures of boxes: got10k's, and LaSOT's variant of them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from da_tracker.geometry import Array, centre_of, overlap

OVERLAP_THRESHOLDS = np.linspace(0, 1, 21)
ERROR_THRESHOLDS = np.arange(51)
NORMALISED_THRESHOLDS = ERROR_THRESHOLDS / 100
PRECISION_PIXELS = 20
"""And as many hundredths of the true box, for normalised precision."""


@dataclass(frozen=True)
class Score:
    success: Array
    """The share of frames above each of OVERLAP_THRESHOLDS."""
    within: Array
    """The share of frames whose centre is within each of ERROR_THRESHOLDS."""
    within_normalised: Array
    """The same for NORMALISED_THRESHOLDS, with errors measured in the true box's width and height."""
    mean_overlap: float
    centre_error: float

    @property
    def auc(self) -> float:
        return float(self.success.mean())

    @property
    def precision(self) -> float:
        return float(self.within[PRECISION_PIXELS])

    @property
    def normalised_precision(self) -> float:
        return float(self.within_normalised[PRECISION_PIXELS])


def overlaps(boxes: Array, truth: Array) -> Array:
    """Per frame: NaN where the target is absent, and 0 where the tracker gave no box."""
    return np.minimum(overlap(np.nan_to_num(boxes), truth), 1)


def score_sequence(boxes: Array, truth: Array) -> Score:
    """The first frame counts as exact, and frames without a target do not count."""
    present = np.isfinite(truth).all(1)
    boxes, truth = np.concatenate([truth[:1], boxes[1:]])[present], truth[present]
    ious, given = overlaps(boxes, truth), np.isfinite(boxes).all(1, keepdims=True)
    shifts = centre_of(np.nan_to_num(boxes)) - centre_of(truth)  # no box is 0,0,0,0, as got10k would read it
    errors, relative = np.linalg.norm(shifts, axis=1), np.linalg.norm(shifts / truth[:, 2:], axis=1)
    return Score(
        (ious[:, None] > OVERLAP_THRESHOLDS).mean(0),
        (given & (errors[:, None] <= ERROR_THRESHOLDS)).mean(0),
        (given & (relative[:, None] <= NORMALISED_THRESHOLDS)).mean(0),
        float(ious.mean()),
        float(errors.mean()),
    )


def score_as_lasot(boxes: Array, truth: Array, hidden: Array) -> Score:
    """The curves of LaSOT's toolkit, whose figures are the published ones.

    Frames flagged as `hidden` are misses. A missing box repeats the last one. A true box with any number that is
    not positive, as at the frame's left or top edge, is a miss for success and a hit for precision.
    """
    boxes = boxes[np.maximum.accumulate(np.where(np.isfinite(boxes).all(1), np.arange(len(boxes)), 0))]
    usable: Array = np.all(truth > 0, axis=1)
    plain = score_sequence(boxes, truth)
    scored = score_sequence(boxes, np.where(usable[:, None], truth, np.nan)) if usable.any() else plain
    share, free = usable.mean(), (~usable & ~hidden).mean()
    within, normalised = scored.within * share + free, scored.within_normalised * share + free
    return replace(plain, success=scored.success * share, within=within, within_normalised=normalised)


def mean_score(scores: Sequence[Score]) -> Score:
    """Sequences weigh equally."""
    means: list[Any] = [np.mean([getattr(score, field.name) for score in scores], axis=0) for field in fields(Score)]
    return Score(*means)


def pooled_overlaps(boxes: Array, truth: Array, frame_size: tuple[int, int]) -> Array:
    """What GOT-10k averages: every frame but the first in which the target is seen, with boxes held in the frame."""
    from got10k.utils.metrics import rect_iou

    present = np.isfinite(truth).all(1) & (np.arange(len(truth)) > 0)
    return rect_iou(np.nan_to_num(boxes[present]), truth[present], bound=frame_size)


def failures(ious: Array) -> list[tuple[int, int]]:
    """The first and last frame numbers of each stretch in which the box misses a present target altogether."""
    return stretches(ious == 0)


def stretches(flags: Array) -> list[tuple[int, int]]:
    changes = np.flatnonzero(np.diff(np.r_[False, flags, False]))
    return [(int(first) + 1, int(last)) for first, last in changes.reshape(-1, 2)]
