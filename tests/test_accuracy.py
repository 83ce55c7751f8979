"""Fails when a tracker gets worse on real footage. The floors leave room for another machine's rounding."""

import numpy as np
import pytest

from da_tracker import Tracker
from da_tracker.evaluation.datasets import open_dataset
from da_tracker.evaluation.metrics import score_sequence

SHORT_SEQUENCES = ["Crossing", "Deer", "DragonBaby", "Football1", "davis_car-shadow", "uav_wakeboard7", "vot_ball1"]


@pytest.mark.parametrize(
    ("name", "floor"),
    [("fast", 0.72), ("balanced", 0.76), ("accurate", 0.78), ("da", 0.5), ("cavt", 0.55)],
)
def test_accuracy_on_real_footage_does_not_drop(name, floor, shared):
    aucs = []
    for sequence in open_dataset(shared / "sequences").sequences:
        if sequence.name in SHORT_SEQUENCES:
            truth = sequence.truth()
            aucs.append(score_sequence(Tracker(name).track(sequence.source().read(0), truth[0])[0], truth).auc)
    assert len(aucs) == len(SHORT_SEQUENCES)
    assert np.mean(aucs) > floor
