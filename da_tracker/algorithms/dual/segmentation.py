"""The target's mask as SAM 2.1 sees it, from a memory of earlier masks."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.special import expit

from da_tracker.algorithms.contract import Start
from da_tracker.algorithms.dual.views import crop_around
from da_tracker.geometry import (
    Array,
    Crop,
    box_between,
    edges_of,
    filled,
    overlap,
    ramp,
    scaled,
    shift_between,
    shifted,
    size_of,
)
from da_tracker.networks.catalogue import Sam
from da_tracker.runtime.blueprint import Blueprint
from da_tracker.runtime.loading import Runtime

_CERTAIN = np.float32(10)
"""Log-odds."""
_SPECK = 0.05
"""A piece with less than this share of the largest one's area has no say in the bounds."""
_CONTINUITY = 0.5
"""Among the three masks, overlap with the expected box counts this much beside the predicted IoU."""
_LOOSE_PROMPTS = 1.3, 1.45, 1.6
_TELLING_SPILL = 0.15
"""The target is as likely a part as a whole if loose prompts add this much to its area."""
_TELLING_QUALITY = 0.4, 0.8
_STEADY_QUALITY, _QUALITY_RATE = (0.55, 0.82), 0.25
"""Masks that the network keeps rating low are of something ambiguous, and count as a part's do."""
_USABLE_TRUST = 0.25
_LARGEST_MARGIN = 0.3
_KEPT_RIM = 1.1
"""A mask is remembered only within this many times the box that was accepted."""


@dataclass(frozen=True)
class Segment:
    crop: Crop
    features: list[Array]
    odds: Array
    """Log-odds for each pixel of the crop's patch."""
    box: Array
    """The mask's bounds, with the margins that the caller's box had."""
    quality: float
    """The IoU that the network predicts."""
    presence: float
    """Its log-odds that the object is in the crop."""
    pointer: Array
    wholeness: float
    """From 0 to 1: whether the target is a whole object. A part's mask tends to leak onto the rest."""

    @property
    def trust(self) -> float:
        return float(ramp(self.quality, *_TELLING_QUALITY)) if self.presence > 0 else 0

    @property
    def usable(self) -> bool:
        return self.trust > _USABLE_TRUST

    @property
    def area(self) -> float:
        return float(np.count_nonzero(self.odds > 0) / self.odds.size * self.crop.size.prod())


