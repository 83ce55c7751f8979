"""What kind of error costs a run its accuracy, and whether its score owns up to it."""

from dataclasses import dataclass

import numpy as np

from da_tracker.evaluation.metrics import OVERLAP_THRESHOLDS, overlaps
from da_tracker.geometry import Array, intersection

MISSED, HELD = 0.1, 0.5
"""A frame is bad under the first overlap, and good over the second."""
CONTAINED, PART = 0.8, 0.6
"""One box is a part of another when the first share of it lies inside, and covers less than the second."""

KINDS = {
    "lost": "off the target, and not found",
    "fragment": "on a part of the target",
    "annexed": "on the target and much else",
    "elsewhere": "off the target, yet found",
    "loose": "on the target, with its edges off",
}
"""A frame is of the first kind that describes its box."""


def split_loss(boxes: Array, found: Array, truth: Array) -> dict[str, float]:
    """One sequence's 1 - AUC, by kind. A perfect run is `loose` by 1/21: no overlap exceeds the last threshold."""
    present = np.isfinite(truth).all(1)
    boxes = np.nan_to_num(np.concatenate([truth[:1], boxes[1:]]))
    boxes, found, truth = boxes[present], found[present], truth[present]
    ious = overlaps(boxes, truth)
    kinds = np.select(
        [(ious < MISSED) & ~found, _is_part(boxes, truth), _is_part(truth, boxes), ious < MISSED], range(4), 4
    )
    loss = (ious[:, None] <= OVERLAP_THRESHOLDS).mean(1)
    return {name: float(loss[kinds == kind].sum() / len(loss)) for kind, name in enumerate(KINDS)}


def _is_part(inner: Array, outer: Array) -> Array:
    shared = intersection(inner, outer)
    return (shared > CONTAINED * inner[:, 2:].prod(1)) & (shared < PART * outer[:, 2:].prod(1))


@dataclass(frozen=True)
class Awareness:
    """Each is NaN where the run has no frames to measure it on."""

    bad_not_found: float
    """Of the frames that miss the target or have none."""
    good_found: float
    auroc: float
    """The chance that a good frame has a higher score than a bad one."""


def awareness(boxes: Array, scores: Array, found: Array, truth: Array) -> Awareness:
    """Over frames, which may come from many sequences."""
    from scipy.stats import mannwhitneyu  # slow to import

    ious = np.nan_to_num(overlaps(boxes, truth))
    good, bad = ious > HELD, ious < MISSED
    pairs = good.sum() * bad.sum()
    return Awareness(
        float((~found[bad]).mean()) if bad.any() else np.nan,
        float(found[good].mean()) if good.any() else np.nan,
        float(mannwhitneyu(scores[good], scores[bad], method="asymptotic").statistic / pairs) if pairs else np.nan,
    )
