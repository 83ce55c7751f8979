"""got10k's one-pass measures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from da_tracker.geometry import Array, centre_of, overlap

OVERLAP_THRESHOLDS = np.linspace(0, 1, 21)
ERROR_THRESHOLDS = np.arange(51)
PRECISION_PIXELS = 20


@dataclass(frozen=True)
class Score:
    success: Array
    """The share of frames above each of OVERLAP_THRESHOLDS."""
    within: Array
    """The share of frames whose centre is within each of ERROR_THRESHOLDS."""
    mean_overlap: float
    centre_error: float

    @property
    def auc(self) -> float:
        return float(self.success.mean())

    @property
    def precision(self) -> float:
        return float(self.within[PRECISION_PIXELS])


def overlaps(boxes: Array, truth: Array) -> Array:
    """Per frame: NaN where the target is absent, and 0 where the tracker gave no box."""
    return np.minimum(overlap(np.nan_to_num(boxes), truth), 1)


def score_sequence(boxes: Array, truth: Array) -> Score:
    """The first frame counts as exact, and frames without a target do not count."""
    present = np.isfinite(truth).all(1)
    boxes, truth = np.concatenate([truth[:1], boxes[1:]])[present], truth[present]
    ious = overlaps(boxes, truth)
    errors = np.linalg.norm(centre_of(boxes) - centre_of(truth), axis=1)
    success, within = (ious[:, None] > OVERLAP_THRESHOLDS).mean(0), (errors[:, None] <= ERROR_THRESHOLDS).mean(0)
    return Score(success, within, float(ious.mean()), float(np.nanmean(errors)))


def mean_score(scores: Sequence[Score]) -> Score:
    """Sequences weigh equally."""
    return Score(
        np.mean([score.success for score in scores], axis=0),
        np.mean([score.within for score in scores], axis=0),
        float(np.mean([score.mean_overlap for score in scores])),
        float(np.mean([score.centre_error for score in scores])),
    )


def pooled_overlaps(boxes: Array, truth: Array, frame_size: tuple[int, int]) -> Array:
    """What GOT-10k averages: every frame but the first in which the target is seen, with boxes held in the frame."""
    from got10k.utils.metrics import rect_iou

    present = np.isfinite(truth).all(1) & (np.arange(len(truth)) > 0)
    return rect_iou(np.nan_to_num(boxes[present]), truth[present], bound=frame_size)


def failures(ious: Array) -> list[tuple[int, int]]:
    """The first and last frame numbers of each stretch in which the box misses a present target altogether."""
    changes = np.flatnonzero(np.diff(np.r_[False, ious == 0, False]))
    return [(int(first) + 1, int(last)) for first, last in changes.reshape(-1, 2)]
