"""`cnn-svm` (Hong, You, Kwak and Han, 2015) and `cavt` (Feng et al.), which adds one step to it.

An SVM judges CNN features of sampled patches. What it likes in them is back-propagated to a saliency map, and a
template of past saliency maps finds the target in that. `cavt` first discards the patches that are mostly background.
"""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from da_tracker.algorithms.cnn_svm.svm import OnlineSvm
from da_tracker.algorithms.cnn_svm.view import BINS, View
from da_tracker.algorithms.contract import Estimate, Start
from da_tracker.geometry import Array, Crop, centre_of, confine, mean_side, overlap, size_of
from da_tracker.networks import catalogue
from da_tracker.parts.peaks import highest
from da_tracker.parts.roi import STRIDE, crop_around
from da_tracker.parts.sampling import Sampler
from da_tracker.parts.scale import ScaleFilter
from da_tracker.parts.separation import target_mask
from da_tracker.parts.silhouette import Silhouette, TargetPixels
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
SALIENCY_MARGIN = 3
"""Cells by which the window that is back-propagated is wider than the target."""
MOST_POSITIVES = 8
TEMPLATE_FRAMES, FIRST_TEMPLATE_SHARE = 30, 0.3
MOTION_COST = 0.15
"""The score that a sample loses for lying one box side away."""
SLOW_SVM_RATE = 0.02


