"""Fails when a tracker gets worse on real footage: each floor is about 0.02 under what was measured."""

from itertools import islice

import numpy as np
import pytest

from da_tracker import Tracker
from da_tracker.evaluation.datasets import open_dataset
from da_tracker.evaluation.metrics import score_sequence

SHORT = ["Crossing", "Deer", "DragonBaby", "Football1", "davis_car-shadow", "uav_wakeboard7", "vot_ball1"]
TURNING_CAR, ABSENCES, LONG = "davis_car-turn", "tld_pedestrian2", "Car4"
HARDER = [*SHORT, TURNING_CAR, ABSENCES, LONG, "Jogging-2", "Lemming"]
MOST_FRAMES = 700


def run(shared, name, sequence_name):
    sequences = (one for folder in ("sequences", "more-sequences") for one in open_dataset(shared / folder).sequences)
    sequence = next(one for one in sequences if one.name == sequence_name)
    tracker, truth, frames = (
        Tracker(name),
        sequence.truth()[:MOST_FRAMES],
        islice(sequence.source().read(0), MOST_FRAMES),
    )
    results = [tracker.init(next(frames), truth[0]), *map(tracker.step, frames)]
    auc = score_sequence(np.array([result.box for result in results]), truth).auc
    return auc, np.array([result.found for result in results]), np.isnan(truth[:, 0])


@pytest.mark.parametrize(
    ("name", "sequences", "floor"),
    [
        ("fast", HARDER, 0.72),
        ("balanced", HARDER, 0.768),
        ("accurate", [*SHORT, TURNING_CAR], 0.8),
        ("da", SHORT, 0.676),
        ("cnn-svm", SHORT, 0.653),
        ("cavt", SHORT, 0.661),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_accuracy_on_real_footage_does_not_drop(name, sequences, floor, shared):
    assert np.mean([run(shared, name, sequence)[0] for sequence in sequences]) > floor


def test_a_turning_car_keeps_its_whole_box(shared):
    assert run(shared, "balanced", TURNING_CAR)[0] > 0.86


def test_absences_are_reported_and_survived(shared):
    auc, found, absent = run(shared, "balanced", ABSENCES)
    assert found[absent].mean() < 0.35
    assert found[~absent].mean() > 0.97
    assert auc > 0.69
