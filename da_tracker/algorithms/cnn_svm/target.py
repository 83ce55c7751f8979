"""`cnn-svm` (Hong, You, Kwak and Han, 2015) and `cavt` (Feng et al.), which adds one step to it.

An SVM judges CNN features of sampled patches. What it likes in them is back-propagated to a saliency map, and a
template of past saliency maps finds the target in that.
"""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn import functional

from da_tracker.algorithms.cnn_svm.svm import OnlineSvm
from da_tracker.algorithms.contract import Estimate, Start
from da_tracker.geometry import Array, Crop, centre_of, confine, mean_side, overlap, size_of
from da_tracker.networks.catalogue import HISTOGRAMS, RESNET
from da_tracker.parts.peaks import highest
from da_tracker.parts.roi import RoiMap, crop_around
from da_tracker.parts.sampling import Sampler
from da_tracker.parts.scale import ScaleFilter
from da_tracker.parts.separation import target_mask
from da_tracker.parts.silhouette import Silhouette
from da_tracker.runtime.blueprint import Blueprint
from da_tracker.runtime.loading import Runtime
from da_tracker.settings import within

CANDIDATES = Sampler(shift=1.1, scale=1.0, gaussian=True)
CANDIDATES_AFTER_FAILURE = Sampler(shift=2.0, scale=1.0)
NEAR_THE_BEST = Sampler(shift=0.15, scale=1.0, gaussian=True)
POSITIVES = Sampler(shift=0.08, scale=1.05, gaussian=True, min_overlap=0.7)
NEGATIVES = Sampler(shift=1.1, scale=1.0, max_overlap=0.5)
REACH, REACH_AFTER_FAILURE = 3.0, 5.0
"""Sides of the one crop whose feature map all samples share, in target sides."""
BINS = 5
MOST_POSITIVES = 8
TEMPLATE_FRAMES = 30


@dataclass(frozen=True)
class CnnSvmConfig:
    backbone: str = RESNET
    target_pixels: int = within(48, 32, 128)
    samples: int = within(120, 10, 2000)
    budget: int = within(300, 50, 5000)
    cost: float = within(1.0, 0.01, 100)
    scale: bool = True
    """Follow the target's size with a scale filter. The paper's boxes keep theirs."""
    separation: bool = False
    """Discard patches that hold too much background. This is what makes it `cavt`."""

    def networks(self, masks: bool) -> list[Blueprint]:
        return [Blueprint("stages", self.backbone, gradients=True), HISTOGRAMS]

    def start(self, runtime: Runtime, start: Start) -> "CnnSvmTarget":
        return CnnSvmTarget(self, runtime, start)


CNN_SVM = CnnSvmConfig()
CAVT = CnnSvmConfig(separation=True)


