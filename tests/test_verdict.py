"""The default tracker's decisions that need no network."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from da_tracker.algorithms.dual.identity import Identity, Signature
from da_tracker.algorithms.dual.schedule import Schedule
from da_tracker.algorithms.dual.verdict import Evidence, State, judge

seeded = settings(derandomize=True, deadline=None, max_examples=40)
SIGNS = {"strength": 1, "contrast": 1, "identity": 1, "colour": 1, "objectness": 1, "rivalry": -1, "doubt": -1}


@pytest.mark.parametrize(
    ("evidence", "state"),
    [
        (Evidence(), State.TRACKED),
        (Evidence(visibility=0.5), State.TRACKED),  # it has only become smaller
        (Evidence(visibility=0.5, strength=0.6, contrast=0.5), State.PARTLY_VISIBLE),
        (Evidence(strength=0.6, contrast=0.5), State.TRACKED),  # it has only changed its looks
        (Evidence(strength=0.4, contrast=0.2, identity=0.5, objectness=-0.5), State.UNCERTAIN),
        (Evidence(strength=0.2, contrast=0.1, identity=0.3, colour=0.6, objectness=-1.5), State.LOST),
        (Evidence(doubt=1), State.TRACKED),  # back where it was lost
        (Evidence(doubt=3, rivalry=0.1), State.UNCERTAIN),  # a known look-alike, far away
    ],
)
def test_verdicts(evidence, state):
    assert judge(evidence).state is state


@seeded
@given(st.builds(Evidence, **dict.fromkeys([*SIGNS, "visibility"], st.floats(0, 1))), st.sampled_from(list(SIGNS)))
def test_better_evidence_raises_the_score_and_found_follows_it(evidence, sign):
    verdict = judge(evidence)
    assert 0 <= verdict.score < judge(replace(evidence, **{sign: getattr(evidence, sign) + SIGNS[sign] / 20})).score
    assert verdict.found == (verdict.score > 0.5)


def verifications(schedule, change, frames=1000):
    count = 0
    for _ in range(frames):
        schedule.tick(1)
        if schedule.grants_verification(urgent=False):
            schedule.verified(change)
            count += 1
    return count


def test_the_schedule_follows_change_within_its_budget():
    assert verifications(Schedule(4, budget=1, tolerance=0.1, most_routine=0), change=0.3) == 1000
    assert verifications(Schedule(4, budget=1, tolerance=0.1, most_routine=0), change=0.01) == pytest.approx(
        1000 / 12, abs=4
    )
    schedule = Schedule(4, budget=0.2, tolerance=0.1, most_routine=0)
    assert verifications(schedule, change=0.3) == pytest.approx(200, abs=20)
    assert schedule.grants_verification(urgent=True)
    assert not Schedule(4, budget=0, tolerance=0.1, most_routine=0).grants_verification(urgent=True)


def turned(degrees):
    """An object whose similarity to another is the cosine of the angle between them."""
    direction = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    return Signature(direction[None], np.ones(1), direction)


@pytest.mark.parametrize(
    ("interrupted", "degrees", "trusted"), [(False, 40, True), (True, 40, False), (False, 70, False)]
)
def test_a_view_is_trusted_only_if_it_is_related_and_the_track_holds(interrupted, degrees, trusted):
    identity = Identity(turned(0))
    identity.pass_audit(identity.recognise(turned(degrees)), None)
    if interrupted:
        identity.interrupt()
    identity.pass_audit(identity.recognise(turned(0)), None)
    assert identity.recognise(turned(degrees)).trusted == pytest.approx(1 if trusted else np.cos(np.radians(degrees)))


def test_a_look_alike_is_remembered_until_the_caller_vouches_for_it():
    identity = Identity(turned(0))
    identity.pass_audit(identity.recognise(turned(0)), identity.recognise(turned(30)))
    assert identity.recognise(turned(30)).rivalry == pytest.approx(1 - np.cos(np.radians(30)))
    assert identity.recognise(turned(5)).rivalry == 0
    identity.vouch(turned(30))
    assert not identity.distractors
