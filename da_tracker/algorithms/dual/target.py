"""`fast`, `balanced` and `accurate`: correlation filters that slower networks check and correct.

The filters are cheap, and place the target on every frame. A verification is dear, so it comes when the box has been
changing or the filters are in doubt: DINOv2's tokens and SAM 2.1's mask then say whether the target is there, and where
its edges are. A search finds a lost target, and audits one that seems to be tracked.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from da_tracker.algorithms.contract import Estimate, Start
from da_tracker.algorithms.dual.fusion import fuse
from da_tracker.algorithms.dual.identity import Recognition
from da_tracker.algorithms.dual.locator import FAINT, STRONG, WEAK, Locator, Peak
from da_tracker.algorithms.dual.motion import Motion
from da_tracker.algorithms.dual.schedule import Schedule
from da_tracker.algorithms.dual.search import Search
from da_tracker.algorithms.dual.template import Template
from da_tracker.algorithms.dual.verdict import Evidence, State, Verdict, judge
from da_tracker.algorithms.dual.verification import Verification, Verifier
from da_tracker.algorithms.dual.views import View, first_views
from da_tracker.geometry import (
    Array,
    box_around,
    centre_of,
    clipped,
    confine,
    edges_of,
    overlap,
    shift_between,
    shifted,
    size_of,
)
from da_tracker.parts.scale import ScaleFilter, ScaleSample
from da_tracker.runtime.loading import Runtime

if TYPE_CHECKING:
    from da_tracker.algorithms.dual.config import DualConfig

_STILL_FRAME = 0.4
"""A frame that a template match can follow brings little change, so it counts as this much in the schedule."""
_TOKEN_COST = 0.4
"""A pass of the tokens alone, in verifications."""
_SUDDEN_DROP = 0.7
"""Of the peak's strength since the last verification."""
_SAME_PLACE, _SAME_BOX = 0.2, 0.45
"""Boxes that overlap less are on different things, or one of them is on a fragment."""
_CLEAR_LEAD, _UNBROKEN = (0.07, 0.2), (20, 100)
"""By how much a rival must be more like the trusted views, twice running, to take over: after a doubt, and after
this many frames without one."""
_DOUBT_DECAY = 0.5
_RECOGNISED = 0.6
_GUESS = 0.25
_SURE = 0.9
_SCALE_RATE, _VERIFIED_SCALE_RATE, _FRESH_RATE, _GIVEN_RATE = 0.025, 0.075, 0.2, 0.3
_GIVEN_WEIGHT = 6
_FAMILIAR = 0.75
"""A view whose likeness is below this is learned at once."""
_TELLING_CONTRAST = 0.45
_AT_THE_BORDER, _BORDER_SIZE_RATE = 0.05, 0.03
_WHOLE_SIZE_RATE = 0.2
"""The size that is remembered for a lost target follows slowly, so that the last sliver hardly counts."""


@dataclass(frozen=True)
class Hypothesis:
    """A place where the target may be, with all that was observed there."""

    box: Array
    visible: Array
    peak: Peak
    seen: Verification | None
    evidence: Evidence
    verdict: Verdict
    change: float
    """How far the verification moved the visible box, as 1 less their overlap."""
    scale: ScaleSample | None = None
    anew: bool = False
    """It comes from the search."""


@dataclass(frozen=True)
class Audit:
    """What a search saw while the track held."""

    view: View
    distractor: Recognition | None


