import numpy as np
import pytest
import supervision

from da_tracker import Result, TrackerError, TrackerGroup, to_supervision
from da_tracker.detections import pairs_of


def test_a_group_is_corrected_by_the_detections_that_fit(clip):
    frames, boxes, _ = clip
    group = TrackerGroup("fast")
    assert group.match(frames[0], [boxes[0]]) == {}
    head, other = group.add(frames[0], boxes[0]), group.add(frames[0], (150, 40, 70, 60))
    before = group.step(frames[1])
    assert group.match(frames[1], supervision.Detections.empty()) == group.match(frames[1], []) == {}
    with pytest.raises(TrackerError, match="rows of four finite numbers"):
        group.match(frames[1], [[*boxes[1], 0.9]])
    x, y, w, h = boxes[1]
    detections = supervision.Detections(np.array([[280, 0, 320, 30], [x, y, x + w, y + h]]))
    assert group.match(frames[1], detections) == {head: 1}
    assert (group.results[head].box, group.results[other]) == ((x, y, w, h), before[other])


def test_a_detection_goes_where_it_is_needed_most():
    results = {1: Result((4, 0, 10, 10), 1, True, None), 2: Result((0, 0, 10, 10), 1, True, None)}
    assert pairs_of(results, np.array([[3, 0, 10, 10], [7, 0, 10, 10]]), 0.3) == {1: 1, 2: 0}


def test_results_as_supervision_draws_them(clip):
    results = {4: Result((1, 2, 30, 40), 0.8, True, clip[2][0]), 5: Result((9, 9, 9, 9), 0.1, False, ~clip[2][0])}
    detections = to_supervision(results)
    assert (detections.xyxy.tolist(), detections.tracker_id.tolist()) == ([[1, 2, 31, 42]], [4])
    assert np.array_equal(detections.mask, [clip[2][0]])
    assert supervision.BoxAnnotator().annotate(np.zeros((180, 320, 3), np.uint8), detections)[2, 10].any()
    assert len(to_supervision(results[5])) == 0
