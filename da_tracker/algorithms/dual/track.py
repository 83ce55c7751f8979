"""Where the target was last placed, and the hypotheses on where it is now."""

from dataclasses import dataclass, field, replace

import numpy as np

from da_tracker.algorithms.dual.fusion import fuse
from da_tracker.algorithms.dual.identity import Recognition
from da_tracker.algorithms.dual.locator import MIDDLING, Peak
from da_tracker.algorithms.dual.verdict import Evidence, State, Verdict, judge
from da_tracker.algorithms.dual.verification import Verification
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
)
from da_tracker.parts.scale import ScaleSample

SAME_PLACE = 0.2
"""Boxes that overlap less are on different things."""
_SIZE_RATE, _SIZE_RATE_AT_THE_BORDER = 0.2, 0.03
_AT_THE_BORDER = 0.05
"""In the box's sides."""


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
    anew: bool
    """It comes from the search."""
    scale: ScaleSample | None = None


@dataclass
class Track:
    frame_size: Array
    first_size: Array
    box: Array
    """The followed box, centred on the filters' peak."""
    whole_size: Array
    """What a lost target is sought at. It changes slowly, so that the last sliver that was seen hardly counts."""
    shift: Array = field(default_factory=lambda: np.zeros(4))
    """From the followed box to the visible one."""
    evidence: Evidence = field(default_factory=Evidence)
    """Of the last verification."""
    recognition: Recognition | None = None
    verdict: Verdict = field(default_factory=lambda: judge(Evidence()))

    @property
    def reported(self) -> Array:
        return clipped(shifted(self.box, self.shift), self.frame_size, self.first_size)

    def weigh(self, box: Array, peak: Peak, seen: Verification | None, doubt: float, anew: bool = False) -> Hypothesis:
        """Judge a box by what was observed there, and refine it. This changes nothing."""
        evidence = replace(self.evidence, **(seen.signs if seen else {}), strength=peak.strength, doubt=doubt)
        verdict, change = judge(replace(evidence, visibility=1) if anew else evidence), 0.0
        visible = box if anew else shifted(box, self.shift)
        if not (seen or self.verdict.found):  # only a verification ends a loss
            verdict = Verdict(State.LOST, min(verdict.score, self.verdict.score))
        if seen and verdict.state is not State.LOST:
            rigidity, hidden = (0, False) if anew else (peak.rigidity, verdict.state is not State.TRACKED)
            followed, fused = fuse(box, visible, self.whole_size, seen, rigidity, hidden)
            box = clipped(followed, self.frame_size, self.first_size, allowed=box)  # what lies beyond is unknown
            visible, change = fused, 1 - float(overlap(visible, fused))
        return Hypothesis(self._confined(box), visible, peak, seen, evidence, verdict, change, anew)

    def move(self, best: Hypothesis, expected: Array) -> None:
        """A target that is not found coasts on as `expected`, unless the hypothesis is a fair guess."""
        self.verdict = best.verdict
        if best.seen:
            self.evidence, self.recognition = best.evidence, best.seen.recognition or self.recognition
        plausible = best.verdict.state is State.UNCERTAIN or best.peak.strength > MIDDLING
        guess = plausible and overlap(best.box, expected) > SAME_PLACE
        if best.anew:
            self.box = best.box
        elif best.verdict.found:
            self.place(best.peak.centre, best.box[2:])
        else:
            self.place(centre_of(best.box if guess else expected), self.whole_size)
        self.shift = shift_between(self.box, best.visible) if best.anew or best.verdict.found or guess else np.zeros(4)

    def place(self, centre: Array, size: Array) -> None:
        self.box = self._confined(box_around(centre, size))

    def learn_size(self, best: Hypothesis) -> None:
        edges, size = edges_of(best.visible), best.box[2:]
        cut = (np.minimum(edges[:2], self.frame_size - edges[2:]) < _AT_THE_BORDER * best.visible[2:].max()).any()
        rate = np.where(cut & (size < self.whole_size), _SIZE_RATE_AT_THE_BORDER, 1 if best.anew else _SIZE_RATE)
        self.whole_size = self.whole_size + rate * (size - self.whole_size)

    def _confined(self, box: Array) -> Array:
        return confine(box, self.frame_size, self.first_size)
