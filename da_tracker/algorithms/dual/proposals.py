"""Cheap guesses at where in the whole frame a lost target might be."""

import math
from collections import deque

import cv2
import numpy as np

from da_tracker.algorithms.dual.colours import Colouring, colour_bins
from da_tracker.geometry import Array, Crop, box_around, centre_of, mean_side, size_of

_TARGET_PIXELS = 10
_TILE_PIXELS = 224
"""The frame is scanned with the target this small, one tile of this side per call, whatever the frame's size."""
_MOST_TILES = 6
_LEVELS = 12
_MARGIN = 1.25
_SHORTLIST = 6


class Proposer:
    """Scores places by a small template and by the target's colours. Places just proposed rest for a while."""

    def __init__(self, frame: Array, box: Array) -> None:
        self.first = self.recent = _thumbnail(frame, box)
        self.colours = _colours(frame, box)
        self.resting: deque[Array] = deque(maxlen=12)
        self.calls = 0

    def learn(self, frame: Array, box: Array) -> None:
        self.recent = 0.7 * self.recent + 0.3 * _thumbnail(frame, box)
        self.colours = 0.9 * self.colours + 0.1 * _colours(frame, box)
        self.resting.clear()

    def propose(self, frame: Array, box: Array, reach: float, colouring: Colouring) -> Array:
        """A centre for a target of the box's size, with places within `reach` pixels of the box preferred."""
        self.calls += 1
        crop = self._tile(size_of(frame), box[2:])
        patch = crop.cut(frame)
        step = crop.size / crop.pixels
        scores = 0.7 * self._colour_scores(patch, box[2:] / step) + self._template_scores(patch, box[2:] / step)

        xs, ys = (crop.box[:2] + (np.arange(crop.pixels)[:, None] + 0.5) * step).T
        x, y = centre_of(box)
        scores += 0.25 * np.outer(np.exp(-(((ys - y) / reach) ** 2)), np.exp(-(((xs - x) / reach) ** 2)))

        def rest(x: float, y: float) -> None:
            scores[np.ix_(np.abs(ys - y) < 0.7 * box[3], np.abs(xs - x) < 0.7 * box[2])] -= 4

        for place in centre_of(box), *self.resting:
            rest(*place)
        shortlist = []
        for _ in range(_SHORTLIST):
            row, column = np.unravel_index(scores.argmax(), scores.shape)
            place = np.array([xs[column], ys[row]])
            merit = scores[row, column] + 1.8 * colouring.agreement(frame, box_around(place, box[2:]))
            shortlist.append((merit, place))
            rest(*place)
        self.resting.append(max(shortlist, key=lambda entry: entry[0])[1])
        return self.resting[-1]

    def _colour_scores(self, patch: Array, size: Array) -> Array:
        """Up to 1 for a blob of this size, in colours that the target has and the scene mostly lacks."""
        bins = colour_bins(patch, _LEVELS)
        scene = np.bincount(bins.ravel(), minlength=_LEVELS**3) / bins.size
        share = (self.colours[0] / (self.colours.sum(0) + 3 * scene + 1e-3)).astype(np.float32)[bins]
        blobs = 2 * cv2.blur(share, _odd(size)) - cv2.blur(share, _odd(2 * size))
        return blobs / max(blobs.max(), 0.05)

    def _template_scores(self, patch: Array, size: Array) -> Array:
        width, height = _odd(_MARGIN * size)
        template = cv2.resize(self.first + 3 * self.recent, (width, height), interpolation=cv2.INTER_AREA)
        tall, wide = height // 2, width // 2
        padded = cv2.copyMakeBorder(_vivid(patch), tall, tall, wide, wide, cv2.BORDER_REPLICATE)
        return np.nan_to_num(cv2.matchTemplate(padded, template, cv2.TM_CCOEFF_NORMED)).clip(-1, 1)

    def _tile(self, frame_size: Array, size: Array) -> Crop:
        side = max(mean_side(size) * _TILE_PIXELS / _TARGET_PIXELS, mean_side(frame_size) / math.sqrt(_MOST_TILES))
        counts = np.round(frame_size / side).clip(1).astype(int)
        index = np.array(np.unravel_index(self.calls % counts.prod(), counts))
        tile = frame_size / counts
        return Crop((index + 0.5) * tile, tile, int(np.clip(_TILE_PIXELS * mean_side(tile) / side, 32, _TILE_PIXELS)))


def _odd(size: Array) -> tuple[int, int]:
    width, height = 2 * np.round(size / 2).clip(1, 30).astype(int) + 1
    return int(width), int(height)


def _vivid(patch: Array) -> Array:
    """Brightness, and colour with three times its weight."""
    return cv2.transform(cv2.cvtColor(patch, cv2.COLOR_RGB2YCrCb).astype(np.float32), np.diag([1.0, 3, 3]))


def _thumbnail(frame: Array, box: Array) -> Array:
    return _vivid(Crop(centre_of(box), _MARGIN * box[2:], 24).cut(frame))


def _colours(frame: Array, box: Array) -> Array:
    """Histograms (2, bins) of the box and of its surroundings."""
    bins = colour_bins(Crop(centre_of(box), 3 * box[2:], 48).cut(frame), _LEVELS)
    inside = np.bincount(bins[16:32, 16:32].ravel(), minlength=_LEVELS**3)
    around = np.bincount(bins.ravel(), minlength=_LEVELS**3) - inside
    return np.stack([inside / inside.sum(), around / around.sum()])
