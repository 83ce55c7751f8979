"""`fast`, `balanced` and `accurate`: correlation filters that slower networks check and correct.

The filters are cheap, and place the target on every frame. A verification is dear, so it comes when the box has been
changing or the filters are in doubt: DINOv2's tokens and SAM 2.1's mask then say whether the target is there, and where
its edges are. A search finds a lost target, and audits one that seems to be tracked.
"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from da_tracker.algorithms.contract import Estimate, Start
from da_tracker.algorithms.dual.locator import STRONG, WEAK, Locator, Peak
from da_tracker.algorithms.dual.motion import Motion
from da_tracker.algorithms.dual.redetection import Audit, Redetector
from da_tracker.algorithms.dual.schedule import STILL_FRAME, Schedule
from da_tracker.algorithms.dual.search import Search
from da_tracker.algorithms.dual.template import Template
from da_tracker.algorithms.dual.track import Hypothesis, Track
from da_tracker.algorithms.dual.verdict import State
from da_tracker.algorithms.dual.verification import Verifier
from da_tracker.algorithms.dual.views import first_views
from da_tracker.geometry import Array, box_around, centre_of, shifted, size_of
from da_tracker.parts.scale import ScaleFilter, ScaleSample
from da_tracker.runtime.batching import both
from da_tracker.runtime.loading import Runtime

if TYPE_CHECKING:
    from da_tracker.algorithms.dual.config import DualConfig

_SURE = 0.9
_DOUBT_DECAY = 0.5
_SMALLEST_VIEW = 0.6
"""The segmenter is shown at least this much of the target's whole size, so that a sliver can grow back."""
_SCALE_GAP = 2
"""Frames between two estimates of the scale, which changes far more slowly than the place."""
_SCALE_RATE, _VERIFIED_SCALE_RATE = 0.025, 0.075
_FRESH_RATE, _GIVEN_RATE = 0.2, 0.3
"""For the filters, when the target is found anew and when its box is given."""
_OFF_CENTRE, _OFF_CENTRE_RATE = 0.15, 0.3
"""Filters whose peak is off the refined box's centre learn faster, and from this far off, at once."""
_VERIFIED_REFIT_GAP = 3
_FAMILIAR, _TELLING_CONTRAST = 0.75, 0.45
"""A view with less likeness is learned at once, if its contrast shows that it is the target."""


