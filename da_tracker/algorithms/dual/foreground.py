"""Ridge regression from a token to how much of its cell is target."""

import numpy as np
from scipy import linalg

from da_tracker.algorithms.dual.views import View
from da_tracker.geometry import Array

_FIRST_SHARE = 0.4
"""The first frame keeps this much of the weight for good."""
_RIDGE = 0.4
_BIAS = 0.3
FAINTEST_LEVEL = 0.2
"""Scores are never stretched as if the target scored less."""


class Foreground:
    def __init__(self, tokens: list[Array], labels: list[Array]) -> None:
        """From the first frame's views."""
        x = _biased(np.concatenate(tokens))
        self.first_gram = self.gram = x.T @ x / len(tokens)
        self.first_moment = self.moment = x.T @ np.concatenate(labels) / len(tokens)
        self._solve()

    def score(self, tokens: Array) -> Array:
        return tokens @ self.weights[:-1] + _BIAS * self.weights[-1]

    def belonging(self, tokens: Array, coverage: Array) -> Array:
        """Scores from 0 to 1, relative to the target's level in a box that covers each cell by `coverage`."""
        scores = self.score(tokens)
        return (scores / max(level(scores, coverage), FAINTEST_LEVEL)).clip(0, 1)

    def learn(self, tokens: Array, labels: Array, rate: float) -> None:
        tokens = _biased(tokens)
        self.moment = self.moment + rate * (tokens.T @ labels - self.moment)
        self.gram = self.gram + rate * (tokens.T @ tokens - self.gram)
        self._solve()

    def _solve(self) -> None:
        gram = _FIRST_SHARE * self.first_gram + (1 - _FIRST_SHARE) * self.gram
        gram[np.diag_indices(len(gram))] += _RIDGE
        moment = _FIRST_SHARE * self.first_moment + (1 - _FIRST_SHARE) * self.moment
        factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
        self.weights = linalg.cho_solve(factor, moment, check_finite=False)


def _biased(tokens: Array) -> Array:
    """With a constant channel, whose weight is the model's bias."""
    return np.concatenate([tokens, np.full((len(tokens), 1), _BIAS, np.float32)], axis=1)


def object_under(view: View, seeds: Array, coverage: Array) -> Array:
    """The cells of the object that the seeds lie on, at about 1."""
    spread = view.spread(seeds, coverage)
    return spread / max(level(spread, coverage), 0.02)


def level(scores: Array, coverage: Array | None = None) -> float:
    """What the target scores, in a box that also holds background: the 80th percentile of the covered cells."""
    scores = scores.ravel() if coverage is None else scores[coverage >= 0.5 * coverage.max()]
    index = int(0.8 * (scores.size - 1) + 0.5)
    return float(np.partition(scores, index)[index])
