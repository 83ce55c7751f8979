"""Places a box by matching the target's parts, token to token, with views whose boxes are known.

A hidden part finds no match and has no say, so the box keeps its whole extent. A neighbour gets no match either,
because the target's own parts fit better.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from da_tracker.algorithms.dual.foreground import Foreground
from da_tracker.algorithms.dual.views import View
from da_tracker.geometry import Array, box_around, centre_of

_RECENT_VIEWS = 2
_PAIR_SOFTNESS, _VIEW_SOFTNESS, _ORIGIN_SOFTNESS = 0.08, 0.1, 0.05
"""Softmax temperatures, in cosines: over pairs of tokens, over known views, and over where a token came from."""
_NEGLIGIBLE = 0.05
_WINDOW_RADIUS = 0.6
_FIRST_BONUS = 0.05
"""Added to a first-frame view's quality when views are weighed, because only its box is certain."""
_TOLERANCE = 0.3
"""A pair counts for little if it misses the fit by more than this share of the box."""


@dataclass(frozen=True)
class Match:
    box: Array
    quality: float
    """The cosine of the matched pairs, in the view that fits best. Occlusion hardly lowers it."""
    likeness: float
    """The cosine between all of that view's parts and their best matches. Occlusion lowers it."""
    was_background: Array
    """For each cell, how surely it lay outside the box in the latest known view."""
    foreign: Array
    """The same, for the first frame."""


class _Known:
    def __init__(self, view: View, box: Array) -> None:
        self.tokens, self.places, self.coverage = view.tokens, view.places(box), view.coverage(box)
        self.window = _window(self.places)


class PartMatcher:
    def __init__(self, views: list[View], box: Array) -> None:
        self.first = [_Known(view, box) for view in views]
        self.recent: deque[_Known] = deque(maxlen=_RECENT_VIEWS)

    def remember(self, view: View, box: Array) -> None:
        self.recent.append(_Known(view, box))

    def match(self, view: View, box: Array, foreground: Foreground) -> Match:
        belonging = foreground.belonging(view.tokens, view.coverage(box))
        pairs, places, qualities, likenesses, outside = [], [], [], [], []
        for known in (*self.first, *self.recent):
            similarity = known.tokens @ view.tokens.T
            affinity = np.exp((similarity - 1) / _PAIR_SOFTNESS)
            weight = foreground.belonging(known.tokens, known.coverage) * known.window
            parts = weight >= min(_NEGLIGIBLE, weight.max())
            own = affinity[parts]
            mutual = own / affinity.sum(0) * own * (weight[parts] / own.sum(1))[:, None] * belonging
            pairs.append(mutual / (mutual.sum() + 1e-20))
            places.append(known.places[parts])
            qualities.append(float(np.vdot(pairs[-1], similarity[parts])))
            if known is self.first[-1] or (self.recent and known is self.recent[-1]):
                sharp = np.exp((similarity - similarity.max(0)) / _ORIGIN_SOFTNESS)
                outside.append((known.coverage < _NEGLIGIBLE) @ sharp / sharp.sum(0))
            likenesses.append(float(similarity[parts].max(1) @ weight[parts] / (weight[parts].sum() + 1e-6)))

        says = np.exp(
            (np.array(qualities) + _FIRST_BONUS * (np.arange(len(pairs)) < len(self.first)) - 1) / _VIEW_SOFTNESS
        )
        weighted = np.concatenate([pair * float(say) for pair, say in zip(pairs, says / says.sum(), strict=True)])
        scale, shift = _align(np.concatenate(places), view.places(box), weighted)
        matched = box_around(centre_of(box) + shift * box[2:], scale * box[2:])
        return Match(matched, max(qualities), max(likenesses), outside[-1], outside[0])


def _align(old: Array, new: Array, pairs: Array) -> tuple[Array, Array]:
    """The scale and shift, per axis, that give the paired old places the mean and spread of the new ones."""
    scale: Array = np.ones(2, np.float32)
    shift: Array = np.zeros(2, np.float32)
    for _ in range(2):
        moved = old * scale + shift
        misfit = np.vecdot(moved, moved)[:, None] + np.vecdot(new, new) - 2 * moved @ new.T
        weights = pairs * _window((new - shift) / scale) / (1 + misfit / _TOLERANCE**2) ** 2
        (old_mean, old_spread), (new_mean, new_spread) = _moments(old, weights.sum(1)), _moments(new, weights.sum(0))
        scale = new_spread / old_spread
        shift = new_mean - scale * old_mean
    return scale, shift


def _window(places: Array) -> Array:
    """Soft, and a little larger than the box. Both sides of a match get it, or the spread would be biased."""
    return (1 / (1 + np.minimum(np.abs(places) / _WINDOW_RADIUS, 10) ** 8)).prod(1)


def _moments(places: Array, weights: Array) -> tuple[Array, Array]:
    weights = weights / (weights.sum() + 1e-12)
    mean = weights @ places
    return mean, np.sqrt(weights @ (places - mean) ** 2 + 1e-3)
