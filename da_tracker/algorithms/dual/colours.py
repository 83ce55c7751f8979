"""The colour model: histograms of a box's top, middle and bottom."""

import cv2
import numpy as np

from da_tracker.geometry import Array, Crop, centre_of

_LEVELS = 6
_BANDS = 3
_CORE, _CORE_PIXELS = 0.8, 24
"""The rim of a box is mostly background."""


def colour_bins(patch: Array, levels: int = _LEVELS) -> Array:
    """Each pixel's bin, of `levels` cubed."""
    steps = patch.astype(np.int16) * levels >> 8
    return (steps[..., 0] * levels + steps[..., 1]) * levels + steps[..., 2]


def palette_of(frame: Array, box: Array) -> Array:
    """The roots of the histograms, so that a dot product is Bhattacharyya's coefficient."""
    bins = colour_bins(Crop(centre_of(box), _CORE * box[2:], _CORE_PIXELS).cut(frame)).reshape(_BANDS, -1)
    counts = np.bincount((bins * _BANDS + np.arange(_BANDS)[:, None]).ravel(), minlength=_BANDS * _LEVELS**3)
    return np.sqrt(counts / bins.size)


def blobs(patch: Array, palette: Array, size: Array) -> Array:
    """Up to 1 for a blob of this size, in colours that the palette has and the patch mostly lacks."""
    bins, own = colour_bins(patch), (palette**2).reshape(-1, _BANDS).sum(1)
    scene = np.bincount(bins.ravel(), minlength=len(own)) / bins.size
    share = (own / (own + 3 * scene + 1e-3)).astype(np.float32)[bins]
    centre, surround = (cv2.blur(share, (2 * (zoom * size // 2).astype(int) + 1).tolist()) for zoom in (1, 2))
    scores = 2 * centre - surround
    return scores / max(float(scores.max()), 0.05)
