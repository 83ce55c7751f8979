"""Who the target is, and who it is not."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from da_tracker.geometry import Array

_TRUSTED, _DISTRACTORS = 6, 8
_COLOUR_WEIGHT = 0.3
"""Tokens tell what kind of thing it is. Colours tell two of a kind apart."""
_NEW_VIEW, _SAME_OBJECT = 0.85, 0.6
"""A view is worth trusting if its similarity to the trusted ones lies between these."""
_COLOUR_RATE = 0.2


@dataclass(frozen=True)
class Signature:
    """An object's tokens, their weights, which sum to 1, and its colours."""

    tokens: Array
    weights: Array
    palette: Array

    @classmethod
    def of(cls, tokens: Array, weights: Array, palette: Array) -> Signature:
        kept = weights >= 0.2 * weights.max()
        return cls(tokens[kept], (weights[kept] + 1e-6) / (weights[kept] + 1e-6).sum(), palette)

    def similarity(self, other: Signature) -> float:
        """Mostly the cosine of each token's best match, both ways round."""
        cosines = self.tokens @ other.tokens.T
        parts = (cosines.max(1) @ self.weights + cosines.max(0) @ other.weights) / 2
        return float(parts + _COLOUR_WEIGHT * (self.palette @ other.palette - parts))


@dataclass(frozen=True)
class Recognition:
    signature: Signature
    trusted: float
    """Its best similarity to a trusted view."""
    colour: float
    rivalry: float
    """By how much a distractor resembles it more than any view of the target does."""


class Identity:
    """The trusted views are those that the caller gave, and ones that resemble them and outlasted a probation."""

    def __init__(self, first: Signature) -> None:
        self.given: deque[Signature] = deque(maxlen=_TRUSTED)
        self.trusted: deque[Signature] = deque(maxlen=_TRUSTED)
        self.distractors: deque[Signature] = deque(maxlen=_DISTRACTORS)
        self.first, self.latest, self.palette = first, first, first.palette
        self.on_probation: Signature | None = None

    def recognise(self, seen: Signature) -> Recognition:
        views = self.first, *self.given, *self.trusted
        trusted = max(seen.similarity(view) for view in views)
        rival = max((seen.similarity(other) for other in self.distractors), default=0)
        colour = max(float(seen.palette @ palette) for palette in (self.palette, *(view.palette for view in views)))
        return Recognition(seen, trusted, colour, max(rival - max(trusted, seen.similarity(self.latest)), 0))

    def learn(self, seen: Signature) -> None:
        self.latest = seen
        self.palette = np.sqrt(self.palette**2 + _COLOUR_RATE * (seen.palette**2 - self.palette**2))

    def pass_audit(self, current: Recognition, other: Recognition | None) -> None:
        """The track held from the last audit to this one, which found `other` to be something else."""
        if other:
            self.distractors.append(other.signature)
        if self.on_probation:
            self.trusted.append(self.on_probation)
        self.on_probation = current.signature if _SAME_OBJECT < current.trusted < _NEW_VIEW else None

    def interrupt(self) -> None:
        self.on_probation = None

    def vouch(self, given: Signature) -> None:
        """It is the target, so whatever resembles it more than the target's views did was no distractor."""
        known = self.recognise(given).trusted
        self.distractors = deque((one for one in self.distractors if one.similarity(given) < known), _DISTRACTORS)
        self.given.append(given)
        self.latest, self.palette, self.on_probation = given, given.palette, None
