"""The small networks that the first paper learns online, and the SGD that trains them.

They are NumPy, because importing torch takes longer than all the rest of a start, and a bundle runs without it.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from da_tracker.algorithms.da.loss import Loss
from da_tracker.geometry import Array

BINS = 3
MOMENTUM, WEIGHT_DECAY = 0.9, 5e-4
_CONV_6_DEVIATION, _CONV_6_PACE = 0.014, 10
_NEGLIGIBLE = 1e-12
"""Smaller gradients lead to subnormal floats, on which a CPU is many times slower."""


class Classifier:
    """Convolutions over RoI features (N, 3, 3, C) down to the target's log-odds, written as matrix products."""

    def __init__(self, kernels: Sequence[Array], paces: Sequence[float]) -> None:
        """Each layer has a kernel (inputs, outputs), and a pace that multiplies its learning rate."""
        self.kernels, self.paces = [kernel.astype(np.float32) for kernel in kernels], paces
        self.biases = [np.zeros_like(kernel[0]) for kernel in self.kernels]
        self.velocities = [np.zeros_like(parameter) for parameter in self.kernels + self.biases]

    def score(self, features: Array) -> Array:
        """The log-odds (N,) that each RoI is the target."""
        return self._forward(features)[0]

    def descend(self, positives: Array, negatives: Array, loss: Loss, rate: float) -> None:
        """One step down the summed loss. Gradients are not clipped, as that would cancel the loss's scale."""
        gradients = self._gradients(positives, negatives, loss)
        for parameter, velocity, gradient, pace in zip(
            self.kernels + self.biases, self.velocities, gradients, [*self.paces] * 2, strict=True
        ):
            velocity *= MOMENTUM
            velocity += gradient + WEIGHT_DECAY * parameter
            parameter -= rate * pace * velocity

    def _gradients(self, positives: Array, negatives: Array, loss: Loss) -> list[Array]:
        """For the kernels, and then for the biases."""
        odds, inputs = self._forward(np.concatenate([positives, negatives]))
        labels = np.repeat(np.array([1, -1], np.float32), [len(positives), len(negatives)])
        upstream = (labels * loss.slope(expit(labels * odds)))[:, None]
        upstream[np.abs(upstream) < _NEGLIGIBLE] = 0
        kernels: list[Array] = []
        biases: list[Array] = []
        for depth, x in reversed(list(enumerate(inputs))):
            kernels.insert(0, x.T @ upstream)
            biases.insert(0, upstream.sum(0))
            if depth:
                upstream = (upstream @ self.kernels[depth].T * (x > 0)).reshape(len(inputs[depth - 1]), -1)
        return kernels + biases

    def _forward(self, x: Array) -> tuple[Array, list[Array]]:
        """The log-odds, and each layer's input."""
        inputs: list[Array] = []
        for kernel, bias in zip(self.kernels, self.biases, strict=True):
            inputs.append((np.maximum(x, 0) if inputs else x).reshape(-1, len(kernel)))
            x = inputs[-1] @ kernel + bias
        return x[:, 0], inputs


class Head(Classifier):
    """Conv-4 (3x1), Conv-5 (1x3) and Conv-6 (1x1)."""

    def __init__(self, channels: int, width: int, random: np.random.Generator) -> None:
        hidden = [
            random.normal(0, math.sqrt(2 / inputs), (inputs, width)) for inputs in (BINS * channels, BINS * width)
        ]
        super().__init__([*hidden, random.normal(0, _CONV_6_DEVIATION, (width, 1))], [1, 1, _CONV_6_PACE])


class ConvDa(Classifier):
    """One 3x3 layer. It starts at zero, so that chance plays no part in which channels it favours."""

    def __init__(self, channels: int) -> None:
        super().__init__([np.zeros((BINS**2 * channels, 1))], [1])

    def background_gradients(self, features: Array) -> Array:
        """Of the background class's cross-entropy with respect to `features`, as (N, cells, C)."""
        return np.outer(expit(self.score(features)), self.kernels[0]).reshape(len(features), BINS**2, -1)
