"""`da`: Online Visual Tracking with One-Shot Context-Aware Domain Adaptation (arXiv 2008.09891), Algorithm 1.

A small head on frozen features scores boxes drawn around the last one, and keeps learning from the frames in which
it succeeds. On frame 1, gradients choose the channels that tell the target from its surroundings.
"""

from collections import deque
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from da_tracker.algorithms.contract import Estimate, Start
from da_tracker.algorithms.da import channels
from da_tracker.algorithms.da.head import Classifier
from da_tracker.algorithms.da.loss import Loss, LossKind
from da_tracker.algorithms.da.regression import BoxRegressor
from da_tracker.geometry import Array, Crop, box_around, centre_of, confine, size_of
from da_tracker.networks.catalogue import RESNET
from da_tracker.parts.roi import RoiMap, crop_around
from da_tracker.parts.sampling import Sampler
from da_tracker.parts.separation import target_mask
from da_tracker.parts.silhouette import Silhouette
from da_tracker.runtime.blueprint import Blueprint
from da_tracker.runtime.loading import Runtime
from da_tracker.settings import within

CANDIDATES = Sampler(shift=0.6, scale=1.05, gaussian=True)
CANDIDATES_AFTER_FAILURE = replace(CANDIDATES, shift=1.4)
POSITIVES = Sampler(shift=0.1, scale=1.2, gaussian=True, min_overlap=0.7)
FIRST_NEGATIVES = Sampler(shift=1.0, scale=2.0, max_overlap=0.5)
ADAPTATION_NEGATIVES = Sampler(shift=2.0, scale=1.2, max_overlap=0.5)
NEGATIVES = Sampler(shift=1.2, scale=1.8, max_overlap=0.3)
REGRESSION_BOXES = Sampler(shift=0.3, scale=1.5, aspect=1.1, min_overlap=0.6)
REACH, FIRST_REACH = 3.5, 5.25
"""Sides of the one crop per frame that holds all the samples, in target sides."""
LONG_TERM, SHORT_TERM, UPDATE_INTERVAL = 100, 20, 10
CLASS_BALANCE = float(np.log(96 / 32))
"""Undoes, in the log-odds, the three negatives that training sees for each positive."""


@dataclass(frozen=True)
class DaConfig:
    backbone: str = RESNET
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
    """Each cell's features are centred and given this deviation, so the paper's learning rates suit any backbone."""
    dropout: float = within(0.4, 0, 0.9)
    motion_prior: float = within(3.0, 0, 100)
    """Log-odds that a candidate loses for lying one box side away."""
    separation: bool = False
    """Discard positives that hold too much background, as `cavt` does."""

    def networks(self, masks: bool) -> list[Blueprint]:
        return [Blueprint("stages", self.backbone)]

    def start(self, runtime: Runtime, start: Start) -> "DaTarget":
        return DaTarget(self, runtime, start)


DA = DaConfig()


