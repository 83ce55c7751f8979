import copy
import runpy

import numpy as np
from clips import ROOT

from da_tracker import OpenCVTracker, Tracker


def test_opencv_style(clip):
    frames, boxes, _ = clip
    tracker = OpenCVTracker("fast")
    assert tracker.init(frames[0][..., ::-1], tuple(boxes[0])) is None
    ok, box = tracker.update(frames[1][..., ::-1])
    assert ok is True
    assert box == tuple(map(round, Tracker("fast").track(frames[:2], boxes[0])[0][1]))
    assert tracker.getTrackingScore() > 0.5
    assert tracker.update(np.zeros_like(frames[0]))[0] is False


def test_pytracking_shim(clip):
    frames, boxes, _ = clip
    shim = ROOT / "integration/pytracking"
    parameters = runpy.run_path(shim / "parameter/da_tracker/fast.py")["parameters"]()
    parameters.visualization = parameters.get("visualization", True)
    tracker = copy.deepcopy(runpy.run_path(shim / "tracker/da_tracker/__init__.py")["get_tracker_class"]()(parameters))
    assert tracker.initialize(frames[0], {"init_bbox": list(boxes[0])}) == {}
    output = tracker.track(frames[1], {})
    assert output["target_bbox"] == Tracker("fast").track(frames[:2], boxes[0])[0][1].tolist()
    assert output["object_presence_score"] > 0.55
