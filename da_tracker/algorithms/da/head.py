"""The small networks that the first paper learns online, and the SGD that trains them."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from da_tracker.algorithms.da.loss import Loss

MOMENTUM, WEIGHT_DECAY, GRADIENT_LIMIT = 0.9, 5e-4, 10.0


class Classifier:
    """Convolutions over RoI features (N, 3, 3, C) down to two classes, written as matrix products.

    `widths=(a, b)` is Conv-4 (3x1), Conv-5 (1x3) and Conv-6 (1x1). No widths is Conv-DA, one 3x3 layer.
    """

    def __init__(self, channels: int, widths: Sequence[int], random: np.random.Generator, device: str) -> None:
        shapes = [(9 * channels, 2)]
        if widths:
            shapes = [(3 * channels, widths[0]), (3 * widths[0], widths[1]), (widths[1], 2)]
        self.layers = []
        for inputs, outputs in shapes:
            deviation = 0.01 if outputs == 2 else math.sqrt(2 / inputs)
            values = random.normal(0, deviation, (outputs, inputs)), np.zeros(outputs)
            self.layers.append(
                [torch.tensor(v, dtype=torch.float32, device=device, requires_grad=True) for v in values]
            )
        self.parameters = [parameter for layer in self.layers for parameter in layer]
        self.velocities = [torch.zeros_like(parameter) for parameter in self.parameters]

    def __call__(self, features: Tensor) -> Tensor:
        """The log-odds (N,) that each RoI is the target."""
        x = features
        for weight, bias in self.layers[:-1]:
            x = functional.linear(x.reshape(-1, weight.shape[1]), weight, bias).relu()
        logits = functional.linear(x.reshape(len(features), -1), *self.layers[-1])
        return logits[:, 1] - logits[:, 0]

    @torch.no_grad()
    def score(self, features: Tensor) -> Tensor:
        return self(features)

    def descend(self, positives: Tensor, negatives: Tensor, loss: Loss, rate: float) -> None:
        """One step on the batch's summed loss. The last of several layers learns ten times as fast."""
        odds = self(torch.cat([positives, negatives]))
        log_p_true = functional.logsigmoid(torch.cat([odds[: len(positives)], -odds[len(positives) :]]))
        total = -(loss.factor(log_p_true.exp().clamp(max=1 - 1e-6)) * log_p_true).sum()
        gradients = torch.autograd.grad(total, self.parameters)
        with torch.no_grad():
            shrink = min(1.0, GRADIENT_LIMIT / (float(torch.nn.utils.get_total_norm(gradients)) + 1e-6))
            for index, (parameter, velocity) in enumerate(zip(self.parameters, self.velocities, strict=True)):
                velocity.mul_(MOMENTUM).add_(gradients[index], alpha=shrink).add_(parameter, alpha=WEIGHT_DECAY)
                parameter.sub_(velocity, alpha=rate * (10 if index >= 4 else 1))

    def background_gradients(self, features: Tensor) -> Tensor:
        """The gradient of the background class's cross-entropy with respect to `features`."""
        features = features.clone().requires_grad_()
        return torch.autograd.grad(-functional.logsigmoid(-self(features)).sum(), features)[0]