class DualTarget:
    def __init__(self, config: "DualConfig", runtime: Runtime, start: Start) -> None:
        frame, box = start.frame, start.box
        pyramid, histograms, tokens = map(runtime.network, config.networks(masks=False)[:3])
        self.config, self.first_size, self.frame_size = config, box[2:], size_of(frame)
        self.locator = Locator(pyramid, config.search_area, frame, box)
        self.scale, self.motion = ScaleFilter(histograms, frame, box), Motion(frame)
        views = first_views(tokens, frame, box)
        self.verifier = Verifier(tokens, views, frame, box, config.matching, config.segmenter(runtime, start))
        self.search = Search(tokens, frame, box, views[-1])
        self.schedule = Schedule(config.look_every, config.look_budget, config.tolerance)
        self.masker = config.masker(runtime, start) if start.wants_masks else None
        self._start_from(box)

    def step(self, frame: Array) -> Estimate:
        if not self._match_template(frame):
            self.schedule.tick(1, lost=not self.verdict.found)
            expected = box_around(self.motion.predict(frame, centre_of(self.box)), self.box[2:])
            best, audit = self._follow(frame, expected), None
            if self.config.redetection and self.schedule.grants_search(best.verdict.found, busy=bool(best.seen)):
                best, audit = self._reconsider(frame, best, expected)
            self._move(best, expected)
            self._learn(frame, best, audit)
        return Estimate(clipped(shifted(self.box, self.shift), self.frame_size, self.first_size), self.verdict.score)

    def correct(self, frame: Array, box: Array, mask: Array | None) -> None:
        self.motion.skip(frame, None)
        self.locator.learn(self.locator.search(frame, box), box, _GIVEN_RATE)
        self.scale.learn(self.scale.sample(frame, box), _GIVEN_RATE)
        self.verifier.vouch(frame, box, mask, _GIVEN_WEIGHT)
        self.search.restart()
        self.schedule.verify_soon()
        if self.masker:
            self.masker.vouch(frame, box, mask)
        self._start_from(box)

    def mask(self, frame: Array, box: Array) -> Array:
        assert self.masker
        return self.masker.mask(frame, box)

    def _start_from(self, box: Array) -> None:
        self.box, self.whole_size = box, box[2:]
        self.shift = np.zeros(4)  # from the followed box to the visible one
        self.evidence, self.verdict = Evidence(), judge(Evidence())  # the evidence is the last verification's
        self.latest: Recognition | None = None
        self.template: Template | None = None
        self.template_frames, self.routine_checks, self.challenged = 0, 0, False

    def _match_template(self, frame: Array) -> bool:
        last = centre_of(self.box)
        centre = (
            self.template.find(frame, last + self.motion.drift()) if self.template and self.template_frames else None
        )
        if centre is None:
            self.template = None
            return False
        self.template_frames -= 1
        self.schedule.tick(_STILL_FRAME)
        self.motion.skip(frame, centre - last)
        self.box = self._confined(box_around(centre, self.box[2:]))
        return True

    def _follow(self, frame: Array, expected: Array) -> Hypothesis:
        """Locate the target near where it was heading, and verify it there if that is due."""
        lost = not self.verdict.found
        peak = self.locator.locate(frame, expected, None if lost else self.box)
        box = box_around(peak.centre, self.box[2:])
        scale = self.scale.estimate(frame, box) if 1 and peak.strength > WEAK and not lost else None
        box = scale.box if scale else box
        visible, surprise = shifted(box, self.shift), self.motion.surprise(box, expected, self.box)
        if lost:  # a place that was rejected gets another look while it is uncertain, or once it looks better
            urgent = peak.strength > (
                FAINT
                if self.verdict.state is State.UNCERTAIN and self.schedule.since("guess") < 6
                else max(WEAK, self.evidence.strength / 0.9)
            )
        else:
            urgent = surprise > 0 or peak.strength < max(
                min(WEAK, 0.9 * self.evidence.strength), _SUDDEN_DROP * self.evidence.strength
            )
        routine = (
            not urgent and self.routine_checks < 2 and self.verdict.score > _SURE and self.schedule.since("doubt") > 2
        )
        granted = (urgent or not lost) and self.schedule.grants_verification(urgent)
        seen = (
            self.verifier.verify(
                frame, box, box_around(centre_of(visible), np.maximum(visible[2:], 0.6 * self.whole_size)), routine
            )
            if granted
            else None
        )
        doubt = max(lost + surprise, _DOUBT_DECAY * self.evidence.doubt)
        return replace(self._judged(box, visible, peak, seen, doubt), scale=scale)

    def _judged(
        self, box: Array, visible: Array, peak: Peak, seen: Verification | None, doubt: float, anew: bool = False
    ) -> Hypothesis:
        evidence = replace(
            self.verifier.evidence(seen, self.evidence) if seen else self.evidence, strength=peak.strength, doubt=doubt
        )
        verdict, change = judge(replace(evidence, visibility=1) if anew else evidence), 0.0
        if not (seen or self.verdict.found):  # only a verification ends a loss
            verdict = Verdict(State.LOST, min(verdict.score, self.verdict.score))
        if seen and verdict.state is not State.LOST:
            hidden = verdict.state is not State.TRACKED and not anew
            followed, fused = fuse(box, visible, self.whole_size, seen, 0 if anew else self.locator.rigidity, hidden)
            # What lies beyond the frame is unknown, so no edge moves further out.
            change, visible, box = (
                1 - float(overlap(visible, fused)),
                fused,
                self._confined(clipped(followed, self.frame_size, self.first_size, box)),
            )
        return Hypothesis(box, visible, peak, seen, evidence, verdict, change, anew=anew)

    def _reconsider(self, frame: Array, current: Hypothesis, expected: Array) -> tuple[Hypothesis, Audit | None]:
        """Search one window for a place that beats the current one."""
        found, challenged, self.challenged = current.verdict.found, self.challenged, False
        if self.verdict.found and not found:
            self.search.restart()
        self.schedule.charge(_TOKEN_COST)
        view, candidate = self.search.sweep(
            frame,
            current.box if found else box_around(centre_of(expected), self.whole_size),
            self.verifier.identity.first.palette if found else self.verifier.identity.palette,
            found,
            everywhere=not found or self._suspect,
        )
        if candidate is None:
            return current, Audit(view, None)
        rival = self._examine(frame, candidate, expected, found, thoroughly=False)
        if found and overlap(rival.box, current.box) > _SAME_BOX:
            return current, Audit(view, None)
        lead = rival.evidence.identity - rival.evidence.rivalry - current.evidence.identity
        if found and lead < 0:
            return current, Audit(
                view, rival.seen.recognition if rival.seen and not overlap(rival.box, current.box) else None
            )
        if rival.verdict.state is State.LOST or (found and lead < self._lead_needed(rival.box)):
            return current, None
        if found and not challenged:
            self.challenged = True
            self.search.revisit(rival.box)
            self.schedule.verify_soon()
            self.schedule.audit_soon()
            return current, None
        rival = self._examine(frame, rival.box, expected, found, thoroughly=True)
        return (
            rival if rival.verdict.found or rival.verdict.score > max(current.verdict.score, _GUESS) else current
        ), None

    @property
    def _suspect(self) -> bool:
        """The track was broken of late, and what it now holds is not much like the trusted views."""
        return self.evidence.identity < _RECOGNISED and self.schedule.since("loss") < _UNBROKEN[1]

    def _lead_needed(self, box: Array) -> float:
        """The longer a track has held without a doubt, the less likely it is on something else."""
        return 0 if self.search.is_home(box) else float(np.interp(self.schedule.since("doubt"), _UNBROKEN, _CLEAR_LEAD))

    def _examine(self, frame: Array, box: Array, expected: Array, found: bool, thoroughly: bool) -> Hypothesis:
        """A candidate is first shown to the tokens alone, and `thoroughly` to the segmenter too."""
        self.schedule.charge(1 if thoroughly else _TOKEN_COST)
        peak = self.locator.search(frame, box)
        if peak.strength > WEAK and overlap(located := box_around(peak.centre, box[2:]), box) > _SAME_PLACE:
            box = located
        seen = self.verifier.verify(frame, box, box if thoroughly else None)
        h = self._judged(box, box, peak, seen, 1 + (0 if found else self.motion.surprise(box, expected)), anew=True)
        return h

    def _move(self, best: Hypothesis, expected: Array) -> None:
        was_found, self.verdict = self.verdict.found, best.verdict
        if best.seen:
            self.evidence = best.evidence
        self.search.pass_time(self.motion.shift)
        if not best.verdict.found:
            if was_found or best.anew:
                self.schedule.every(0, "guess")
            self.motion.coast(halt=best.anew)
            near = best.verdict.state is State.UNCERTAIN and (best.anew or overlap(best.box, expected) > _SAME_PLACE)
            self.box = self._confined(
                best.box
                if near and best.anew
                else box_around(centre_of(best.box if near else expected), self.whole_size)
            )
            self.shift = shift_between(self.box, best.visible) if near else np.zeros(4)
            return
        leapt = self.motion.surprise(best.box, expected, self.box) > 0
        self.motion.confirm(best.peak.centre - centre_of(self.box) if was_found and not (leapt or best.anew) else None)
        if best.seen:
            self.latest = best.seen.recognition or self.latest
            self.routine_checks = 0 if best.seen.sighting and best.seen.segment else self.routine_checks + 1
            self.schedule.verified(best.change)
        if leapt and not (best.anew and was_found):
            self.search.leave_home(expected)
        if best.anew or not was_found:
            self.schedule.top_up()
        if leapt or best.anew or not was_found:
            self.schedule.verify_soon()
        if self.search.home is not None or (self._suspect and self.schedule.every(5, "audit")):
            self.schedule.audit_soon()
        self.box = best.box if best.anew else self._confined(box_around(best.peak.centre, best.box[2:]))
        self.shift = shift_between(self.box, best.visible)

    def _learn(self, frame: Array, best: Hypothesis, audit: Audit | None) -> None:
        """Nothing is learned from a target that is not found, and only its mask from one that is partly visible."""
        verifier, seen, whole = self.verifier, best.seen, best.verdict.state is State.TRACKED
        if best.evidence.doubt >= 1 or not best.verdict.found:
            verifier.identity.interrupt()
            self.schedule.every(0, "loss")
        if best.evidence.doubt >= 1 or not whole:
            self.schedule.every(0, "doubt")
        if seen and best.anew:
            verifier.forget_recent(seen)
        if seen and best.verdict.found:
            verifier.learn(seen, best.visible, whole)
        if not whole:
            return
        self.locator.get_used_to(best.peak)
        if best.scale:
            self.scale.learn(best.scale, _SCALE_RATE)
        if seen:
            edges = edges_of(best.visible)
            cut = np.minimum(edges[:2], self.frame_size - edges[2:]) < _AT_THE_BORDER * best.visible[2:].max()
            rate = np.where(
                cut.any() & (best.box[2:] < self.whole_size), _BORDER_SIZE_RATE, 1 if best.anew else _WHOLE_SIZE_RATE
            )
            self.whole_size = self.whole_size + rate * (best.box[2:] - self.whole_size)
            if 1:
                self.scale.learn(self.scale.sample(frame, self.box), _FRESH_RATE if best.anew else _VERIFIED_SCALE_RATE)
        if seen and seen.sighting:
            gap = self.config.lesson_gap * (seen.sighting.likeness >= _FAMILIAR)
            if best.evidence.contrast > _TELLING_CONTRAST and self.schedule.every(gap, "appearance"):
                verifier.appearance.learn(seen.sighting.view, best.box)
        off = float(np.hypot(*((centre_of(best.box) - best.peak.centre) / best.box[2:])))
        if self.schedule.every(
            0 if best.anew or off > 0.15 else min(2, self.config.refit_every) if seen else self.config.refit_every,
            "filters",
        ):
            self.locator.learn(
                best.peak,
                best.box,
                _FRESH_RATE if best.anew else min(self.config.rate + 0.3 * off, max(_FRESH_RATE, self.config.rate)),
            )
        if audit and self.latest and best.verdict.score > _SURE and self.search.home is None and not self._suspect:
            verifier.identity.pass_audit(self.latest, audit.distractor)
            self.search.learn(audit.view, best.box)
        if best.peak.strength > STRONG and self.schedule.is_quiet and self.config.glances:
            self.template, self.template_frames = Template(frame, self.box), self.config.glances

    def _confined(self, box: Array) -> Array:
        return confine(box, self.frame_size, self.first_size)
