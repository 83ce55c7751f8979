"""Decides whether what the search finds beats the current track: when that is lost, and in audits when it is not."""

from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np

from da_tracker.algorithms.dual.identity import Recognition
from da_tracker.algorithms.dual.locator import WEAK, Locator
from da_tracker.algorithms.dual.motion import Motion
from da_tracker.algorithms.dual.schedule import TOKEN_COST, Schedule
from da_tracker.algorithms.dual.search import Search
from da_tracker.algorithms.dual.track import SAME_PLACE, Hypothesis, Track
from da_tracker.algorithms.dual.verdict import RECOGNISED, State
from da_tracker.algorithms.dual.verification import Verifier
from da_tracker.algorithms.dual.views import View
from da_tracker.geometry import Array, box_around, centre_of, intersection, overlap, scaled

_SAME_BOX = 0.45
"""A candidate that overlaps the track less may be the whole of which that is a fragment."""
_CLEAR_LEAD, _UNBROKEN = (0.13, 0.22), (20, 100)
"""By how much a rival must be more like the trusted views, twice running, to take over from a track that has held
for so many frames."""
_FAIR_GUESS = 0.25
"""A candidate with this score is reported and followed up, though it is not found."""
_HOME_FRAMES, _HOME_SIZE, _HOME_LEAD = 24, 3, -0.05
"""After a leap, which may have been to a look-alike, the place that was left is watched, and preferred."""
_TAKEN_AUDITS, _TAKEN_FRAMES, _TAKEN_RIVALRY = 3, 120, 0.15
"""A candidate where a look-alike stood counts as that much of a rival, and less as the frames pass."""
_SAME_SIZE, _KNOWN_SIZE_HANDICAP = 0.8, 0.9
_SUSPECT_GAP = 5


@dataclass(frozen=True)
class Audit:
    """What a search saw while the track held."""

    view: View
    distractor: Recognition | None = None


@dataclass
class Redetector:
    search: Search
    locator: Locator
    verifier: Verifier
    motion: Motion
    schedule: Schedule
    challenged: bool = False
    home: Array | None = None
    taken: deque[tuple[float, Array]] = field(default_factory=lambda: deque(maxlen=_TAKEN_AUDITS))
    """When, and where in the scene, look-alikes stood beside the target."""

    def reconsider(
        self, frame: Array, track: Track, current: Hypothesis, expected: Array
    ) -> tuple[Hypothesis, Audit | None]:
        """Search one window. Returns the better hypothesis, and the audit if the current one has passed it."""
        self.schedule.charge(TOKEN_COST)
        if current.verdict.found:
            return self._audit(frame, track, current)
        if track.verdict.found:
            self.restart()
        box = box_around(centre_of(expected), track.whole_size)
        _, candidate = self.search.sweep(frame, box, self.verifier.identity.palette, held=False, everywhere=True)
        if (
            candidate is not None
            and (rival := self._examine(frame, track, candidate, expected)).verdict.state is not State.LOST
        ):
            rival = self._examine(frame, track, rival.box, expected, thoroughly=True)
            if rival.verdict.score > max(current.verdict.score, _FAIR_GUESS):
                return rival, None
        return current, None

    def watch(self, track: Track, left: Array | None) -> None:
        """Call after each frame in which the target was found, with the place that it has just leapt from, if any."""
        if self.home is not None:
            self.home = (
                self.home + np.r_[self.motion.shift, 0, 0] if self.schedule.since("leap") < _HOME_FRAMES else None
            )
        if left is not None and self.home is None:
            self.home = left
            self.schedule.note("leap")
        if self.home is not None or (self._suspects(track) and self.schedule.every(_SUSPECT_GAP, "suspicion")):
            self.schedule.audit_soon()

    def learn(self, audit: Audit, box: Array, own: Recognition) -> None:
        self.verifier.identity.pass_audit(own, audit.distractor)
        self.search.learn(audit.view, box)
        self.taken.append(
            (self.schedule.time, self.search.look_alikes(audit.view, box) - np.r_[self.motion.travel, 0, 0])
        )

    def restart(self) -> None:
        self.challenged, self.home = False, None
        self.search.restart()

    def _audit(self, frame: Array, track: Track, current: Hypothesis) -> tuple[Hypothesis, Audit | None]:
        challenged, self.challenged, suspect = self.challenged, False, self._suspects(track)
        if self.home is not None and not challenged:
            self.search.lead = self.home
        view, candidate = self.search.sweep(
            frame, current.box, self.verifier.identity.first.palette, held=True, everywhere=suspect
        )
        passable = not suspect and self.home is None
        rival = None if candidate is None else self._examine(frame, track, candidate, None)
        if rival is None or rival.seen is None or overlap(rival.box, current.box) > _SAME_BOX:
            return current, Audit(view) if passable else None
        lead = rival.evidence.identity - rival.evidence.rivalry - current.evidence.identity
        if lead < 0 and passable:
            return current, Audit(view, None if intersection(rival.box, current.box) else rival.seen.recognition)
        needed = float(np.interp(self.schedule.since("break"), _UNBROKEN, _CLEAR_LEAD))
        if rival.verdict.state is State.LOST:
            return current, None
        if self.home is not None and intersection(scaled(self.home, _HOME_SIZE), rival.box):
            self.home, needed = rival.box, _HOME_LEAD
        if lead < needed:
            return current, None
        if not challenged:
            self.challenged = True
            self.search.restart(lead=rival.box)
            self.schedule.verify_soon()
            self.schedule.audit_soon()
        elif (rival := self._examine(frame, track, rival.box, None, thoroughly=True)).verdict.found:
            self.restart()
            return rival, None
        return current, None

    def _examine(
        self, frame: Array, track: Track, box: Array, expected: Array | None, thoroughly: bool = False
    ) -> Hypothesis:
        """A candidate is first shown to the tokens alone, and `thoroughly` to the segmenter too."""
        self.schedule.charge(1 if thoroughly else TOKEN_COST)
        peak = self.locator.search(frame, box)
        known = box_around(centre_of(box), track.whole_size)
        rough = not thoroughly and overlap(known, box) < _SAME_SIZE  # a blob's size is, so the known one is preferred
        bar = max(WEAK, _KNOWN_SIZE_HANDICAP * peak.strength)
        if rough and (other := self.locator.search(frame, known)).strength > bar:
            box, peak = known, other
        if peak.strength > WEAK and overlap(located := box_around(peak.centre, box[2:]), box) > SAME_PLACE:
            box = located
        seen = self.verifier.verify(frame, box, box if thoroughly else None)
        seen = replace(seen, signs=seen.signs | {"rivalry": max(seen.signs["rivalry"], self._rivalry_at(box))})
        return track.weigh(
            box, peak, seen, 1 + (0 if expected is None else self.motion.surprise(box, expected)), anew=True
        )

    def _rivalry_at(self, box: Array) -> float:
        in_scene = box - np.r_[self.motion.travel, 0, 0]
        times = [
            time for time, places in self.taken if (intersection(places, in_scene) > SAME_PLACE * box[2:].prod()).any()
        ]
        return _TAKEN_RIVALRY * max(1 - (self.schedule.time - max(times, default=-np.inf)) / _TAKEN_FRAMES, 0)

    def _suspects(self, track: Track) -> bool:
        """The track was broken of late, and what it now holds is not much like the trusted views."""
        return track.evidence.identity < RECOGNISED and self.schedule.since("break") < _UNBROKEN[1]
