import copy
import runpy

import numpy as np
import pytest
from clips import ROOT, mask_overlap
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from da_tracker import OpenCVTracker, Tracker
from da_tracker.toolkits.opencv import from_bgr


def test_opencv_style(clip):
    frames, boxes, _ = clip
    tracker = OpenCVTracker("fast")
    assert tracker.init(frames[0][..., ::-1], tuple(boxes[0])) is None
    ok, box = tracker.update(frames[1][..., ::-1])
    assert ok is True
    assert box == tuple(map(round, Tracker("fast").track(frames[:2], boxes[0])[0][1]))
    assert tracker.getTrackingScore() > 0.5
    assert tracker.update(np.zeros_like(frames[0]))[0] is False


def test_opencv_keyword_names(clip):
    frames, boxes, _ = clip
    by_name, by_place = OpenCVTracker("fast"), OpenCVTracker("fast")
    by_name.init(boundingBox=boxes[0], image=frames[0])
    by_place.init(frames[0], boxes[0])
    assert by_name.update(image=frames[1]) == by_place.update(frames[1])


@settings(max_examples=30, deadline=None, derandomize=True)
@given(arrays(st.sampled_from([np.uint8, np.uint16, np.int32]), st.tuples(*[st.integers(1, 4)] * 3)))
def test_only_the_colours_order_changes(image):
    expected = image if image.shape[2] < 3 else image[..., [2, 1, 0]]
    np.testing.assert_array_equal(from_bgr(image), expected, strict=True)


def shim(masks=False, **set_by_the_runner):
    """As pytracking builds one."""
    folder = ROOT / "integration/pytracking"
    parameters = runpy.run_path(folder / "parameter/da_tracker/fast.py")["parameters"]()
    parameters.arguments["masks"] = masks
    vars(parameters).update(set_by_the_runner)
    tracker = runpy.run_path(folder / "tracker/da_tracker/__init__.py")["get_tracker_class"]()(parameters)
    tracker.initialize_features()
    return copy.deepcopy(tracker)


@pytest.mark.parametrize(
    ("set_by_the_runner", "channels"),
    [
        ({}, [0, 1, 2]),
        ({"tracker_name": "da_tracker"}, [2, 1, 0]),
        ({"tracker_name": "da_tracker", "run_id": None}, [0, 1, 2]),
    ],
    ids=["data set", "video", "vot"],
)
def test_each_of_pytrackings_runners_gets_the_same_boxes(set_by_the_runner, channels, clip):
    frames, boxes, _ = clip
    tracker = shim(**set_by_the_runner)
    first = tracker.initialize(frames[0][..., channels], {"init_bbox": list(boxes[0])})
    output = tracker.track(frames[1][..., channels], {})
    assert first == {"target_bbox": list(boxes[0]), "object_presence_score": 1}
    assert output["target_bbox"] == Tracker("fast").track(frames[:2], boxes[0])[0][1].tolist()
    assert output["object_presence_score"] > tracker.params.get("object_presence_score_threshold")
    assert tracker.params.vot_anno_conversion_type == "preserve_area"


@pytest.mark.parametrize("masks", [False, True])
def test_pytracking_can_merge_a_new_object_with_a_tracked_one(masks, clip):
    frames, boxes, true_masks = clip
    tracker = shim(masks)
    first = tracker.initialize(frames[0], {"init_bbox": list(boxes[0]), "init_mask": None})
    assert first.keys() == tracker.track(frames[1]).keys()
    assert tracker.predicts_segmentation_mask() == ("segmentation" in first) == masks
    assert not masks or mask_overlap(first["segmentation"] > 0, true_masks[0]) > 0.5
