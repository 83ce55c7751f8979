"""What holds for every tracker name."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from clips import mask_overlap
from PIL import Image

from da_tracker import Tracker, TrackerError, TrackerGroup
from da_tracker.geometry import centre_of, overlap
from da_tracker.presets import NAMES

pytestmark = pytest.mark.parametrize("name", NAMES)


def assert_sane(result, frame):
    box = np.array(result.box)
    assert np.isfinite(box).all()
    assert (box[2:] > 0).all()
    assert (box[2:] <= 2 * max(frame.shape)).all()
    assert (centre_of(box) >= -1e-6).all()
    assert (centre_of(box) <= np.array(frame.shape[1::-1]) + 1e-6).all()
    assert 0 <= result.score <= 1


def test_follows_the_target_with_masks(name, clip):
    frames, boxes, masks = clip
    tracker = Tracker(name, masks=True)
    results = [tracker.init(frames[0], boxes[0]), *map(tracker.step, frames[1:])]
    assert overlap(np.array([result.box for result in results]), boxes).mean() > 0.65
    assert all(result.found for result in results)
    assert all(type(value) is float for value in results[-1].box)
    assert results[-1].mask.dtype == bool
    assert np.mean([mask_overlap(result.mask, mask) for result, mask in zip(results, masks, strict=True)]) > 0.6


def test_outlining_a_known_box_gives_its_mask_and_leaves_the_track_alone(name, clip):
    frames, boxes, masks = clip
    tracker = Tracker(name, masks=True)
    tracker.init(frames[0], boxes[0])
    outlined = tracker.outline(frames[20], boxes[20])
    assert outlined.box == tuple(boxes[20])
    assert mask_overlap(outlined.mask, masks[20]) > 0.6
    assert tracker.update(frames[1]) == tuple(Tracker(name).track(frames[:2], boxes[0])[0][1])


def test_a_second_init_repeats_the_run_whatever_the_masks_setting(name, clip):
    frames, boxes, _ = clip
    tracker = Tracker(name)
    tracker.track(frames[::-1][:3], (5, 5, 40, 60))
    again = tracker.track(frames[:8], boxes[0])[0]
    assert np.array_equal(again, Tracker(name, masks=True).track(frames[:8], boxes[0])[0])
    assert tracker.step(frames[8]).mask is None


def test_threads_disturb_neither_each_other_nor_the_caller(name, clip):
    frames, boxes, _ = clip

    def state():
        legacy = np.random.get_state()[1].tobytes()  # noqa: NPY002
        return random.getstate(), legacy, torch.get_rng_state().tolist(), torch.get_num_threads()

    def run(first):
        with torch.inference_mode() if first else torch.no_grad():
            return Tracker(name).track(frames[first : first + 5], boxes[first])[0]

    before, untouched = state(), boxes.copy()
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(run, [0, 9]))
    assert np.allclose(together, [run(0), run(9)], atol=0.01)
    assert state() == before
    assert np.array_equal(boxes, untouched)


def test_a_pickled_tracker_or_group_goes_on_with_the_same_boxes(name, clip):
    frames, boxes, _ = clip
    tracker, group = Tracker(name, masks=True), TrackerGroup(name)
    tracker.track(frames[:3], boxes[0])
    group.add(frames[2], boxes[2])
    tracker_copy, group_copy = pickle.loads(pickle.dumps((tracker, group)))
    for frame in frames[3:6]:
        assert tracker_copy.update(frame) == tracker.update(frame)
        assert group_copy.step(frame) == group.step(frame)


def test_a_group_equals_separate_runs(name, clip):
    frames, boxes, _ = clip
    starts = [boxes[0], (150, 40, 70, 60)]
    group = TrackerGroup(name)
    ids = [group.add(frames[0], box) for box in starts]
    for frame in frames[1:5]:
        results = group.step(frame)
    for target, box in zip(ids, starts, strict=True):
        assert overlap(np.array(results[target].box), Tracker(name).track(frames[:5], box)[0][-1]) > 0.9


@pytest.mark.parametrize(
    "box", [(-20.5, -10.25, 50.5, 40), (100, 20, 1, 120), (150, 90, 3, 3), (0, 0, 319, 179), (317, 177, 30, 30)]
)
def test_awkward_boxes(name, box, clip):
    frames = [frame[:179, :319] for frame in clip[0][:3]]  # odd, read-only and not contiguous
    tracker = Tracker(name, masks=True)
    assert tracker.init(frames[0], box).box == box
    for frame in frames[1:]:
        result = tracker.step(frame)
        assert_sane(result, frame)
        assert result.mask.shape == (179, 319)


def test_blank_and_noise_frames(name, clip):
    frames, boxes, _ = clip
    noise = np.random.default_rng(0).integers(0, 256, (4, *frames[0].shape), dtype=np.uint8)
    black, white = np.zeros_like(frames[0]), np.full_like(frames[0], 255)
    tracker = Tracker(name, masks=True)
    for first in frames[0], black:
        tracker.init(first, boxes[0])
        for frame in [black, black, white, white, *noise]:
            assert_sane(tracker.step(frame), frame)


def test_a_target_that_leaves_the_frame(name, clip):
    frames, boxes, _ = clip
    tracker = Tracker(name)
    tracker.init(frames[0], boxes[0])
    for shift in range(10, 170, 10):
        frame = np.pad(frames[0], ((0, 0), (0, shift), (0, 0)))[:, shift:]
        assert_sane(result := tracker.step(frame), frame)
    assert shift > boxes[0, 0] + boxes[0, 2]
    assert not result.found


def test_grey_equals_three_equal_channels(name, clip):
    frames, boxes, _ = clip
    grey = [Image.fromarray(frame).convert("L") for frame in frames[:3]]
    tracker = Tracker(name)
    assert np.array_equal(
        tracker.track(grey, boxes[0])[0], tracker.track([np.dstack([g] * 3) for g in grey], boxes[0])[0]
    )


def test_a_correction_moves_the_tracker(name, clip):
    frames, boxes, _ = clip
    tracker = Tracker(name)
    tracker.init(frames[0], boxes[0])
    assert tracker.correct(frames[20], boxes[20]).box == tuple(boxes[20])
    assert overlap(np.array(tracker.update(frames[21])), boxes[21]) > 0.6


def test_starts_from_a_mask_or_a_polygon(name, clip):
    frames, boxes, masks = clip
    x, y, w, h = boxes[0]
    tracker = Tracker(name, masks=True)
    assert np.array_equal(tracker.init(frames[0], masks[0]).mask, masks[0])
    assert mask_overlap(tracker.step(frames[1]).mask, masks[1]) > 0.6
    assert tracker.init(frames[0], [(x + w / 2, y), (x + w, y + h / 2), (x + w / 2, y + h), (x, y + h / 2)]).box == (
        x,
        y,
        w,
        h,
    )
    assert overlap(np.array(tracker.update(frames[1])), boxes[1]) > 0.6


def test_misuse_is_an_error_and_loses_nothing(name, clip):
    frames, boxes, _ = clip
    tracker = Tracker(name)
    with pytest.raises(TrackerError, match="call init"):
        tracker.step(frames[0])
    tracker.init(frames[0], boxes[0])
    with pytest.raises(TrackerError, match="from 320x180 to 320x100"):
        tracker.step(frames[1][:100])
    with pytest.raises(TrackerError, match="empty"):
        tracker.init(frames[1], (1, 1, 0, 5))
    assert overlap(np.array(tracker.update(frames[1])), boxes[1]) > 0.6
