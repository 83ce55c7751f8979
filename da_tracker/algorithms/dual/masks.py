"""The masks that are reported: SAM's on a close crop, or without it, a token map refined on the image's colours."""

from abc import ABC, abstractmethod

import cv2
import numpy as np
from scipy.special import expit

from da_tracker.algorithms.contract import Start
from da_tracker.algorithms.dual.colours import colour_bins
from da_tracker.algorithms.dual.foreground import Foreground, object_under
from da_tracker.algorithms.dual.segmentation import Segmenter
from da_tracker.algorithms.dual.views import View, crop_around, first_views
from da_tracker.geometry import Array, Crop, centre_of, filled, ramp, scaled
from da_tracker.runtime.loading import Network

_RIM = 1.15
"""A mask stays within this many times the box."""
_CONTEXT, _PIXELS = 1.4, 160
_RATE = 0.1
_SPREAD_WEIGHT = 0.6
"""Scores spread between similar tokens, to find the object in a box. A given mask needs none of that."""
_ON_OBJECT = 0.25, 0.75
_COLOUR_LEVELS, _LARGEST_COLOUR_ODDS = 12, 3
_PRIOR_SLOPE, _PRIOR_MIDDLE = 4, 0.7
"""Colours alone annex background, so the token map must be well above one half to count as a yes."""


class Masker(ABC):
    """Runs its networks for one mask in `every`, and carries their map along with the box in between."""

    def __init__(self, every: int) -> None:
        self.every, self.age = every, 0

    def mask(self, frame: Array, box: Array) -> Array:
        if self.age % self.every == 0:
            crop, self.belief = self._see(frame, box)
            self.context = crop.size / box[2:]
        self.age += 1
        crop = Crop(centre_of(box), self.context * box[2:], len(self.belief))
        allowed = filled(crop.to_patch(scaled(box, _RIM)), self.belief.shape)
        return crop.paste(self._refined(self.belief * allowed, crop, frame), frame.shape)

    @abstractmethod
    def vouch(self, frame: Array, box: Array, mask: Array | None) -> None:
        """Learn from a box, and perhaps a mask, that are known to be right."""

    @abstractmethod
    def _see(self, frame: Array, box: Array) -> tuple[Crop, Array]:
        """A crop that is centred on the box, and the target's probability over it."""

    def _refined(self, belief: Array, crop: Crop, frame: Array) -> Array:
        return belief


class SegmentedMasks(Masker):
    def __init__(self, segmenter: Segmenter, every: int) -> None:
        super().__init__(every)
        self.segmenter = segmenter

    def vouch(self, frame: Array, box: Array, mask: Array | None) -> None:
        self.segmenter.vouch(frame, box, mask)
        self.age = 0

    def _see(self, frame: Array, box: Array) -> tuple[Crop, Array]:
        encoding = self.segmenter.encode(frame, box)
        if not (segment := self.segmenter.segment(encoding, box)).usable:
            segment = self.segmenter.prompted(encoding, box)
        self.segmenter.learn(segment, box)
        return encoding.crop, expit(segment.odds)


class TokenMasks(Masker):
    """Its foreground model's labels follow the object instead of the box."""

    def __init__(self, network: Network, every: int, start: Start) -> None:
        super().__init__(every)
        self.network = network
        self.vouch(start.frame, start.box, start.mask)

    def vouch(self, frame: Array, box: Array, mask: Array | None) -> None:
        views = first_views(self.network, frame, box, _CONTEXT)
        tokens, self.age = [view.tokens for view in views], 0
        self.spread_weight = _SPREAD_WEIGHT if mask is None else 0
        if mask is None:
            self.foreground = Foreground(tokens, [view.coverage(box) for view in views])
            for _ in range(3):
                self.foreground = Foreground(tokens, [self._labels(view, box) for view in views])
        else:
            patches = [view.crop.cut(mask.view(np.uint8)).astype(np.float32) for view in views]
            grid = (views[0].cells,) * 2
            self.foreground = Foreground(
                tokens, [cv2.resize(p, grid, interpolation=cv2.INTER_AREA).ravel() for p in patches]
            )

    def _see(self, frame: Array, box: Array) -> tuple[Crop, Array]:
        view = View.of(self.network, frame, crop_around(box, self.network.pixels, _CONTEXT))
        labels = self._labels(view, box)
        self.foreground.learn(view.tokens, labels, _RATE)
        return view.crop, cv2.resize(
            labels.reshape(view.cells, -1), (_PIXELS,) * 2, interpolation=cv2.INTER_CUBIC
        ).clip(0, 1)

    def _refined(self, belief: Array, crop: Crop, frame: Array) -> Array:
        """Colour histograms from the belief, and the belief from colours and the token map."""
        bins = colour_bins(crop.cut(frame), _COLOUR_LEVELS)
        everything, prior = np.bincount(bins.ravel()), _PRIOR_SLOPE * (belief - _PRIOR_MIDDLE)
        near = cv2.dilate(belief, np.ones((9, 9))) > 0
        for _ in range(2):
            target = np.bincount(bins.ravel(), belief.ravel())
            inside, outside = target + 0.5, (everything - target).clip(0) + 0.5
            odds = np.log(inside / outside * (belief.size - belief.sum() + 1) / (belief.sum() + 1))
            odds = odds.clip(-_LARGEST_COLOUR_ODDS, _LARGEST_COLOUR_ODDS).astype(np.float32)
            belief = cv2.GaussianBlur(near * expit(odds[bins] + prior), (0, 0), 1)
        return belief

    def _labels(self, view: View, box: Array) -> Array:
        coverage = view.coverage(box)
        own = self.foreground.belonging(view.tokens, coverage)
        both = own + self.spread_weight * (object_under(view, own, coverage) - own)
        return ramp(both, *_ON_OBJECT) * view.coverage(scaled(box, _RIM))
