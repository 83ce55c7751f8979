"""When the slow networks run, and when the models are updated. Time is in frames."""

import math
from typing import Literal

import numpy as np

from da_tracker.algorithms.dual.locator import FAINT, MIDDLING, WEAK
from da_tracker.algorithms.dual.verdict import State

Event = Literal[
    "verification", "template", "filters", "scale", "appearance", "suspicion", "doubt", "break", "leap", "guess"
]
"""A doubt is a frame that is not plainly tracked. A break is a loss or a far leap. A guess is an unconfirmed place."""

STILL_FRAME = 0.4
"""A frame that a template match can follow brings little change, so it counts as this much."""
TOKEN_COST = 0.4
"""A pass of the tokens alone, in verifications."""
_GAP_STEP = 0.3, 2.0
"""The most that the gap between verifications changes at once."""
_LONGEST_GAP = 3
"""In usual gaps."""
_SAVINGS = 24
"""Verifications that the budget may hold, for a burst of change."""
_RESERVE = _SAVINGS / 3
"""Routine verifications leave this much for an emergency."""
_FRESH_START = 6
_AUDIT_GAP, _AUDIT_GAP_IN_DOUBT = 30, 3
_LOST_INCOME, _LOST_FRAMES = (2.2, 0.4), (30, 80)
"""Times the usual income, after so many frames without the target. The longer it is gone, the less a frame's delay
matters."""
_SLIGHT_DROP, _SUDDEN_DROP = 0.9, 0.7
"""Of the peak's strength since the last verification."""
_GUESS_FRAMES, _CALM_FRAMES = 6, 2


class Schedule:
    """A budget, filled with time, pays for verifications and searches."""

    def __init__(self, usual_gap: int, budget: float, tolerance: float, most_routine: int) -> None:
        """The gap is steered so that each verification corrects the box by about `tolerance` of its overlap."""
        self.longest_gap, self.income, self.tolerance = _LONGEST_GAP * usual_gap, budget, tolerance
        self.time, self.gap, self.savings = 0.0, 1.0, float(_SAVINGS * (budget > 0))
        self.next_verification, self.next_audit = 1.0, _AUDIT_GAP / 3
        self.routine, self.most_routine = 0, most_routine
        self.last_done: dict[Event, float] = {}

    def tick(self, frames: float, frames_lost: int = 0) -> None:
        self.time += frames
        income = self.income * (float(np.interp(frames_lost, _LOST_FRAMES, _LOST_INCOME)) if frames_lost else 1)
        self.savings = min(self.savings + frames * income, _SAVINGS)

    @property
    def is_quiet(self) -> bool:
        """Whether the next frame can do without a verification."""
        return self.next_verification - self.time > 1 or self.savings < _RESERVE

    @property
    def allows_routine(self) -> bool:
        """Whether one of the two networks may be enough."""
        return self.routine < self.most_routine and self.since("doubt") > _CALM_FRAMES

    def is_urgent(self, state: State, strength: float, verified_strength: float, surprise: float) -> bool:
        """A target that was found is verified when its peak leaps or fades, and a lost one when its peak recovers."""
        if state is State.UNCERTAIN and self.since("guess") < _GUESS_FRAMES:
            return strength > FAINT
        if state in (State.UNCERTAIN, State.LOST):
            stale = self.since("verification") >= _GUESS_FRAMES
            return strength > (MIDDLING if stale else max(WEAK, verified_strength / _SLIGHT_DROP))
        faded = max(min(WEAK, _SLIGHT_DROP * verified_strength), _SUDDEN_DROP * verified_strength)
        return surprise > 0 or strength < faded

    def grants_verification(self, urgent: bool) -> bool:
        granted = self.savings >= 1 if urgent else self.time >= self.next_verification and self.savings >= _RESERVE
        if granted:
            self.charge(1)
            self.note("verification")
        return granted

    def grants_search(self, found: bool, busy: bool) -> bool:
        """For a target that is found, this is an audit, which waits a little for a frame that is not `busy`."""
        if self.savings < 1 or (found and self.time < self.next_audit + _AUDIT_GAP_IN_DOUBT * busy):
            return False
        self.next_audit = self.time + _AUDIT_GAP
        return True

    def charge(self, verifications: float) -> None:
        self.savings -= verifications

    def verified(self, change: float, in_full: bool = True) -> None:
        """`change` is 1 less the overlap of the box before and after."""
        self.routine = 0 if in_full else self.routine + 1
        self.gap = float(np.clip(self.gap * np.clip(self.tolerance / (change + 1e-3), *_GAP_STEP), 1, self.longest_gap))
        self.next_verification = self.time + round(self.gap)

    def start_afresh(self) -> None:
        """A target that is found again must not pay for the search."""
        self.savings = max(self.savings, _RESERVE + _FRESH_START) if self.income else 0
        self.verify_soon()

    def verify_soon(self) -> None:
        self.gap, self.next_verification = 1, self.time + 1

    def audit_soon(self) -> None:
        self.next_audit = min(self.next_audit, self.time + _AUDIT_GAP_IN_DOUBT)

    def note(self, event: Event) -> None:
        self.last_done[event] = self.time

    def since(self, event: Event) -> float:
        return self.time - self.last_done.get(event, -math.inf)

    def every(self, gap: float, task: Event) -> bool:
        """Whether a task is due, which then counts as done."""
        if self.since(task) < gap:
            return False
        self.note(task)
        return True
