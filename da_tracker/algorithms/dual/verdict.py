"""From evidence to a verdict. Nothing here has state."""

import enum
import math
from dataclasses import dataclass

from da_tracker.algorithms.contract import FOUND_ABOVE

# The score is a logistic model. Its weights are round numbers near a logistic regression's on the development set.
_USUAL_ODDS = 4.2
_STRENGTH_WEIGHT, _CONTRAST_WEIGHT, _IDENTITY_WEIGHT, _COLOUR_WEIGHT = 2.5, 4.0, 2.0, 2.5
_OBJECTNESS_WEIGHT, _RIVALRY_WEIGHT, _DOUBT_WEIGHT = 1.2, 8.0, 1.7
USUAL_MATCH = 0.75
"""Contrast and identity, for a target that is tracked well."""
RECOGNISED, _STRANGER_WEIGHT = 0.6, 3.0
"""A target may change beyond recognition while it is in view. After a break, that much change is a stranger."""
OBJECTNESS = -1.5, 0.5
_BEST_RATIO = 1.1
"""Strength and colour count no further than this."""
_HOPELESS, _CLEAR = 0.15, 0.65
"""Scores. A track that is barely found may be on an occluder, which must not be learned."""
_MOSTLY_VISIBLE = 0.72
_CLEAR_VIEW = 0.8
"""A target that only gets smaller keeps its strength and contrast above this. One that gets hidden does not."""


class State(enum.Enum):
    TRACKED = enum.auto()
    PARTLY_VISIBLE = enum.auto()
    UNCERTAIN = enum.auto()
    LOST = enum.auto()


@dataclass(frozen=True)
class Evidence:
    """The defaults are those of a target that is tracked well."""

    strength: float = 1
    """The height of the filters' peak, over its usual one."""
    contrast: float = USUAL_MATCH
    """How far the box's tokens outscore their surroundings."""
    identity: float = USUAL_MATCH
    """Similarity to the trusted memory."""
    colour: float = 1
    """Agreement with the target's colours, over the usual one."""
    rivalry: float = 0
    """By how much it resembles a distractor more than the target."""
    objectness: float = 0
    """The segmenter's opinion, from absent to present as in `OBJECTNESS`, or else the tokens'."""
    visibility: float = 1
    """The visible area, over what the target had until lately."""
    doubt: float = 0
    """1 if the target was lost, and up to 2 more if it could hardly have come this far."""


@dataclass(frozen=True)
class Verdict:
    state: State
    score: float
    """The probability that the box is on the target."""

    @property
    def found(self) -> bool:
        return self.state in (State.TRACKED, State.PARTLY_VISIBLE)


def judge(evidence: Evidence) -> Verdict:
    odds = (
        _USUAL_ODDS
        + _CONTRAST_WEIGHT * (evidence.contrast - USUAL_MATCH)
        + _IDENTITY_WEIGHT * (evidence.identity - USUAL_MATCH)
        + _COLOUR_WEIGHT * (min(evidence.colour, _BEST_RATIO) - 1)
        - _RIVALRY_WEIGHT * evidence.rivalry
        + _STRENGTH_WEIGHT * (min(evidence.strength, _BEST_RATIO) - 1)
        + _OBJECTNESS_WEIGHT * evidence.objectness
        - evidence.doubt * (_DOUBT_WEIGHT + _STRANGER_WEIGHT * max(RECOGNISED - evidence.identity, 0))
    )
    score = (1 + math.tanh(odds / 2)) / 2
    if score <= FOUND_ABOVE:
        return Verdict(State.UNCERTAIN if score > _HOPELESS else State.LOST, score)
    clarity = (evidence.strength + evidence.contrast / USUAL_MATCH) / 2
    hidden = evidence.visibility < _MOSTLY_VISIBLE and clarity < _CLEAR_VIEW
    return Verdict(State.PARTLY_VISIBLE if hidden or (score < _CLEAR and evidence.doubt < 1) else State.TRACKED, score)
