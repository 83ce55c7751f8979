"""Each measure against values worked out by hand from its toolkit's rules, or against the toolkit."""

import numpy as np
import pytest
from got10k.utils.metrics import center_error
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

from da_tracker.evaluation import long_term, masks, metrics
from da_tracker.evaluation.comparison import compare
from da_tracker.evaluation.datasets import open_dataset
from da_tracker.evaluation.measures import summarise
from da_tracker.evaluation.results import ResultFolder, Run

BOX, NONE = [100, 100, 40, 20], [np.nan] * 4


def test_giving_no_box_does_not_improve_the_centre_error():
    truth, boxes = np.array([BOX] * 3, float), np.array([BOX, [103, 104, 40, 20], NONE])
    score = metrics.score_sequence(boxes, truth)
    assert score.centre_error == pytest.approx(center_error(np.nan_to_num(boxes), truth).mean())
    assert score.precision == pytest.approx(2 / 3)


def test_normalised_precision_measures_each_axis_in_the_true_side():
    boxes = np.array([BOX, [107, 100, 40, 20], [100, 107, 40, 20], [100, 103, 40, 20]], float)
    assert metrics.score_sequence(boxes, np.array([BOX] * 4, float)).normalised_precision == 3 / 4


def test_lasot_counts_hidden_frames_and_repeats_the_last_box():
    edge = [0, 100, 40, 20]
    truth = np.array([BOX, BOX, NONE, edge, BOX])
    boxes = np.array([BOX, NONE, BOX, [300, 9, 9, 9], [300, 9, 9, 9]])
    score = metrics.score_as_lasot(boxes, truth, np.isnan(truth[:, 0]))
    assert (score.auc, score.precision, score.normalised_precision) == pytest.approx((2 / 5 * 20 / 21, 3 / 5, 3 / 5))


def test_the_f_score_takes_the_best_threshold_and_clips_boxes_to_the_frame():
    truth = np.array([BOX, BOX, NONE, BOX, [180, 0, 20, 10]])
    boxes = np.array([BOX, BOX, BOX, [100, 100, 20, 20], [180, 0, 60, 10]], float)
    claims = long_term.claims_of(boxes, np.array([1, 0.9, 0.2, 0.6, 0.8]), truth, (200, 200))
    precision, recall = long_term.curves([[claims]]).mean(1)
    best = long_term.f_score(precision, recall).argmax()
    assert (precision[best], recall[best]) == pytest.approx((2.5 / 3, 2.5 / 4))


def test_j_and_f_of_a_shifted_square():
    true = np.zeros((100, 100), bool)
    true[20:40, 20:40] = True
    near, far, empty = np.roll(true, 2, axis=1), np.roll(true, 50, axis=1), np.zeros_like(true)
    assert masks.region_similarity(near, true) == pytest.approx(18 / 22)
    assert [masks.boundary_accuracy(mask, true) for mask in (near, far, empty)] == [1, 0, 0]  # the tolerance is 2 px
    assert masks.region_similarity(empty, empty) == masks.boundary_accuracy(empty, empty) == 1


@settings(derandomize=True, deadline=None, max_examples=40)
@given(pair=arrays(bool, (2, 3, 4), elements=st.booleans(), fill=st.nothing()))
def test_boundary_accuracy_equals_its_definition(pair):
    pair = pair.repeat(3, 1).repeat(3, 2)
    outlines = [[at for at in np.ndindex(9, 12) if np.ptp(m[at[0] :, at[1] :][:2, :2].astype(int))] for m in pair]
    if all(outlines):
        close = cdist(*outlines) <= 1
        expected = long_term.f_score(close.any(0).mean(), close.any(1).mean())
    else:
        expected = not any(outlines)
    assert masks.boundary_accuracy(*pair) == pytest.approx(float(expected))


def test_intervals_and_paired_differences(tmp_path):
    """One tracker is a little behind on every sequence: the intervals overlap, but the difference is sure."""
    shifts, lengths = np.arange(0, 24, 2), np.arange(10, 22)
    folders = {name: [ResultFolder(tmp_path / name)] for name in ("behind", "ahead")}
    for number, (shift, length) in enumerate(zip(shifts, lengths, strict=True)):
        (tmp_path / f"data/{number}").mkdir(parents=True)
        np.savetxt(tmp_path / f"data/{number}/gt.txt", [BOX] * length)
        for name, extra in ("ahead", 0), ("behind", 2):
            boxes = np.tile(np.add(BOX, [shift + extra, 0, 0, 0]), (length, 1))
            folders[name][0].save(str(number), Run(boxes, np.full(length, 0.01 * (1 + number))))
    trackers = summarise(compare(open_dataset(tmp_path / "data"), folders, {}))["trackers"]
    assert list(trackers) == ["ahead", "behind"]
    ahead, behind = trackers.values()
    aucs = [row["auc"] for row in ahead["sequences"].values()]
    error = 1.96 * np.std(aucs) / np.sqrt(len(aucs))
    assert ahead["intervals"]["auc"] == pytest.approx([ahead["auc"] - error, ahead["auc"] + error], abs=0.01)
    assert ahead["intervals"]["auc"][0] < behind["auc"]
    assert behind["differences"]["auc"]["mean"] == pytest.approx(behind["auc"] - ahead["auc"])
    assert behind["differences"]["auc"]["interval"][1] < 0
    assert ahead["fps"] == pytest.approx(lengths.sum() / (lengths * 0.01 * np.arange(1, 13)).sum())
    assert all(low <= ahead[key] <= high for key, (low, high) in ahead["intervals"].items())
