"""Tracking precision, recall and F-score, as in VOT's long-term challenge (Lukežič et al., 2018)."""

from dataclasses import dataclass

import numpy as np

from da_tracker.geometry import Array, edges_of, overlap

THRESHOLD_COUNT = 100


@dataclass(frozen=True)
class Claims:
    """What one run said about one sequence."""

    overlaps: Array
    """Within the frame; 0 where the target is absent."""
    scores: Array
    """NaN where it gave no box, and in the first frame, whose box it was given."""
    present: int
    """Frames with a target."""


def claims_of(boxes: Array, scores: Array | None, truth: Array, frame_size: tuple[int, int]) -> Claims:
    """A tracker without scores is equally sure of every box that it gives."""
    edges = edges_of(np.nan_to_num([boxes, truth])).clip(0, np.tile(frame_size, 2))
    seen, true = np.concatenate([edges[..., :2], edges[..., 2:] - edges[..., :2]], axis=-1)
    claimed = np.isfinite(boxes).all(1) & (np.arange(len(boxes)) > 0)
    scores = np.where(claimed, 1.0 if scores is None else scores, np.nan)
    return Claims(overlap(seen, true), scores, int(np.isfinite(truth).all(1).sum()))


def curves(sequences: list[list[Claims]]) -> Array:
    """Precision and recall (2, sequences, thresholds), averaged over each one's runs. All share the thresholds."""
    scores = np.concatenate([claims.scores for runs in sequences for claims in runs])
    scores = scores[np.isfinite(scores)]
    thresholds = np.quantile(scores if len(scores) else 0, np.linspace(0, 1, THRESHOLD_COUNT), method="nearest")
    return np.stack([np.mean([_curve(claims, thresholds) for claims in runs], axis=0) for runs in sequences], axis=1)


def f_score(precision: Array, recall: Array) -> Array:
    return 2 * precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)


def _curve(claims: Claims, thresholds: Array) -> Array:
    counted = claims.scores >= thresholds[:, None]
    total, count = counted @ claims.overlaps, counted.sum(1)
    return np.array([np.where(count, total / count.clip(1), 1), total / claims.present])
