"""What the target looks like in a vision transformer's tokens: whether it is there, and where its edges are."""

from dataclasses import dataclass

import numpy as np

from da_tracker.algorithms.dual.extent import fit_edges
from da_tracker.algorithms.dual.foreground import Foreground, level, object_under
from da_tracker.algorithms.dual.matching import PartMatcher
from da_tracker.algorithms.dual.views import View, first_views
from da_tracker.geometry import Array, box_around, box_between, centre_of, edges_of
from da_tracker.runtime.loading import Network

_CONTEXT = 1.8
_RATE = 0.04


@dataclass(frozen=True)
class Look:
    view: View
    box: Array
    extent: Array
    matched: Array
    """The edges of the two opinions that `box` blends."""
    presence: float
    """How far the box's cells outscore their surroundings: near 1 for the target as learned, near 0 without it."""
    likeness: float
    """The mean cosine between the target's known parts and their best matches."""


class Appearance:
    """Two opinions on the box are blended: the extent of the target's tokens, and where its parts match."""

    def __init__(self, network: Network, cells: int, frame: Array, box: Array, matching: bool) -> None:
        self.network, self.cells, self.matching = network, cells, matching
        views = first_views(network, cells, frame, box, _CONTEXT)
        tokens = [view.tokens for view in views]
        self.foreground = Foreground(tokens, [view.coverage(box) for view in views])
        self.foreground = Foreground(tokens, [self._labels(view, box) for view in views])
        self.matcher = PartMatcher(views, box)
        # The caller's box may be looser or tighter than the tokens' extent. Later boxes keep its margins.
        self.margins = np.zeros(4)
        extent = np.mean([self._extent(view, box, self._scores(view, box)[0], hysteresis=0) for view in views], axis=0)
        self.margins = ((edges_of(box) - extent) / np.tile(extent[2:] - extent[:2], 2)).clip(-0.2, 0.2)

    def view(self, frame: Array, box: Array) -> View:
        return View.of(self.network, self.cells, frame, box, _CONTEXT)

    def look(self, frame: Array, box: Array) -> Look:
        view = self.view(frame, box)
        match = self.matcher.match(view, box, self.foreground)
        scores, presence = self._scores(view, box)
        if self.matching:
            scores *= 1 - 0.8 * match.was_background * (1 - view.coverage(box))  # the box annexes no neighbour
        trust = np.clip(0.5 + (match.quality - 0.72) / 0.3, 0.15, 0.8)  # a familiar target is placed by its parts
        extent = self._extent(view, box, scores, hysteresis=0.04)
        matched = edges_of(match.box) if self.matching else extent
        return Look(view, box_between(extent + trust * (matched - extent)), extent, matched, presence, match.likeness)

    def learn(self, view: View, box: Array, weight: float = 1) -> None:
        self.foreground.learn(view.tokens, self._labels(view, box), weight * _RATE)
        self.matcher.remember(view, box)

    def _labels(self, view: View, box: Array) -> Array:
        """The box's coverage of each cell, lowered where the cell is not part of the object in it."""
        coverage = view.coverage(box)
        on_object = object_under(view, self.foreground.belonging(view.tokens, coverage), coverage)
        return coverage * (0.6 + 0.4 * ((on_object - 0.2) / 0.6).clip(0, 1))

    def _scores(self, view: View, box: Array) -> tuple[Array, float]:
        """Each cell's score, with the target at about 1 and its surroundings at 0, and the presence."""
        scores, coverage = self.foreground.score(view.tokens), view.coverage(box)
        around = view.coverage(box_around(centre_of(box), 1.25 * box[2:])) < 0.3
        scores -= np.median(scores[around]) if around.any() else 0
        presence = level(scores, coverage)
        scores /= max(presence, 0.2)
        return 0.65 * scores + 0.35 * object_under(view, scores.clip(0, 1), coverage), presence

    def _extent(self, view: View, box: Array, scores: Array, hysteresis: float) -> Array:
        corner, sides = np.tile(view.crop.box[:2], 2), np.tile(view.crop.size, 2)
        bare = edges_of(box) - self.margins * np.tile(box[2:] / (1 + self.margins[2:] - self.margins[:2]), 2)
        edges = corner + sides * fit_edges(scores.reshape(self.cells, -1), (bare - corner) / sides, hysteresis)
        return edges + self.margins * np.tile(edges[2:] - edges[:2], 2)
