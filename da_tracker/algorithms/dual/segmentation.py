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
    bounds_of,
    edges_of,
    filled,
    overlap,
    ramp,
    scaled,
    shift_between,
    shifted,
    size_of,
    without_specks,
)
from da_tracker.networks.catalogue import Sam
from da_tracker.runtime.blueprint import Blueprint
from da_tracker.runtime.loading import Runtime

_CERTAIN = np.float32(10)
"""Log-odds."""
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
class Encoding:
    crop: Crop
    features: list[Array]


@dataclass(frozen=True)
class Segment:
    encoding: Encoding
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
        return float(np.count_nonzero(self.odds > 0) / self.odds.size * self.encoding.crop.size.prod())


def networks(sam: Sam, slots: int) -> list[Blueprint]:
    return [sam.encoder(), sam.decoder("box"), sam.memory_attention(slots), sam.memory_encoder()]


class Segmenter:
    """The first memory is of the last frame whose box was given. The others are recent."""

    def __init__(self, runtime: Runtime, sam: Sam, slots: int, context: float, start: Start) -> None:
        frame, box = start.frame, start.box
        self.encoder, self.decode, self.recall, self.memorise = map(runtime.network, networks(sam, slots))
        self.pixels, self.slots, self.context = self.encoder.pixels, slots, context
        self.frame_box, self.margins, self.wholeness = np.r_[0, 0, size_of(frame)], np.zeros(4), 1.0
        self.memories: list[Array] = []
        self.usual_quality = _STEADY_QUALITY[1]
        first = self.vouch(frame, box, start.mask)
        self.wholeness = self._wholeness(first, box)
        # Half of each margin is taken for a habit of the caller's, and half for a limb that this mask missed.
        margins = shift_between(first.box, box).clip(-_LARGEST_MARGIN, _LARGEST_MARGIN)
        self.margins = (margins + np.median(np.abs(margins)) * np.array([-1, -1, 1, 1])) / 2

    def vouch(self, frame: Array, box: Array, mask: Array | None) -> Segment:
        """Go on from a box that is known to be right. The one that was given before it stays among the recent."""
        given = self.prompted(self.encode(frame, box), box, mask)
        memory = self._memory(given, box)
        self.memories = [memory, memory, *self.memories[:1], *self.memories[2:], *[memory] * self.slots][: self.slots]
        self.area, self.newest_is_whole = given.area, True
        return given

    def encode(self, frame: Array, box: Array) -> Encoding:
        crop = crop_around(box, self.pixels, self.context)
        return Encoding(crop, self.encoder(crop.cut(frame)[None]))

    def segment(self, encoding: Encoding, box: Array) -> Segment:
        """From the memory. `box` is where the mask is expected."""
        readings = self._readings(encoding, self.recall(*encoding.features, np.stack(self.memories)[None]), range(1, 4))
        return max(readings, key=lambda one: one.quality + _CONTINUITY * overlap(one.box, box))

    def prompted(self, encoding: Encoding, box: Array, mask: Array | None = None) -> Segment:
        """Of the four masks for a box, the one whose bounds fit it best, unless the caller has given one."""
        crop, readings = encoding.crop, self._readings(encoding, self._prompt(encoding, box), range(4))
        best = max(readings, key=lambda one: float(overlap(one.box, box)) * (one.quality > 0))
        inside = filled(crop.to_patch(box), best.odds.shape)
        own = (best.odds > 0) & inside if mask is None else crop.cut(mask.view(np.uint8) * np.uint8(255)) > 127
        own = own if own.any() else inside
        return replace(best, odds=np.where(own, _CERTAIN, -_CERTAIN), box=self._bounds(crop, own))

    def learn(self, segment: Segment, box: Array, whole: bool = True) -> None:
        """A mask that is not `whole` is kept only until the next one, so fragments never fill the memory."""
        self.usual_quality += _QUALITY_RATE * (segment.quality - self.usual_quality)
        kept = self.memories[1:-1] if self.newest_is_whole else self.memories[2:]
        self.memories[1:], self.newest_is_whole = [self._memory(segment, box), *kept], whole

    def forget_recent(self) -> None:
        self.memories = self.memories[:1] * self.slots

    def _wholeness(self, first: Segment, box: Array) -> float:
        """A whole object keeps its mask when the prompt is loosened. A part's spills onto the rest."""
        outside = ~filled(first.encoding.crop.to_patch(scaled(box, _KEPT_RIM)), first.odds.shape)
        spills = []
        for zoom in _LOOSE_PROMPTS:
            masks, qualities, *_ = self._prompt(first.encoding, scaled(box, zoom))
            for index in 0, 1 + qualities[0, 1:].argmax():
                spills.append(np.count_nonzero((cv2.resize(masks[0, index], outside.shape) > 0) & outside))
        spill = float(np.mean(spills)) / max(int(np.count_nonzero(first.odds > 0)), 1)
        return 1 / (1 + (spill / _TELLING_SPILL) ** 2)

    def _prompt(self, encoding: Encoding, box: Array) -> list[Array]:
        corners = edges_of(encoding.crop.to_patch(box)).reshape(1, 2, 2) / self.pixels - 0.5
        return self.decode(*encoding.features, corners.astype(np.float32))

    def _readings(self, encoding: Encoding, outputs: list[Array], which: range) -> list[Segment]:
        masks, qualities, pointers, (presence,) = (output[0] for output in outputs)
        beyond = ~filled(encoding.crop.to_patch(self.frame_box), (self.pixels,) * 2)
        wholeness, readings = self.wholeness * float(ramp(self.usual_quality, *_STEADY_QUALITY)), []
        for index in which:
            odds = cv2.resize(masks[index], beyond.shape)
            odds[beyond] = -_CERTAIN
            mask = odds > 0
            box, quality = self._bounds(encoding.crop, mask), float(qualities[index] * mask.any())
            readings.append(Segment(encoding, odds, box, quality, float(presence), pointers[index], wholeness))
        return readings

    def _bounds(self, crop: Crop, mask: Array) -> Array:
        if not mask.any():
            return scaled(crop.box, 1 / self.context)
        return shifted(crop.to_frame(bounds_of(without_specks(mask))), self.margins)

    def _memory(self, segment: Segment, box: Array) -> Array:
        kept = filled(segment.encoding.crop.to_patch(scaled(box, _KEPT_RIM)), segment.odds.shape)
        mask = expit(segment.odds) * kept
        return self.memorise(segment.encoding.features[0], mask[None], segment.pointer[None])[0][0]
