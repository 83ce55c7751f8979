"""The first paper's losses, each as the factor by which it multiplies the cross-entropy -log(p_t)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, xlogy

from da_tracker.geometry import Array

LossKind = Literal["cost-sensitive", "focal", "cross-entropy"]


@dataclass(frozen=True)
class Loss:
    kind: LossKind = "cost-sensitive"
    alpha: float = 10.0
    beta: float = 0.2
    gamma: float = 2.0
    nu: float = 1.0
    """The focal form's exponent."""

    def factor(self, p_true: Array) -> Array:
        """For the probabilities given to the true class."""
        if self.kind == "cost-sensitive":
            return expit(self.alpha * ((1 - p_true) ** self.gamma - self.beta))  # Eq. 5
        if self.kind == "focal":
            return (1 - p_true) ** self.nu  # Eq. 4
        return np.ones_like(p_true)  # Eq. 2

    def slope(self, p_true: Array) -> Array:
        """The loss's derivative with respect to the true class's log-odds."""
        factor = self.factor(p_true)
        decline: Array | float = 0.0  # of the factor's logarithm, with respect to the same, over p_true
        if self.kind == "cost-sensitive":
            decline = (1 - factor) * self.alpha * self.gamma * (1 - p_true) ** self.gamma
        elif self.kind == "focal":
            decline = self.nu
        return factor * (decline * xlogy(p_true, p_true) - (1 - p_true))