class DaTarget:
    @torch.inference_mode(False)  # it needs gradients, whatever mode the caller is in
    def __init__(self, config: DaConfig, runtime: Runtime, start: Start) -> None:
        frame, box = start.frame, start.box
        self.config, self.random, self.device = config, start.random, runtime.device
        self.network = runtime.network(config.networks(start.wants_masks)[0])
        self.loss = Loss(config.loss, config.alpha, config.beta, config.gamma, config.nu)
        self.silhouette = Silhouette(frame, box, start.mask) if config.separation else None
        self.box, self.first_size, self.frames, self.failed = box, box[2:], 1, False

        crop = crop_around(box, config.target_pixels, FIRST_REACH)
        features = self.network(crop.cut(frame)[None])[0][0]
        self.mean = features.mean((0, 1))
        self.channels = np.arange(len(self.mean))
        if config.adaptation:
            self.channels = self._adapt(self._map(crop, features))
        view = self._map(crop, features)

        self.head = Classifier(len(self.channels), (config.width, config.width), self.random, self.device)
        self._train(self._positives(view, 500), self._negatives(view, FIRST_NEGATIVES, 5000), steps=50, rate=0.0015)
        boxes = REGRESSION_BOXES.draw(box, 1000, self.random)
        self.regressor = BoxRegressor(view.pool(boxes).flatten(1).cpu().numpy(), boxes, box)
        self.positives: deque[Tensor] = deque(maxlen=LONG_TERM)
        self.negatives: deque[Tensor] = deque(maxlen=SHORT_TERM)
        self._collect(view)

    @torch.inference_mode(False)
    def step(self, frame: Array) -> Estimate:
        self.frames += 1
        view = self._view(frame)
        candidates = (CANDIDATES_AFTER_FAILURE if self.failed else CANDIDATES).draw(self.box, 256, self.random)
        features = view.pool(candidates)
        odds = self.head.score(features).cpu().numpy()
        away = (((centre_of(candidates) - centre_of(self.box)) / self.box[2:]) ** 2).sum(1)
        best = np.argsort(self.config.motion_prior * away - odds)[: self.config.best]  # Eq. 6
        chosen, probability = candidates[best], float(expit(odds[best].mean() + CLASS_BALANCE))
        self.failed = probability <= 0.5
        box = box_around(centre_of(chosen.mean(0)), self.box[2:]) if self.failed else chosen.mean(0)
        self.box = reported = confine(box, size_of(frame), self.first_size)
        if self.failed:
            self._update(SHORT_TERM)
        else:
            reported = self.regressor.refine(features[best].flatten(1).cpu().numpy(), chosen).mean(0)
            self._collect(view)
            if self.frames % UPDATE_INTERVAL == 0:
                self._update(LONG_TERM)
        return Estimate(confine(reported, size_of(frame), self.first_size), probability)

    @torch.inference_mode(False)
    def correct(self, frame: Array, box: Array, mask: Array | None) -> None:
        self.box, self.failed = box, False
        view = self._view(frame)
        for _ in range(SHORT_TERM // 4):
            self._collect(view)
        self._update(SHORT_TERM)

    def mask(self, frame: Array, box: Array) -> Array:
        return target_mask(frame, box)

    def _adapt(self, view: RoiMap) -> Array:
        """Section 3.2: train Conv-DA against wide negatives, and keep the channels that Eq. 1 ranks highest."""
        positives, negatives = self._positives(view, 500), self._negatives(view, ADAPTATION_NEGATIVES, 500)
        conv_da = Classifier(len(self.channels), (), self.random, self.device)
        for _ in range(100):
            conv_da.descend(self._pick(positives, 32), self._pick(negatives, 96), Loss("cross-entropy"), rate=0.003)
        gradients = conv_da.background_gradients(negatives).flatten(1, 2).cpu().numpy()
        return channels.select(gradients, round(self.config.channel_share * len(self.channels)))

    def _collect(self, view: RoiMap) -> None:
        self.positives.appendleft(self._positives(view, 50))
        self.negatives.appendleft(self._negatives(view, NEGATIVES, 200))

    def _update(self, frames: int) -> None:
        self._train(torch.cat([*islice(self.positives, frames)]), torch.cat([*self.negatives]), steps=10, rate=0.0025)

    def _train(self, positives: Tensor, negatives: Tensor, steps: int, rate: float) -> None:
        """Batches of 32 positives, and the 96 hardest of 1024 negatives."""
        for _ in range(steps):
            pool = self._pick(negatives, 1024)
            hardest = pool[self.head.score(pool).topk(96).indices]
            self.head.descend(self._dropped(self._pick(positives, 32)), self._dropped(hardest), self.loss, rate)

    def _view(self, frame: Array) -> RoiMap:
        crop = crop_around(self.box, self.config.target_pixels, REACH)
        return self._map(crop, self.network(crop.cut(frame)[None])[0][0])

    def _map(self, crop: Crop, features: Array) -> RoiMap:
        adapted = (features - self.mean).take(self.channels, axis=2)
        adapted *= self.config.feature_scale / (adapted.std(2, keepdims=True) + 1e-6)
        return RoiMap(crop, torch.from_numpy(adapted).to(self.device), self.config.target_pixels)

    def _positives(self, view: RoiMap, count: int) -> Tensor:
        boxes = POSITIVES.draw(self.box, count, self.random)
        return view.pool(self.silhouette.clean(boxes, self.box) if self.silhouette else boxes)

    def _negatives(self, view: RoiMap, sampler: Sampler, count: int) -> Tensor:
        return view.pool(sampler.draw(self.box, count, self.random))

    def _pick(self, features: Tensor, count: int) -> Tensor:
        chosen = self.random.permutation(len(features))[:count]
        return features.index_select(0, torch.from_numpy(chosen).to(self.device))

    def _dropped(self, features: Tensor) -> Tensor:
        """Whole channels dropped at random: without it, a head learned from one frame fails on the next."""
        kept = self.random.random((len(features), 1, 1, features.shape[-1])) >= self.config.dropout
        return features * torch.from_numpy(kept / np.float32(1 - self.config.dropout)).to(self.device)
