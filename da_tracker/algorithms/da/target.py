"""`da`: Online Visual Tracking with One-Shot Context-Aware Domain Adaptation (arXiv 2008.09891), Algorithm 1.

A small head on frozen features scores boxes drawn around the last one, and keeps learning from the frames in which
it succeeds. On frame 1, gradients choose the channels that tell the target from its surroundings.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.special import expit

from da_tracker.algorithms.contract import Estimate, Start
from da_tracker.algorithms.da import channels
from da_tracker.algorithms.da.head import BINS, Classifier, ConvDa, Head
from da_tracker.algorithms.da.loss import Loss, LossKind
from da_tracker.algorithms.da.memory import Memory
from da_tracker.algorithms.da.regression import BoxRegressor
from da_tracker.geometry import Array, Crop, box_around, centre_of, confine, mean_side, size_of
from da_tracker.networks import catalogue
from da_tracker.parts.roi import STRIDE, RoiMap
from da_tracker.parts.sampling import Sampler
from da_tracker.parts.scale import ScaleFilter
from da_tracker.parts.separation import target_mask
from da_tracker.parts.silhouette import Silhouette, TargetPixels
from da_tracker.runtime.blueprint import Blueprint
from da_tracker.runtime.loading import Runtime
from da_tracker.settings import within

CANDIDATES = Sampler(shift=0.6, scale=1.05, gaussian=True, by_mean_side=True)
CANDIDATES_AFTER_FAILURE = replace(CANDIDATES, shift=1.4)
POSITIVES = Sampler(shift=0.1, scale=1.2, gaussian=True, min_overlap=0.7)
FIRST_NEGATIVES = Sampler(shift=1.0, scale=2.0, max_overlap=0.5, by_mean_side=True)
ADAPTATION_NEGATIVES = Sampler(shift=2.0, scale=1.2, max_overlap=0.5, by_mean_side=True)
NEGATIVES = Sampler(shift=1.5, scale=1.2, max_overlap=0.3, by_mean_side=True)
REGRESSION_BOXES = Sampler(shift=0.3, scale=1.5, aspect=1.1, min_overlap=0.6)
FIRST_ZOOM, CLOSE_ZOOM = 1.25, 0.625
"""Times the usual crop's side: one crop that holds the adaptation's negatives too, and one for positives alone."""
TILT_DEGREES, BLUR_PIXELS = 15, 2
FIRST_FRAME_SHARE = 0.25
"""Of the positives in every update, against drift."""
LONG_TERM, SHORT_TERM, UPDATE_INTERVAL = 100, 20, 10
POSITIVES_A_FRAME, NEGATIVES_A_FRAME = 25, 100
BATCH_POSITIVES, BATCH_NEGATIVES = 32, 96
SUCCESS = 0.5
RATE_SHARE = 0.5
"""Of the paper's learning rates. Without a clip, whole steps overfit the first frame."""


@dataclass(frozen=True)
class Training:
    steps: int
    rate: float


ADAPTATION, FIRST_TRAINING, UPDATE = Training(100, 0.003), Training(50, 0.0015), Training(10, 0.0025)


@dataclass(frozen=True)
class DaConfig:
    backbone: str = catalogue.RESNET
    """A timm ResNet or MobileNetV3-Large, or imagenet-vgg-m with `weights` naming the .mat file."""
    target_pixels: int = within(64, 32, 256)
    width: int = within(48, 8, 512)
    """Channels of Conv-4 and Conv-5."""
    adaptation: bool = True
    channel_share: float = within(420 / 512, 0.05, 1)
    loss: LossKind = "cost-sensitive"
    alpha: float = within(10.0, 0, 50)
    beta: float = within(0.2, 0, 1)
    gamma: float = within(2.0, 0, 10)
    nu: float = within(1.0, 0, 10)
    best: int = within(5, 1, 256)
    """The state is the mean of this many best candidates. Eq. 6 takes 1."""
    feature_scale: float = within(0.15, 0.001, 100)
    """Each cell's features are centred and given this deviation, so that one learning rate suits any backbone."""
    dropout: float = within(0.0, 0, 0.9)
    """The share of channels that each sample loses in training."""
    motion_prior: float = within(3.0, 0, 100)
    """Log-odds that a candidate loses for lying one box side away."""
    scale: bool = True
    """Let a scale filter have half of the say on the size. In the paper the candidates have all of it."""
    separation: bool = False
    """Discard patches that hold too much background, as `cavt` does."""

    def networks(self, masks: bool) -> list[Blueprint]:
        return [catalogue.stages(self.backbone), catalogue.HISTOGRAMS]

    def start(self, runtime: Runtime, start: Start) -> DaTarget:
        return DaTarget(self, runtime, start)


