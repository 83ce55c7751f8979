import numpy as np
import pytest
from clips import assert_one_line, box_text, write_images

from da_tracker import Tracker, TrackerError
from da_tracker.geometry import overlap

BALL = np.array([140, 60, 41, 41])


@pytest.fixture(scope="module")
def frames(clip):
    """A green ball that rolls over the clip: unlike a head, it has no parts that a click might mean."""
    rows, columns = np.mgrid[:180, :320]
    inside = [np.hypot(rows - 80, columns - 160 - 2 * step) <= 20 for step in range(3)]
    return [
        np.where(ball[..., None], np.uint8([20, 200, 60]), frame) for ball, frame in zip(inside, clip[0], strict=False)
    ]


def test_a_point_starts_a_target(frames):
    tracker = Tracker("fast")
    assert overlap(np.array(tracker.init(frames[0], (165, 75)).box), BALL) > 0.8
    with pytest.raises(TrackerError, match="the point 320,5 is outside the 320x180 frame"):
        tracker.correct(frames[1], (320, 5))
    assert overlap(np.array(tracker.step(frames[1]).box), np.add(BALL, (2, 0, 0, 0))) > 0.8


def test_the_command_takes_points_after_boxes(cli, frames, clip, tmp_path):
    track = "track", write_images(tmp_path, frames), "--tracker", "fast", "--box", box_text(clip[1][0])
    rows = np.loadtxt(cli(*track, "--point", "165,75@2").stdout.splitlines()[1:], delimiter=",")
    assert rows[:, :2].tolist() == [[1, 1], [2, 1], [2, 2], [3, 1], [3, 2]]
    assert overlap(rows[2, 2:6], np.add(BALL, (2, 0, 0, 0))) > 0.8
    assert_one_line(cli(*track, "--point", "1,2,3"), "is not x,y")
    assert_one_line(cli(*track, "--point", "1,999@3"), "outside")
