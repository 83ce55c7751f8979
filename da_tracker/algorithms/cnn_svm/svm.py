"""A linear SVM that learns online, within a budget of support vectors."""

import numpy as np

from da_tracker.geometry import Array

_NEW_PER_CLASS = 12
_ITERATIONS = 40
_BIAS_FEATURE = 0.3
_SLOW_SHARE = 0.3


class OnlineSvm:
    """Features (N, D) should have about unit length. The bias is learned as one more weight.

    Scores blend the latest solution with a slow average of past ones, which outlasts a brief occlusion.
    """

    def __init__(self, dimensions: int, budget: int, cost: float) -> None:
        self.cost, self.updates = cost, 0
        self.vectors = np.zeros((budget, dimensions + 1), np.float32)  # each multiplied by its label
        self.gram = np.zeros((budget, budget), np.float32)
        self.multipliers = np.zeros(budget, np.float32)
        self.added_at = np.zeros(budget, int)  # 0 for a place that is still empty
        self.solution = self.slow = self.weights = np.zeros(dimensions + 1, np.float32)

    def score(self, features: Array) -> Array:
        return _scores(features, self.weights)

    def learn(self, positives: Array, negatives: Array, rate: float = 1) -> None:
        """`rate` is the new solution's weight in the slow average."""
        self._add(positives, negatives)
        self.slow = self.slow + rate * (self.solution - self.slow)
        self.weights = self.solution + _SLOW_SHARE * (self.slow - self.solution)

    def _add(self, positives: Array, negatives: Array) -> None:
        """The worst margin violators of each class replace the weakest vectors, and the dual is solved again."""
        new = np.concatenate([self._violators(positives, 1), self._violators(negatives, -1)])
        if not len(new):
            return
        self.updates += 1
        places = np.lexsort((self.added_at, self.multipliers))[: len(new)]  # of equals, the oldest go
        self.vectors[places], self.multipliers[places], self.added_at[places] = new, 0, self.updates
        self.gram[:, places] = cross = self.vectors @ new.T
        self.gram[places] = cross.T
        self._solve()

    def _violators(self, features: Array, label: int) -> Array:
        margins = label * _scores(features, self.solution)
        worst = np.argsort(margins)[:_NEW_PER_CLASS]
        worst = worst[margins[worst] < 1]
        return label * np.c_[features[worst], np.full(len(worst), _BIAS_FEATURE, np.float32)]

    def _solve(self) -> None:
        """Accelerated projected gradient ascent on the dual."""
        step = (self.added_at > 0) / (np.abs(self.gram).sum(1) + 1e-9)
        current = ahead = self.multipliers
        for iteration in range(_ITERATIONS):
            previous, current = current, (ahead + step * (1 - self.gram @ ahead)).clip(0, self.cost)
            ahead = current + iteration / (iteration + 3) * (current - previous)
        self.multipliers, self.solution = current, current @ self.vectors


def _scores(features: Array, weights: Array) -> Array:
    return features @ weights[:-1] + _BIAS_FEATURE * weights[-1]
