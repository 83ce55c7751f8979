"""Between a detector's boxes and the tracker's results."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from da_tracker.errors import TrackerError
from da_tracker.geometry import Array, edges_of, overlap
from da_tracker.tracker import Result


def to_supervision(results: Mapping[int, Result] | Result) -> Any:
    """The found targets as `supervision.Detections`, with their ids as `tracker_id`. A lone result has id 1."""
    try:
        import supervision
    except ImportError:
        raise TrackerError("to_supervision needs supervision: run pip install supervision") from None
    by_id = {1: results} if isinstance(results, Result) else results
    found = {target: result for target, result in by_id.items() if result.found}
    masks = [result.mask for result in found.values() if result.mask is not None]
    return supervision.Detections(
        xyxy=edges_of(np.array([result.box for result in found.values()]).reshape(-1, 4)),
        mask=np.array(masks) if masks else None,
        confidence=np.array([result.score for result in found.values()]),
        class_id=np.zeros(len(found), int),  # its annotators colour by class, and fail without one
        tracker_id=np.array(list(found), int),
    )


def as_boxes(detections: Any) -> Array:
    """(N, 4) from rows of x, y, w, h, or from anything with `xyxy` corners, as supervision's and Ultralytics' have."""
    corners = getattr(detections, "xyxy", None)
    try:
        boxes = np.array(detections if corners is None else corners.tolist(), dtype=float)
    except TypeError, ValueError:
        boxes = np.array(np.nan)
    if not np.isfinite(boxes).all() or (boxes.size and (boxes.ndim != 2 or boxes.shape[1] != 4)):
        raise TrackerError("detections must be rows of four finite numbers x, y, w, h, or supervision.Detections")
    boxes = boxes.reshape(-1, 4)
    return boxes if corners is None else np.c_[boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]


def pairs_of(results: Mapping[int, Result], boxes: Array, min_overlap: float) -> dict[int, int]:
    """Each target's row in `boxes`, one to one, for the greatest overlap in all."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    if not 0 < min_overlap <= 1:
        raise TrackerError(f"min_overlap must be above 0 and at most 1, not {min_overlap}")
    overlaps = overlap(np.array([result.box for result in results.values()]).reshape(-1, 1, 4), boxes)
    overlaps[overlaps < min_overlap] = 0
    targets = list(results)
    pairs = zip(*linear_sum_assignment(overlaps, maximize=True), strict=True)
    return {targets[row]: int(column) for row, column in pairs if overlaps[row, column]}
