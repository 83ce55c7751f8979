"""The first paper's losses, each as the factor by which it multiplies the cross-entropy -log(p_t)."""

import math
from dataclasses import dataclass
from typing import Any, Literal

LossKind = Literal["cost-sensitive", "focal", "cross-entropy"]


@dataclass(frozen=True)
class Loss:
    kind: LossKind = "cost-sensitive"
    alpha: float = 10.0
    beta: float = 0.2
    gamma: float = 2.0
    nu: float = 1.0
    """The focal form's exponent."""

    def factor(self, p_true: Any) -> Any:
        """For the probabilities given to the true class: a NumPy array or a tensor."""
        if self.kind == "cost-sensitive":
            return 1 / (1 + math.e ** (self.alpha * (self.beta - (1 - p_true) ** self.gamma)))  # Eq. 5
        if self.kind == "focal":
            return (1 - p_true) ** self.nu  # Eq. 4
        return 1.0  # Eq. 2