@dataclass(frozen=True)
class CnnSvmConfig:
    backbone: str = catalogue.RESNET
    target_pixels: int = within(48, 32, 128)
    samples: int = within(120, 10, 2000)
    budget: int = within(300, 50, 5000)
    cost: float = within(1.0, 0.01, 100)
    scale: bool = True
    """Follow the target's size with a scale filter. The paper's boxes keep theirs."""
    separation: bool = False
    """Discard patches that hold too much background. This is what makes it `cavt`."""

    def networks(self, masks: bool) -> list[Blueprint]:
        cells = -(-self.target_pixels // STRIDE) + SALIENCY_MARGIN
        return [catalogue.stages(self.backbone), catalogue.saliency(self.backbone, cells), catalogue.HISTOGRAMS]

    def start(self, runtime: Runtime, start: Start) -> CnnSvmTarget:
        return CnnSvmTarget(self, runtime, start)


CNN_SVM = CnnSvmConfig()
CAVT = CnnSvmConfig(separation=True)


class CnnSvmTarget:
    def __init__(self, config: CnnSvmConfig, runtime: Runtime, start: Start) -> None:
        frame, box = start.frame, start.box
        self.config, self.random = config, start.random
        self.forward, self.backward, histograms = map(runtime.network, config.networks(start.wants_masks))
        self.box, self.first_size, self.failed, self.usual_score = box, box[2:], False, 0.3
        self.scale = ScaleFilter(histograms, frame, box)
        view = self._view(frame)
        self.silhouette = Silhouette(frame, box, start.mask, view.crop) if config.separation else None
        self.mean = np.tile(view.map.sample(NEGATIVES.draw(box, 120, self.random)).mean((0, 1, 2)), BINS**2)
        self.svm = OnlineSvm(len(self.mean), config.budget, config.cost)
        self.templates: deque[Array] = deque(maxlen=TEMPLATE_FRAMES)
        self.first_positives = view.describe(self._positives(self._separate(view)), self.mean)
        self._study(view)
        self.first_template = self.templates[0]

    def step(self, frame: Array) -> Estimate:
        view = self._view(frame)
        seen = self._separate(view)
        samples, scores = self._sample(view, seen)
        best = np.argsort(-scores)[:MOST_POSITIVES]
        best = best[scores[best] > min(0, scores.max() - 0.1)]  # the positives, or the nearest thing to one
        weights = np.exp(4 * (scores[best] - scores.max()))
        expected = np.average(centre_of(samples[best]), axis=0, weights=weights)
        saliency, window = self._saliency(view, samples[best], weights, expected)
        box = self._locate(saliency, window, expected)

        score = max(scores.max(), self._score(view, box[None])[0])
        failed = score <= min(self.usual_score - 1.1, -0.4)
        if not failed or overlap(box, self.box) > 0.3:
            self.box = confine(box, size_of(frame), self.first_size)
        if not self.failed and score > min(self.usual_score - 0.4, 0.35):  # a sudden drop is mostly occlusion
            if len(positives := self._positives(seen)):
                self._remember(saliency, window)
                self._learn(view, positives, SLOW_SVM_RATE)
            if self.silhouette and seen:
                self.silhouette.learn(seen, self.box)
            if self.config.scale:
                self.box = confine((self.box + self.scale.follow(frame, self.box)) / 2, size_of(frame), self.first_size)
        if not failed:
            self.usual_score += (0.3 if score > self.usual_score else 0.05) * (score - self.usual_score)
        self.failed = failed
        return Estimate(self.box, float(expit(4 * score)))

    def correct(self, frame: Array, box: Array, mask: Array | None) -> None:
        self.box, self.failed = box, False
        self.scale.correct(frame, box)
        view = self._view(frame)
        if self.silhouette:
            self.silhouette = Silhouette(frame, box, mask, view.crop)
        self._study(view)

    def mask(self, frame: Array, box: Array) -> Array:
        return target_mask(frame, box)

    def _view(self, frame: Array) -> View:
        crop = crop_around(self.box, self.config.target_pixels, REACH_AFTER_FAILURE if self.failed else REACH)
        return View(self.forward, frame, crop, self.box[2:])

    def _separate(self, view: View) -> TargetPixels | None:
        return self.silhouette.find(view.crop, view.patch) if self.silhouette else None

    def _sample(self, view: View, seen: TargetPixels | None) -> tuple[Array, Array]:
        """Boxes and their scores: first around the last box, then closely around the best of those."""
        sampler, count = (CANDIDATES_AFTER_FAILURE, 3) if self.failed else (CANDIDATES, 1)
        samples = sampler.draw_with(self.box, count * self.config.samples, self.random)
        samples = seen.candidates(samples) if seen else samples
        scores = self._score(view, samples)
        near = NEAR_THE_BEST.draw(samples[scores.argmax()], 40, self.random)
        return np.r_[samples, near], np.r_[scores, self._score(view, near)]

    def _score(self, view: View, boxes: Array) -> Array:
        """The SVM's score, lowered by the distance from the last box."""
        away = np.hypot(*(centre_of(boxes) - centre_of(self.box)).T) / mean_side(self.box[2:])
        return self.svm.score(view.describe(boxes, self.mean)) - MOTION_COST * away

    def _saliency(self, view: View, boxes: Array, weights: Array, centre: Array) -> tuple[Array, Crop]:
        """Of the features with positive SVM weight."""
        liked = np.outer(weights.astype(np.float32), self.svm.weights[:-1].clip(0))
        return view.saliency(self.backward, boxes, liked, centre)

    def _locate(self, saliency: Array, window: Crop, expected: Array) -> Array:
        """The peak of the template's correlation with the map, times a Gaussian prior around `expected`."""
        side = self.config.target_pixels
        recent = np.mean(self.templates, axis=0)
        template = recent + FIRST_TEMPLATE_SHARE * (self.first_template - recent)
        likelihood = cv2.matchTemplate(saliency, template, cv2.TM_CCORR_NORMED)
        grid = (np.arange(len(likelihood)) - (len(likelihood) - 1) / 2) / side
        x, y = (expected - window.centre) / self.box[2:]
        prior = np.exp(-30 * ((grid - x) ** 2 + (grid[:, None] - y) ** 2))
        corner, _ = highest(likelihood * prior)
        return window.to_frame(np.r_[corner, side, side])

    def _study(self, view: View) -> None:
        """Learn from a box that is known to be right."""
        seen = self._separate(view)
        for _ in range(6):
            self._learn(view, self._positives(seen), rate=1)
        self._remember(*self._saliency(view, self.box[None], np.ones(1), centre_of(self.box)))

    def _positives(self, seen: TargetPixels | None) -> Array:
        boxes = POSITIVES.draw_with(self.box, 4, self.random)
        return seen.positives(boxes) if seen else boxes

    def _learn(self, view: View, positives: Array, rate: float) -> None:
        """The first frame's positives always take part, against drift."""
        features = view.describe(np.r_[positives, NEGATIVES.draw(self.box, 60, self.random)], self.mean)
        self.svm.learn(np.r_[features[: len(positives)], self.first_positives], features[len(positives) :], rate)

    def _remember(self, saliency: Array, window: Crop) -> None:
        patch = cv2.getRectSubPix(
            saliency, (self.config.target_pixels,) * 2, tuple(centre_of(window.to_patch(self.box)) - 0.5)
        )
        self.templates.append(patch / (np.linalg.norm(patch) + 1e-12))