class CnnSvmTarget:
    @torch.inference_mode(False)  # it needs gradients, whatever mode the caller is in
    def __init__(self, config: CnnSvmConfig, runtime: Runtime, start: Start) -> None:
        frame, box = start.frame, start.box
        self.config, self.random, self.device = config, start.random, runtime.device
        self.backbone = runtime.module(config.networks(start.wants_masks)[0])
        self.box, self.first_size, self.failed, self.usual_score = box, box[2:], False, 0.3
        self.silhouette = Silhouette(frame, box, start.mask) if config.separation else None
        shares = self.silhouette.shares(BINS) if self.silhouette else np.ones((BINS, BINS))
        self.bin_weights = self._tensor(np.where(shares > 0.6, 1, 0.5)[..., None])
        self.scale = ScaleFilter(runtime.network(HISTOGRAMS), frame, box)
        pixels, features = self._view(frame, REACH)
        self.mean = features.sample(NEGATIVES.draw(box, 120, self.random)).detach().mean((0, 1, 2))
        self.svm = OnlineSvm(BINS**2 * len(self.mean), config.budget, config.cost)
        self.templates: deque[Array] = deque(maxlen=TEMPLATE_FRAMES)
        self.first_positives = self._describe(features, self._positives())
        self._study(pixels, features)
        self.first_template = self.templates[0]

    @torch.inference_mode(False)
    def step(self, frame: Array) -> Estimate:
        pixels, features = self._view(frame, REACH_AFTER_FAILURE if self.failed else REACH)
        samples, scores = self._sample(features)
        best = np.argsort(-scores)[:MOST_POSITIVES]
        best = best[scores[best] > min(0, scores.max() - 0.1)]  # the positives, or the nearest thing to one
        weights = np.exp(4 * (scores[best] - scores.max()))
        saliency = self._saliency(pixels, features, samples[best], weights)
        box = self._locate(saliency, features.crop, np.average(centre_of(samples[best]), axis=0, weights=weights))

        score = max(scores.max(), self._score(features, box[None])[0])
        failed = score <= min(self.usual_score - 1.1, -0.4)
        if not failed or overlap(box, self.box) > 0.3:
            self.box = confine(box, size_of(frame), self.first_size)
        if not self.failed and score > min(self.usual_score - 0.4, 0.35):  # a sudden drop is mostly occlusion
            self._remember(saliency, features.crop)
            self._learn(features, rate=0.02)
            if self.config.scale:
                scaled = self.scale.estimate(frame, self.box)
                self.scale.learn(scaled, rate=0.005)
                self.box = confine((self.box + scaled.box) / 2, size_of(frame), self.first_size)
        if not failed:
            self.usual_score += (0.3 if score > self.usual_score else 0.05) * (score - self.usual_score)
        self.failed = failed
        return Estimate(self.box, float(expit(4 * score)))

    @torch.inference_mode(False)
    def correct(self, frame: Array, box: Array, mask: Array | None) -> None:
        self.box, self.failed = box, False
        self.scale.learn(self.scale.sample(frame, box), rate=0.5)
        self._study(*self._view(frame, REACH))

    def mask(self, frame: Array, box: Array) -> Array:
        return target_mask(frame, box)

    def _sample(self, features: RoiMap) -> tuple[Array, Array]:
        """Boxes and their scores: first around the last box, then closely around the best of those."""
        sampler, count = (CANDIDATES_AFTER_FAILURE, 3) if self.failed else (CANDIDATES, 1)
        samples = np.r_[self.box[None], sampler.draw(self.box, count * self.config.samples - 1, self.random)]
        scores = self._score(features, samples)
        near = NEAR_THE_BEST.draw(samples[scores.argmax()], 40, self.random)
        return np.r_[samples, near], np.r_[scores, self._score(features, near)]

    def _study(self, pixels: Tensor, features: RoiMap) -> None:
        """Learn from a box that is known to be right."""
        for _ in range(6):
            self._learn(features, rate=1)
        self._remember(self._saliency(pixels, features, self.box[None], np.ones(1)), features.crop)

    def _locate(self, saliency: Array, crop: Crop, expected: Array) -> Array:
        """The peak of the template's correlation with the map, times a Gaussian prior around `expected`."""
        side = self.config.target_pixels
        template = 0.7 * np.mean(self.templates, axis=0) + 0.3 * self.first_template
        likelihood = cv2.matchTemplate(saliency, template, cv2.TM_CCORR_NORMED)
        grid = (np.arange(len(likelihood)) - (len(likelihood) - 1) / 2) / side
        x, y = (expected - crop.centre) / self.box[2:]
        prior = np.exp(-30 * ((grid - x) ** 2 + (grid[:, None] - y) ** 2))
        corner, _ = highest(likelihood * prior)
        return crop.to_frame(np.r_[corner, side, side])

    def _view(self, frame: Array, reach: float) -> tuple[Tensor, RoiMap]:
        """Features are centred, and strong cells are damped, so that a bright distractor cannot outshout the target."""
        crop = crop_around(self.box, self.config.target_pixels, reach)
        pixels = self._tensor(crop.cut(frame)[None]).requires_grad_()
        features = self.backbone(pixels)[0][0]
        features = features - features.detach().mean((0, 1))
        energy = features.detach().square().sum(-1, keepdim=True)
        features = features * (energy + 0.5 * energy.mean() + 1e-6).rsqrt()
        return pixels, RoiMap(crop, features, self.config.target_pixels, BINS)

    def _score(self, features: RoiMap, boxes: Array) -> Array:
        """The SVM's score, lowered by the distance from the last box."""
        away = np.hypot(*(centre_of(boxes) - centre_of(self.box)).T) / mean_side(self.box[2:])
        return self.svm.score(self._describe(features, boxes)) - 0.15 * away

    @torch.no_grad()
    def _describe(self, features: RoiMap, boxes: Array) -> Array:
        return functional.normalize(((features.sample(boxes) - self.mean) * self.bin_weights).flatten(1)).cpu().numpy()

    def _saliency(self, pixels: Tensor, features: RoiMap, boxes: Array, weights: Array) -> Array:
        """Back-propagate the features with positive SVM weight to the pixels, for all the boxes in one pass."""
        liked = self._tensor(np.outer(weights, self.svm.weights[:-1].clip(0)))
        total = ((features.sample(boxes) * self.bin_weights).flatten(1) * liked).sum()
        (gradient,) = torch.autograd.grad(total, pixels)
        return cv2.GaussianBlur(gradient[0].abs().amax(-1).cpu().numpy(), (0, 0), 1.5)

    def _remember(self, saliency: Array, crop: Crop) -> None:
        patch = cv2.getRectSubPix(
            saliency, (self.config.target_pixels,) * 2, tuple(centre_of(crop.to_patch(self.box)) - 0.5)
        )
        self.templates.append(patch / (np.linalg.norm(patch) + 1e-12))

    def _positives(self) -> Array:
        boxes = np.r_[self.box[None], POSITIVES.draw(self.box, 3, self.random)]
        return self.silhouette.clean(boxes, self.box) if self.silhouette else boxes

    def _learn(self, features: RoiMap, rate: float) -> None:
        """The first frame's positives always take part, against drift."""
        positives = np.r_[self._describe(features, self._positives()), self.first_positives]
        self.svm.learn(positives, self._describe(features, NEGATIVES.draw(self.box, 60, self.random)), rate)

    def _tensor(self, values: Array) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)