DA = DaConfig()


class DaTarget:
    def __init__(self, config: DaConfig, runtime: Runtime, start: Start) -> None:
        frame, box = start.frame, start.box
        self.config, self.random = config, start.random
        self.network, histograms = map(runtime.network, config.networks(start.wants_masks))
        self.loss = Loss(config.loss, config.alpha, config.beta, config.gamma, config.nu)
        self.box, self.first_size, self.frames, self.failed = box, box[2:], 1, False
        self.scale = ScaleFilter(histograms, frame, box)

        crop = self._crop(FIRST_ZOOM)
        self.silhouette = Silhouette(frame, box, start.mask, crop) if config.separation else None
        features, seen = self._look(frame, crop)
        self.mean = features.mean((0, 1))
        self.channels = np.arange(len(self.mean))
        if config.adaptation:
            self.channels = self._adapt(self._map(crop, features), seen)
        view = self._map(crop, features)

        self.head = Head(len(self.channels), config.width, self.random)
        self.positives, self.negatives = Memory(LONG_TERM), Memory(SHORT_TERM)
        self.first_positives = np.r_[self._positives(view, seen, 500), self._varied_positives(frame, seen)]
        negatives = self._samples(view, FIRST_NEGATIVES, 2500)
        self._train(self.head, self.loss, FIRST_TRAINING, self.first_positives, negatives)
        boxes = REGRESSION_BOXES.draw(box, 500, self.random)
        self.regressor = BoxRegressor(view.sample(boxes), boxes, box)
        self._collect(view, seen)

    def step(self, frame: Array) -> Estimate:
        self.frames += 1
        view, seen = self._view(frame)
        sampler = CANDIDATES_AFTER_FAILURE if self.failed else CANDIDATES
        candidates = sampler.draw_with(self.box, 256, self.random)
        candidates = seen.candidates(candidates) if seen else candidates
        features = view.sample(candidates)
        odds = self.head.score(features)
        away = (((centre_of(candidates) - centre_of(self.box)) / mean_side(self.box[2:])) ** 2).sum(1)
        best = np.argsort(self.config.motion_prior * away - odds)[: self.config.best]  # Eq. 6
        probability, box = float(expit(odds[best].mean())), candidates[best].mean(0)
        moved = confine(box_around(centre_of(box), self.box[2:]), size_of(frame), self.first_size)
        self.failed = probability <= SUCCESS
        if self.failed:
            self.box = moved
            self._update(SHORT_TERM)
            return Estimate(moved, probability)

        if self.config.scale:
            box = (box + self.scale.follow(frame, moved)) / 2
        self.box = confine(box, size_of(frame), self.first_size)
        self._collect(view, seen)
        if self.silhouette and seen:
            self.silhouette.learn(seen, self.box)
        if self.frames % UPDATE_INTERVAL == 0:
            self._update(LONG_TERM)
        refined = self.regressor.refine(features[best], candidates[best]).mean(0)
        refined = box_around(centre_of(refined), (refined[2:] + self.box[2:]) / 2)  # it knows frame 1's shape alone
        return Estimate(confine(refined, size_of(frame), self.first_size), probability)

    def correct(self, frame: Array, box: Array, mask: Array | None) -> None:
        self.box, self.failed = box, False
        self.scale.correct(frame, box)
        if self.silhouette:
            self.silhouette = Silhouette(frame, box, mask, self._crop())
        view, seen = self._view(frame)
        for _ in range(SHORT_TERM // 4):
            self._collect(view, seen)
        self._update(SHORT_TERM)

    def mask(self, frame: Array, box: Array) -> Array:
        return target_mask(frame, box)

    def _adapt(self, view: RoiMap, seen: TargetPixels | None) -> Array:
        """Section 3.2: train Conv-DA against wide negatives, and keep the channels that Eq. 1 ranks highest."""
        positives, negatives = self._positives(view, seen, 250), self._samples(view, ADAPTATION_NEGATIVES, 250)
        conv_da = ConvDa(len(self.channels))
        self._train(conv_da, Loss("cross-entropy"), ADAPTATION, positives, negatives)
        count = math.ceil(self.config.channel_share * len(self.channels))
        return channels.select(conv_da.background_gradients(negatives), count)

    def _varied_positives(self, frame: Array, seen: TargetPixels | None) -> Array:
        """From a crop that is mirrored, blurred and tilted. Without them, the head may fail on the very next frame."""
        crop = self._crop(CLOSE_ZOOM)
        patch, middle = crop.cut(frame), ((crop.pixels - 1) / 2,) * 2
        turns = (cv2.getRotationMatrix2D(middle, degrees, 1) for degrees in (-TILT_DEGREES, TILT_DEGREES))
        tilted = [cv2.warpAffine(patch, turn, patch.shape[:2], borderMode=cv2.BORDER_REPLICATE) for turn in turns]
        maps = self.network(np.stack([patch[:, ::-1], cv2.GaussianBlur(patch, (0, 0), BLUR_PIXELS), *tilted]))[0]
        return np.concatenate([self._positives(self._map(crop, features), seen, 100) for features in maps])

    def _collect(self, view: RoiMap, seen: TargetPixels | None) -> None:
        if len(positives := self._positives(view, seen, POSITIVES_A_FRAME)):
            self.positives.add(positives)
        self.negatives.add(self._samples(view, NEGATIVES, NEGATIVES_A_FRAME))

    def _update(self, frames: int) -> None:
        positives = self.positives.draw(UPDATE.steps * BATCH_POSITIVES, frames, self.random)
        count = round(FIRST_FRAME_SHARE * len(positives))
        positives[self.random.permutation(len(positives))[:count]] = self.random.choice(self.first_positives, count)
        negatives = self.negatives.draw(UPDATE.steps * BATCH_NEGATIVES, SHORT_TERM, self.random)
        self._train(self.head, self.loss, UPDATE, positives, negatives)

    def _train(self, model: Classifier, loss: Loss, training: Training, positives: Array, negatives: Array) -> None:
        """Negatives are not mined: it is for the loss to discount the easy ones."""
        for _ in range(training.steps):
            batch = self._batch(positives, BATCH_POSITIVES), self._batch(negatives, BATCH_NEGATIVES)
            model.descend(*batch, loss, training.rate * RATE_SHARE)

    def _batch(self, features: Array, count: int) -> Array:
        batch = features[self.random.integers(len(features), size=count)]
        if dropout := self.config.dropout:
            batch *= (self.random.random((count, 1, 1, batch.shape[-1])) >= dropout) / (1 - dropout)
        return batch

    def _positives(self, view: RoiMap, seen: TargetPixels | None, count: int) -> Array:
        boxes = POSITIVES.draw_with(self.box, count, self.random)
        return view.sample(seen.positives(boxes) if seen else boxes)

    def _samples(self, view: RoiMap, sampler: Sampler, count: int) -> Array:
        return view.sample(sampler.draw(self.box, count, self.random))

    def _crop(self, zoom: float = 1) -> Crop:
        """It holds all of a frame's samples. A square target is `target_pixels` wide in it."""
        margins = 2 * NEGATIVES.shift
        pixels = STRIDE * round(zoom * (1 + margins) * self.config.target_pixels / STRIDE)
        return Crop(centre_of(self.box), zoom * (self.box[2:] + margins * mean_side(self.box[2:])), pixels)

    def _view(self, frame: Array) -> tuple[RoiMap, TargetPixels | None]:
        crop = self._crop()
        features, seen = self._look(frame, crop)
        return self._map(crop, features), seen

    def _look(self, frame: Array, crop: Crop) -> tuple[Array, TargetPixels | None]:
        patch = crop.cut(frame)
        return self.network(patch[None])[0][0], self.silhouette.find(crop, patch) if self.silhouette else None

    def _map(self, crop: Crop, features: Array) -> RoiMap:
        adapted = features.take(self.channels, axis=2) - self.mean[self.channels]
        length = self.config.feature_scale * math.sqrt(len(self.mean))  # the same however many channels are kept
        adapted *= length / np.sqrt(np.vecdot(adapted, adapted) + 1e-6)[..., None]
        return RoiMap(crop, adapted, self.box[2:], BINS)
