"""DAVIS's measures of masks: region similarity J and boundary accuracy F (Perazzi et al., 2016)."""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from da_tracker.errors import TrackerError
from da_tracker.geometry import Array

BOUNDARY_TOLERANCE = 0.008
"""Of the frame's diagonal."""
VOID = 255
"""The palette index of pixels that belong to no object."""


def read_mask(path: Path | io.BytesIO, label: int | None = None) -> Array:
    """The pixels of one palette index, or without `label` all that are marked."""
    with Image.open(path) as image:
        if image.mode != "P":
            return np.asarray(image.convert("L")) > 0
        indices = np.asarray(image)
    return indices == label if label else (indices > 0) & (indices != VOID)


def labels_in(path: Path) -> list[int | None]:
    with Image.open(path) as image:
        if image.mode != "P":
            return [None]
        return [index for index in np.unique(np.asarray(image)).tolist() if 0 < index < VOID]


def as_png(mask: Array) -> bytes:
    file = io.BytesIO()
    Image.fromarray(mask).save(file, "PNG")
    return file.getvalue()


def score_masks(masks: list[Path], truth: list[Path], label: int | None = None) -> tuple[float, float]:
    """Mean J and F. As in DAVIS's semi-supervised task, the first and the last frame do not count."""
    if len(masks) != len(truth) or len(truth) < 3:
        raise TrackerError(f"{masks[0].parent} has {len(masks)} masks for {len(truth)} true ones; 3 or more must match")
    scores = []
    for path, true_path in zip(masks[1:-1], truth[1:-1], strict=True):
        mask, true = read_mask(path), read_mask(true_path, label)
        if mask.shape != true.shape:
            raise TrackerError(f"{path} and {true_path} differ in size")
        scores.append((region_similarity(mask, true), boundary_accuracy(mask, true)))
    j, f = np.mean(scores, axis=0)
    return float(j), float(f)


def region_similarity(mask: Array, true: Array) -> float:
    union = np.count_nonzero(mask | true)
    return float(np.count_nonzero(mask & true) / union) if union else 1.0


def boundary_accuracy(mask: Array, true: Array) -> float:
    """The harmonic mean of the shares of each outline that lie close to the other."""
    ours, theirs = _outline(mask), _outline(true)
    if not ours.any() or not theirs.any():
        return float(ours.any() == theirs.any())
    reach = np.ceil(BOUNDARY_TOLERANCE * np.hypot(*mask.shape))
    precision, recall = (
        (cv2.distanceTransform((~other).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[one] <= reach).mean()
        for one, other in ((ours, theirs), (theirs, ours))
    )
    return float(2 * precision * recall / (precision + recall)) if precision else 0.0


def _outline(mask: Array) -> Array:
    """Pixels that differ from a neighbour to the right or below. The frame's edge is no outline."""
    padded = np.pad(mask, (0, 1), mode="edge")
    return (mask != padded[:-1, 1:]) | (mask != padded[1:, :-1]) | (mask != padded[1:, 1:])
