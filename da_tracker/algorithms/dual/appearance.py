"""What the target looks like in a vision transformer's tokens: whether it is there, and where its edges are."""

from dataclasses import dataclass

import numpy as np

from da_tracker.algorithms.dual.extent import fit_edges
from da_tracker.algorithms.dual.foreground import FAINTEST_LEVEL, Foreground, level, object_under
from da_tracker.algorithms.dual.matching import PartMatcher
from da_tracker.algorithms.dual.views import OUTSIDE, View
from da_tracker.geometry import Array, box_between, edges_of, ramp, scaled, shift_between, shifted

_RATE = 0.04
_LARGEST_MARGIN = 0.2
_HYSTERESIS = 0.04
_SPREAD_WEIGHT = 0.35
"""Of the scores after they have spread between similar tokens, which reaches limbs that the model has not seen."""
_NEIGHBOUR_PENALTY = 0.8
"""For cells outside the box that lay outside it before too."""
_ON_OBJECT = 0.2, 0.8
_BACKGROUND_LABEL = 0.6
"""Of a cell in the box that is not on the object. With 0, the box would shrink to the object's core."""
_SURROUNDINGS = 1.25
"""They begin at this many times the box."""


@dataclass(frozen=True)
class Sighting:
    view: View
    extent: Array
    """The edges of the rectangle that best explains the tokens' scores."""
    matched: Array
    """The edges that the matched parts imply."""
    match_quality: float
    contrast: float
    """How far the box's cells outscore their surroundings: near 1 for the target as learned, near 0 without it."""
    best_contrast: float
    """The same, or that of the mask's box if it is higher."""
    likeness: float
    """The mean cosine between the target's known parts and their best matches."""
    foreign: Array
    """For each cell, how surely it lay outside the first box."""


class Appearance:
    def __init__(self, views: list[View], box: Array, matching: bool) -> None:
        self.matching = matching
        tokens = [view.tokens for view in views]
        self.foreground = Foreground(tokens, [view.coverage(box) for view in views])
        self.foreground = Foreground(tokens, [self._labels(view, box) for view in views])
        self.matcher = PartMatcher(views, box)
        # The caller's box may be looser or tighter than the tokens' extent. Later boxes keep its margins.
        self.margins = np.zeros(4)
        extent = np.mean([self._extent(view, box, self._scores(view, box)[0], hysteresis=0) for view in views], axis=0)
        self.margins = shift_between(box_between(extent), box).clip(-_LARGEST_MARGIN, _LARGEST_MARGIN)

    def observe(self, view: View, box: Array) -> Sighting:
        match = self.matcher.match(view, box, self.foreground)
        scores, contrast = self._scores(view, box)
        if self.matching:
            scores *= 1 - _NEIGHBOUR_PENALTY * match.was_background * (1 - view.coverage(box))
        extent = self._extent(view, box, scores, _HYSTERESIS)
        matched = edges_of(match.box) if self.matching else extent
        return Sighting(view, extent, matched, match.quality, contrast, contrast, match.likeness, match.foreign)

    def contrast(self, view: View, box: Array) -> float:
        return self._centred(view, box)[1]

    def weights(self, view: View, box: Array) -> Array:
        """How much each cell belongs to the object in the box, even if that is only like the target."""
        coverage = view.coverage(box)
        return coverage * (self.foreground.belonging(view.tokens, coverage) + FAINTEST_LEVEL)

    def learn(self, view: View, box: Array, weight: float = 1) -> None:
        self.foreground.learn(view.tokens, self._labels(view, box), weight * _RATE)
        self.matcher.remember(view, box)

    def _labels(self, view: View, box: Array) -> Array:
        """The box's coverage of each cell, lowered where the cell is not part of the object in it."""
        coverage = view.coverage(box)
        on_object = object_under(view, self.foreground.belonging(view.tokens, coverage), coverage)
        return coverage * (_BACKGROUND_LABEL + (1 - _BACKGROUND_LABEL) * ramp(on_object, *_ON_OBJECT))

    def _scores(self, view: View, box: Array) -> tuple[Array, float]:
        """Each cell's score, with the target at about 1 and its surroundings at 0, and the contrast."""
        scores, contrast = self._centred(view, box)
        scores /= max(contrast, FAINTEST_LEVEL)
        return scores + _SPREAD_WEIGHT * (object_under(view, scores.clip(0, 1), view.coverage(box)) - scores), contrast

    def _centred(self, view: View, box: Array) -> tuple[Array, float]:
        scores, around = self.foreground.score(view.tokens), view.coverage(scaled(box, _SURROUNDINGS)) < OUTSIDE
        scores -= np.median(scores[around]) if around.any() else 0
        return scores, level(scores, view.coverage(box))

    def _extent(self, view: View, box: Array, scores: Array, hysteresis: float) -> Array:
        corner, sides = np.tile(view.crop.box[:2], 2), np.tile(view.crop.size, 2)
        bare = edges_of(box) - self.margins * np.tile(box[2:] / (1 + self.margins[2:] - self.margins[:2]), 2)
        edges = corner + sides * fit_edges(scores.reshape(view.cells, -1), (bare - corner) / sides, hysteresis)
        return edges_of(shifted(box_between(edges), self.margins))
