"""The target's mask from a token map and an outline, with its edges refined on the image."""

import cv2
import numpy as np

from da_tracker.algorithms.dual.colours import colour_bins
from da_tracker.algorithms.dual.foreground import Foreground, object_under
from da_tracker.algorithms.dual.outline import CONTEXT, outlines
from da_tracker.algorithms.dual.views import View, covered, first_views
from da_tracker.geometry import Array, Crop, box_around, centre_of, edges_of, size_of
from da_tracker.runtime.loading import Network

_CONTEXT = 1.4
_PIXELS = 160
_RATE = 0.1


class Segmenter:
    """Has closer views and a foreground model of its own, whose labels follow the object instead of the box."""

    def __init__(
        self,
        network: Network,
        outline_network: Network | None,
        cells: int,
        every: int,
        frame: Array,
        box: Array,
        mask: Array | None,
    ) -> None:
        """It runs the networks for one mask in `every`, and carries their maps along with the box in between."""
        self.network, self.outline_network = network, outline_network
        self.cells, self.every, self.age = cells, every, -1
        views = first_views(network, cells, frame, box, _CONTEXT)
        tokens = [view.tokens for view in views]
        if mask is None:
            self.foreground = Foreground(tokens, [view.coverage(box) for view in views])
            for _ in range(3):
                self.foreground = Foreground(tokens, [self._labels(view, box) for view in views])
        else:
            patches = [view.crop.cut(mask.view(np.uint8)).astype(np.float32) for view in views]
            shares = [cv2.resize(patch, (cells, cells), interpolation=cv2.INTER_AREA).ravel() for patch in patches]
            self.foreground = Foreground(tokens, shares)
        self._see(views[-1], frame, box)

    def mask(self, frame: Array, box: Array) -> Array:
        self.age += 1
        if self.age and self.age % self.every == 0:
            self._see(View.of(self.network, self.cells, frame, box, _CONTEXT), frame, box)
        crop = Crop(centre_of(box), self.context * box[2:], _PIXELS)
        left, top, right, bottom = edges_of(crop.to_patch(box_around(centre_of(box), 1.06 * box[2:])))
        allowed = np.outer(covered(_PIXELS, top, bottom), covered(_PIXELS, left, right))
        bins = colour_bins(crop.cut(frame), levels=12)
        everything = np.bincount(bins.ravel())
        prior = 2 * (2 * self.coarse - 1) + 0.6 ** (self.age % self.every) * self.outline
        belief = allowed / (1 + np.exp(-2 * prior))
        for _ in range(2):  # colour histograms from the belief, and the belief from colours and the prior
            target = np.bincount(bins.ravel(), belief.ravel())
            inside, outside = target + 0.5, (everything - target).clip(0) + 0.5
            colour_odds = np.log(inside / outside * (belief.size - belief.sum() + 1) / (belief.sum() + 1)).clip(-3, 3)
            odds = colour_odds.astype(np.float32)[bins] + prior - 1.2
            belief = cv2.GaussianBlur(allowed / (1 + np.exp(-odds)), (0, 0), 1)
        return crop.paste(belief, frame.shape)

    def _see(self, view: View, frame: Array, box: Array) -> None:
        labels = self._labels(view, box)
        self.foreground.learn(view.tokens, labels, _RATE)
        coarse = cv2.resize(labels.reshape(self.cells, -1), (_PIXELS,) * 2, interpolation=cv2.INTER_CUBIC)
        self.coarse, self.context = coarse.clip(0, 1), view.crop.size / box[2:]
        self.outline = np.zeros_like(coarse)
        if self.outline_network:
            odds = outlines(self.outline_network, frame, box).mean(0)
            self.outline = Crop(size_of(odds) / 2, len(odds) * self.context / CONTEXT, _PIXELS).cut(odds).clip(-4, 4)

    def _labels(self, view: View, box: Array) -> Array:
        coverage = view.coverage(box)
        own = self.foreground.belonging(view.tokens, coverage)
        both = 0.4 * own + 0.6 * object_under(view, own, coverage)
        floor = 0.25 if self.cells < 16 else 0.4  # a coarse cell is seldom all target
        return ((both - floor) / 0.5).clip(0, 1) * view.coverage(box_around(centre_of(box), 1.1 * box[2:]))
