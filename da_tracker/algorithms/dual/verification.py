"""Asks the slow networks about a box, and keeps what they know of the target."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from da_tracker.algorithms.dual.appearance import Appearance, Sighting
from da_tracker.algorithms.dual.colours import palette_of
from da_tracker.algorithms.dual.identity import Identity, Recognition, Signature
from da_tracker.algorithms.dual.segmentation import Segment, Segmenter
from da_tracker.algorithms.dual.verdict import OBJECTNESS
from da_tracker.algorithms.dual.views import View, crop_around
from da_tracker.geometry import Array, Crop, box_between, centre_of, overlap
from da_tracker.runtime.batching import both
from da_tracker.runtime.loading import Network

_PRESENCE = -1.0, 7.0
"""The segmenter's log-odds that count as absent and as present. They lean towards yes."""
_PRESENT_CONTRAST = 0.0, 0.45
"""The tokens stand in for a segmenter that was not asked."""
_FIRST_COLOUR, _LOWEST_COLOUR, _COLOUR_RATE = 0.85, 0.1, 0.05
_GIVEN_WEIGHT = 6
_WHOLE = 0.4
"""Above this wholeness, the target goes by its mask."""
_PLAIN_TRUST, _PLAIN_PRESENCE, _PLAIN_OVERLAP = 0.7, 5.0, 0.7
"""A mask that is this sure, and this near to the expected box, needs no second opinion."""
_AREA_RATE, _HIDDEN_AREA_RATE = 0.25, 0.1
"""The usual area follows a hidden target too, so that a lasting change ends up as the new whole."""


@dataclass(frozen=True)
class Verification:
    """It has the tokens' answers, the segmenter's, or both."""

    sighting: Sighting | None
    recognition: Recognition | None
    segment: Segment | None
    area: float
    """What is visible of the target, by the network that suits it."""
    signs: dict[str, float]
    """Fields of `Evidence`. For the others, what was seen before still stands."""

    @property
    def leak(self) -> float:
        """The share of the mask that looks like what lay outside the first box."""
        if not (self.segment and self.sighting):
            return 0
        view, mask = self.sighting.view, (self.segment.odds > 0).astype(np.float32)
        seen = self.segment.encoding.crop.to_patch(view.crop.box)
        patch = Crop(centre_of(seen), seen[2:], 4 * view.cells).cut(mask)
        shares = cv2.resize(patch, (view.cells,) * 2, interpolation=cv2.INTER_AREA).ravel() ** 2
        return float(shares @ self.sighting.foreign / (shares.sum() + 1e-6))


class Verifier:
    def __init__(
        self, network: Network, views: list[View], frame: Array, box: Array, matching: bool, segmenter: Segmenter | None
    ) -> None:
        self.network, self.segmenter = network, segmenter
        self.by_mask = bool(segmenter and segmenter.wholeness > _WHOLE)
        self.appearance = Appearance(views, box, matching)
        self.identity = Identity(self._signature(views[-1], frame, box))
        self.usual_colour, self.usual_area = _FIRST_COLOUR, self._given_area(box)
        self.was_plain = True
        self.updates: list[Callable[[], None]] = []
        """The dear ones, which wait for `update`."""

    def verify(self, frame: Array, box: Array, visible: Array | None, routine: bool = False) -> Verification:
        """The segmenter is asked only given the box's `visible` part.

        It suits a whole object, and the tokens suit a part. For a `routine` check, that one is enough.
        """
        segment, observe = None, partial(self._observe, frame, box)
        if not self.segmenter or visible is None or (routine and not self.by_mask):
            sighting = observe()
        else:
            read = partial(self.segmenter.segment, self.segmenter.encode(frame, visible), visible)
            if not (routine and self.was_plain):
                sighting, segment = both(observe, read)
            elif _is_plain(segment := read()) and overlap(segment.box, visible) > _PLAIN_OVERLAP:
                return self._answer(None, None, segment, segment.area)
            else:
                sighting = observe()
        view = sighting.view
        best = box_between((sighting.extent + sighting.matched) / 2)
        if segment and segment.usable and (own := self.appearance.contrast(view, segment.box)) > sighting.contrast:
            best, sighting = segment.box, replace(sighting, best_contrast=own)
        area = segment.area if segment and self.by_mask else float(box_between(sighting.extent)[2:].prod())
        return self._answer(sighting, self.identity.recognise(self._signature(view, frame, best)), segment, area)

    def learn(self, seen: Verification, visible: Array, whole: bool, anew: bool) -> None:
        """If the segmenter has lost a target that the others see `whole`, it is shown the target again."""
        if anew:  # what is recent may be of something else
            self.usual_area = seen.area
            self.appearance.matcher.recent.clear()
            if self.segmenter:
                self.segmenter.forget_recent()
        self.usual_area += (_AREA_RATE if whole else _HIDDEN_AREA_RATE) * (seen.area - self.usual_area)
        if whole and seen.recognition:
            colour = self.usual_colour + _COLOUR_RATE * (seen.recognition.colour - self.usual_colour)
            self.usual_colour = max(colour, _LOWEST_COLOUR)
            self.identity.learn(seen.recognition.signature)
        if self.segmenter and seen.segment and (whole or seen.segment.usable):
            segment = seen.segment if seen.segment.usable else self.segmenter.prompted(seen.segment.encoding, visible)
            self.was_plain = _is_plain(seen.segment)
            self.updates.append(partial(self.segmenter.learn, segment, visible, whole))

    def learn_appearance(self, view: View, box: Array) -> None:
        self.updates.append(partial(self.appearance.learn, view, box))

    def update(self) -> None:
        """Call before the next verification. It needs no frame, so it can run beside the filters."""
        while self.updates:
            self.updates.pop(0)()

    def vouch(self, frame: Array, box: Array, mask: Array | None) -> None:
        """Learn from a box that is known to be right."""
        self.update()
        view = View.of(self.network, frame, crop_around(box, self.network.pixels))
        self.appearance.matcher.recent.clear()
        self.appearance.learn(view, box, _GIVEN_WEIGHT)
        self.identity.vouch(self._signature(view, frame, box))
        if self.segmenter:
            self.segmenter.vouch(frame, box, mask)
        self.usual_area = self._given_area(box)

    def _observe(self, frame: Array, box: Array) -> Sighting:
        return self.appearance.observe(View.of(self.network, frame, crop_around(box, self.network.pixels)), box)

    def _given_area(self, box: Array) -> float:
        return self.segmenter.area if self.segmenter and self.by_mask else float(box[2:].prod())

    def _answer(
        self, sighting: Sighting | None, recognition: Recognition | None, segment: Segment | None, area: float
    ) -> Verification:
        signs = {"visibility": area / max(self.usual_area, 1e-6)}
        if segment:
            signs["objectness"] = float(np.interp(segment.presence, _PRESENCE, OBJECTNESS))
        elif sighting:
            signs["objectness"] = float(np.interp(sighting.contrast, _PRESENT_CONTRAST, (OBJECTNESS[0], 0)))
        if sighting and recognition:
            signs |= {"contrast": sighting.best_contrast, "identity": recognition.trusted}
            signs |= {"colour": recognition.colour / self.usual_colour, "rivalry": recognition.rivalry}
        return Verification(sighting, recognition, segment, area, signs)

    def _signature(self, view: View, frame: Array, box: Array) -> Signature:
        return Signature.of(view.tokens, self.appearance.weights(view, box), palette_of(frame, box))


def _is_plain(segment: Segment) -> bool:
    return segment.trust * segment.wholeness > _PLAIN_TRUST and segment.presence > _PLAIN_PRESENCE