def networks(cells: int, slots: int) -> list[Blueprint]:
    sam = Sam(cells // 2 * 2)
    return [sam.encoder(), sam.decoder("box"), sam.memory_attention(slots, prompted=1), sam.memory_encoder()]


class Segmenter:
    """The first memory is of the last frame whose box was given. The others are recent."""

    def __init__(self, runtime: Runtime, cells: int, slots: int, context: float, start: Start) -> None:
        frame, box = start.frame, start.box
        self.encode, self.decode, self.recall, self.memorise = map(runtime.network, networks(cells, slots))
        self.pixels, self.slots, self.context = self.encode.pixels, slots, context
        self.frame_box, self.margins, self.wholeness = np.r_[0, 0, size_of(frame)], np.zeros(4), 1.0
        self.memories: list[Array] = []
        self.usual_quality = _STEADY_QUALITY[1]
        first = self.vouch(frame, box, start.mask)
        self.wholeness = self._wholeness(first, box)
        # Half of each margin is taken for a habit of the caller's, and half for a limb that this mask missed.
        margins = shift_between(first.box, box).clip(-_LARGEST_MARGIN, _LARGEST_MARGIN)
        self.margins = (margins + np.median(np.abs(margins)) * np.array([-1, -1, 1, 1])) / 2 * 1

    def vouch(self, frame: Array, box: Array, mask: Array | None) -> Segment:
        """Go on from a box that is known to be right. The one that was given before it stays among the recent."""
        crop = crop_around(box, self.pixels, self.context)
        given = self._prompted(crop, self.encode(crop.cut(frame)[None]), box, mask)
        memory = self._memory(given, box)
        self.memories = [memory, memory, *self.memories[:1], *self.memories[2:], *[memory] * self.slots][: self.slots]
        self.area, self.newest_is_whole = given.area, True
        return given

    def segment(self, frame: Array, box: Array) -> Segment:
        crop = crop_around(box, self.pixels, self.context)
        features = self.encode(crop.cut(frame)[None])
        readings = self._readings(crop, features, self.recall(*features, np.stack(self.memories)[None]), range(1, 4))
        return max(readings, key=lambda one: one.quality + _CONTINUITY * overlap(one.box, box))

    def prompted(self, segment: Segment, box: Array) -> Segment:
        """The same crop's mask, from a box instead of the memory."""
        return self._prompted(segment.crop, segment.features, box, None)

    def learn(self, segment: Segment, box: Array, whole: bool = True) -> None:
        """A mask that is not `whole` is kept only until the next one, so fragments never fill the memory."""
        self.usual_quality += _QUALITY_RATE * (segment.quality - self.usual_quality)
        kept = self.memories[1:-1] if self.newest_is_whole else self.memories[2:]
        self.memories[1:], self.newest_is_whole = [self._memory(segment, box), *kept], whole

    def forget_recent(self) -> None:
        self.memories = self.memories[:1] * self.slots

    def _prompted(self, crop: Crop, features: list[Array], box: Array, mask: Array | None) -> Segment:
        """Of the four masks for a box, the one whose bounds fit it best, unless the caller has given one."""
        readings = self._readings(crop, features, self._prompt(crop, features, box), range(4))
        best = max(readings, key=lambda one: float(overlap(one.box, box)) * (one.quality > 0))
        inside = filled(crop.to_patch(box), best.odds.shape)
        own = (best.odds > 0) & inside if mask is None else crop.cut(mask.view(np.uint8) * np.uint8(255)) > 127
        odds = np.where(own if own.any() else inside, _CERTAIN, -_CERTAIN)
        return replace(best, odds=odds, box=self._bounds(crop, odds))

    def _wholeness(self, first: Segment, box: Array) -> float:
        """A whole object keeps its mask when the prompt is loosened. A part's spills onto the rest."""
        outside = ~filled(first.crop.to_patch(scaled(box, _KEPT_RIM)), first.odds.shape)
        spills = []
        for zoom in _LOOSE_PROMPTS:
            masks, qualities, *_ = self._prompt(first.crop, first.features, scaled(box, zoom))
            for index in 0, 1 + qualities[0, 1:].argmax():
                spills.append(np.count_nonzero((cv2.resize(masks[0, index], outside.shape) > 0) & outside))
        spill = float(np.mean(spills)) / max(int(np.count_nonzero(first.odds > 0)), 1)
        return 1 / (1 + (spill / _TELLING_SPILL) ** 2)

    def _prompt(self, crop: Crop, features: list[Array], box: Array) -> list[Array]:
        corners = edges_of(crop.to_patch(box)).reshape(1, 2, 2) / self.pixels - 0.5
        return self.decode(*features, corners.astype(np.float32))

    def _readings(self, crop: Crop, features: list[Array], outputs: list[Array], which: range) -> list[Segment]:
        masks, qualities, pointers, presence = (output[0] for output in outputs)
        in_frame = filled(crop.to_patch(self.frame_box), (self.pixels,) * 2)
        readings = []
        for index in which:
            odds = np.where(in_frame, cv2.resize(masks[index], in_frame.shape), -_CERTAIN)
            quality = float(qualities[index]) if odds.max() > 0 else 0
            readings.append(
                Segment(
                    crop,
                    features,
                    odds,
                    self._bounds(crop, odds),
                    quality,
                    float(presence[0]),
                    pointers[index],
                    self.wholeness * float(ramp(self.usual_quality, *_STEADY_QUALITY)),
                )
            )
        return readings

    def _bounds(self, crop: Crop, odds: Array) -> Array:
        pieces = cv2.connectedComponentsWithStats((odds > 0).view(np.uint8))[2][1:]
        if not len(pieces):
            return scaled(crop.box, 1 / self.context)
        edges = edges_of(pieces[pieces[:, 4] >= _SPECK * pieces[:, 4].max(), :4]).astype(float)
        return shifted(crop.to_frame(box_between(np.r_[edges[:, :2].min(0), edges[:, 2:].max(0)])), self.margins)

    def _memory(self, segment: Segment, box: Array) -> Array:
        mask = expit(segment.odds) * filled(segment.crop.to_patch(scaled(box, _KEPT_RIM)), segment.odds.shape)
        return self.memorise(segment.features[0], mask[None], segment.pointer[None])[0][0]