class DualTarget:
    def __init__(self, config: DualConfig, runtime: Runtime, start: Start) -> None:
        frame, box = start.frame, start.box
        pyramid, histograms, tokens = map(runtime.network, config.networks(masks=False)[:3])
        self.config, self.track = config, Track(size_of(frame), box[2:], box, box[2:])
        self.locator, views = both(
            partial(Locator, pyramid, config.search_area, frame, box), partial(first_views, tokens, frame, box)
        )
        self.scale, self.motion = ScaleFilter(histograms, frame, box), Motion(frame)
        self.verifier = Verifier(tokens, views, frame, box, config.matching, config.segmenter(runtime, start))
        self.schedule = Schedule(config.look_every, config.look_budget, config.tolerance, config.routine_looks)
        search = Search(tokens, frame, box, views[-1])
        self.redetector = Redetector(search, self.locator, self.verifier, self.motion, self.schedule)
        self.masker = config.masker(runtime, start) if start.wants_masks else None
        self.template: Template | None = None

    def step(self, frame: Array) -> Estimate:
        track = self.track
        if not self._match_template(frame):
            self.schedule.tick(1, self.motion.frames_lost)
            expected = box_around(self.motion.predict(frame, centre_of(track.box)), track.box[2:])
            best, audit = self._follow(frame, expected), None
            if self.config.redetection and self.schedule.grants_search(best.verdict.found, busy=bool(best.seen)):
                best, audit = self.redetector.reconsider(frame, track, best, expected)
            self._move(best, expected)
            self._learn(frame, best, audit)
        return Estimate(track.reported, track.verdict.score)

    def correct(self, frame: Array, box: Array, mask: Array | None) -> None:
        self.track, self.template = Track(self.track.frame_size, self.track.first_size, box, box[2:]), None
        self.motion.skip(frame, None)
        self.locator.learn(self.locator.search(frame, box), box, _GIVEN_RATE)
        self.scale.learn(self.scale.sample(frame, box), _GIVEN_RATE)
        self.verifier.vouch(frame, box, mask)
        self.redetector.restart()
        self.schedule.start_afresh()
        if self.masker:
            self.masker.vouch(frame, box, mask)

    def mask(self, frame: Array, box: Array) -> Array:
        assert self.masker
        return self.masker.mask(frame, box)

    def _match_template(self, frame: Array) -> bool:
        last = centre_of(self.track.box)
        if not self.template or self.schedule.since("template") > (self.config.glances - 0.5) * STILL_FRAME:
            return False
        if (centre := self.template.find(frame, last + self.motion.drift())) is None:
            return False
        self.schedule.tick(STILL_FRAME)
        self.motion.skip(frame, centre - last)
        self.track.place(centre, self.track.box[2:])
        return True

    def _follow(self, frame: Array, expected: Array) -> Hypothesis:
        """Locate the target, and verify it there if that is due."""
        track, lost, locate = self.track, not self.track.verdict.found, partial(self._locate, frame, expected)
        box, peak, scale = both(locate, self.verifier.update)[0] if self.verifier.updates else locate()
        surprise, seen = self.motion.surprise(box, expected, track.box), None
        urgent = self.schedule.is_urgent(track.verdict.state, peak.strength, track.evidence.strength, surprise)
        if (urgent or not lost) and self.schedule.grants_verification(urgent):
            visible = shifted(box, track.shift)
            shown = box_around(centre_of(visible), np.maximum(visible[2:], _SMALLEST_VIEW * track.whole_size))
            routine = self.schedule.allows_routine and not urgent and track.verdict.score > _SURE
            seen = self.verifier.verify(frame, box, shown, routine)
        doubt = max(lost + surprise, _DOUBT_DECAY * track.evidence.doubt)
        return replace(track.weigh(box, peak, seen, doubt), scale=scale)

    def _locate(self, frame: Array, expected: Array) -> tuple[Array, Peak, ScaleSample | None]:
        """The filters' box, near where the target was heading."""
        found = self.track.verdict.found
        peak = self.locator.locate(frame, expected, self.track.box if found else None)
        box = box_around(peak.centre, self.track.box[2:])
        if found and peak.strength > WEAK and self.schedule.every(_SCALE_GAP, "scale"):
            scale = self.scale.estimate(frame, box)
            return scale.box, peak, scale
        return box, peak, None

    def _move(self, best: Hypothesis, expected: Array) -> None:
        """Carry the track, its motion and the schedule on to this frame."""
        track, was_found, self.template = self.track, self.track.verdict.found, None
        leapt = self.motion.surprise(best.box, expected, track.box) > 0
        step = best.peak.centre - centre_of(track.box) if was_found and not (leapt or best.anew) else None
        track.move(best, expected)
        if best.evidence.doubt >= 1 or best.verdict.state is not State.TRACKED:
            self.schedule.note("doubt")
        if best.evidence.doubt >= 1 or not best.verdict.found:
            self.schedule.note("break")
        if not best.verdict.found:
            self.motion.coast(halt=best.anew)
            if was_found or best.anew:
                self.schedule.note("guess")
            return
        self.motion.confirm(step)
        if best.seen:
            self.schedule.verified(best.change, in_full=bool(best.seen.sighting and best.seen.segment))
        if step is None:
            self.schedule.start_afresh()
        self.redetector.watch(track, expected if leapt and not (best.anew and was_found) else None)

    def _learn(self, frame: Array, best: Hypothesis, audit: Audit | None) -> None:
        """Nothing is learned from a target that is not found, and only its mask from one that is partly visible."""
        config, verifier, seen, whole = self.config, self.verifier, best.seen, best.verdict.state is State.TRACKED
        if not self.schedule.since("break"):
            verifier.identity.interrupt()
        if seen and best.verdict.found:
            verifier.learn(seen, best.visible, whole, best.anew)
        if not whole:
            return
        self.locator.get_used_to(best.peak)
        off = float(np.hypot(*((centre_of(best.box) - best.peak.centre) / best.box[2:])))
        gap = (
            0
            if best.anew or off > _OFF_CENTRE
            else min(_VERIFIED_REFIT_GAP, config.refit_every)
            if seen
            else config.refit_every
        )
        if self.schedule.every(gap, "filters"):
            boost = _FRESH_RATE if best.anew else min(_OFF_CENTRE_RATE * off, _FRESH_RATE)
            self.locator.learn(best.peak, best.box, config.rate + boost)
        if best.scale:
            self.scale.learn(best.scale, _SCALE_RATE)
        if seen:
            self.track.learn_size(best)
            self.scale.learn(
                self.scale.sample(frame, self.track.box), _FRESH_RATE if best.anew else _VERIFIED_SCALE_RATE
            )
        if seen and seen.sighting and best.evidence.contrast > _TELLING_CONTRAST:
            gap = config.lesson_gap if seen.sighting.likeness >= _FAMILIAR else 0
            if self.schedule.every(gap, "appearance"):
                verifier.learn_appearance(seen.sighting.view, best.box)
        if audit and self.track.recognition and best.verdict.score > _SURE:
            self.redetector.learn(audit, best.box, self.track.recognition)
        if best.peak.strength > STRONG and self.schedule.is_quiet:
            self.template = Template(frame, self.track.box)
            self.schedule.note("template")
