import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from da_tracker import Tracker, TrackerError, TrackerGroup, __version__
from da_tracker.geometry import overlap
from da_tracker.inputs import as_frame, as_region
from da_tracker.levels import Levels

RGB = np.random.default_rng(0).integers(0, 256, (9, 11, 3), dtype=np.uint8)
GREY = RGB[..., 0]


@pytest.mark.parametrize(
    "image",
    [
        Image.fromarray(RGB),
        Image.fromarray(RGB).convert("RGBA"),
        np.dstack([RGB, GREY]),
        RGB.astype(np.uint16) * 257,
        (RGB.astype(np.uint16) * 257).astype(">u2"),
        RGB / 255,
        np.asfortranarray(RGB),
    ],
)
def test_colour_images(image):
    assert np.array_equal(as_frame(image), RGB)


@pytest.mark.parametrize(
    "image", [GREY, GREY[..., None], Image.fromarray(GREY).convert("P"), Image.fromarray(GREY.astype(np.uint16) * 257)]
)
def test_grey_images(image):
    assert np.array_equal(as_frame(image), np.dstack([GREY] * 3))


def test_paths(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "画像 é.png")
    assert np.array_equal(as_frame(tmp_path / "画像 é.png"), RGB)
    (tmp_path / "bad.png").write_bytes((tmp_path / "画像 é.png").read_bytes()[:100])
    with pytest.raises(TrackerError, match=r"cannot read the image .*bad\.png"):
        as_frame(tmp_path / "bad.png")


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (None, "not NoneType"),
        (np.zeros((3, 9, 11), np.uint8), "shape"),
        (np.zeros((0, 4, 3), np.uint8), "shape"),
        (RGB * 1.0, "floats from 0 to 1"),
        (np.broadcast_to(np.uint8(0), (20000, 20000, 3)), "past the limit of 16384"),
    ],
)
def test_bad_images(image, message):
    with pytest.raises(TrackerError, match=message):
        as_frame(image)


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ((1, 1, 0, 4), "empty"),
        ((0.3, 0.3, 0.1, 0.3), "not fractions"),
        ((0, 0.5, 1, 0.5), "not fractions"),
        ((5, 5, -3, 4), "must be positive"),
        ((1, np.nan, 3, 4), "finite"),
        ((11, 0, 3, 4), "wholly outside the 11x9 frame"),
        ((0, 0, 1e9, 4), "times the 11x9 frame"),
        ((1, 2, 3), "neither"),
        ("1,2,3,4", "four numbers"),
        (np.zeros((9, 11), bool), "mask is empty"),
        (np.ones((5, 5), bool), "mask of the frame's shape"),
    ],
)
def test_bad_regions(box, message):
    with pytest.raises(TrackerError, match=message):
        as_region(box, RGB)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "balance"}, "did you mean 'balanced'"),
        ({"name": "da", "alpah": 3}, "did you mean 'alpha'"),
        ({"name": "da", "loss": "focl"}, "did you mean 'focal'"),
        ({"name": "da", "width": 2.5}, "whole number from 8 to 512"),
        ({"name": "da", "adaptation": "maybe"}, "true or false"),
        ({"device": "cuda:99"}, "absent"),
        ({"device": "tpu"}, "unknown device"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(TrackerError, match=message):
        Tracker(**arguments)


def test_images_up_to_the_limit_pass_pillows_own(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 20)  # as its default is to a frame of 16,384 pixels a side
    for name in "large.png", "large.tif":
        Image.fromarray(RGB).save(tmp_path / name, compression="tiff_lzw")
        assert np.array_equal(as_frame(tmp_path / name), RGB)
    assert Image.MAX_IMAGE_PIXELS == 20


def test_deep_frames_track_as_their_8_bit_form_does(clip):
    frames, boxes, _ = clip
    grey = [frame[..., 1] for frame in frames]
    deep = [(477 + 40 * index + frame * (99 / 255)).astype(np.uint16) for index, frame in enumerate(grey)]
    for frame in deep:
        frame[5, 5], frame[9, 9] = 65535, 0
    plain, tracked = (Tracker("fast").track(images, boxes[0])[0] for images in (grey, deep))
    assert overlap(tracked, boxes).mean() > overlap(plain, boxes).mean() - 0.04 > 0.6
    group = TrackerGroup("fast")
    group.add(Image.fromarray(deep[0].astype(np.int32)), boxes[0])
    assert np.allclose([group.step(Image.fromarray(frame.astype(np.int32)))[1].box for frame in deep[1:]], tracked[1:])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(-9000, 50000), st.integers(60, 3000), st.integers(-400, 400))
def test_deep_frames_keep_their_brightness(clip, level, span, drift):
    """Whatever the level does, and when something hotter than the whole scene comes in."""
    scene = (clip[0][0][..., 1] * (span / 255)).astype(np.int32) + level
    first = as_frame(scene, levels := Levels()).astype(int)
    assert np.ptp(first) == 255
    later = scene + drift
    later[:20, :20] += 2 * span
    second = as_frame(later, pickle.loads(pickle.dumps(levels)))
    assert np.abs(second - first)[30:].mean() < 12


def test_the_name_follows_the_settings():
    assert Tracker().name.startswith(f"da_tracker-{__version__}-")
    assert Tracker("da", alpha="10").name == Tracker("da").name
    assert Tracker("da", seed=2, loss="Focal").name.startswith(f"da_tracker_da-loss=focal-seed=2-{__version__}-")


def test_targets_come_and_go(clip, monkeypatch):
    frames, boxes, _ = clip
    group = TrackerGroup("fast")
    assert group.step(frames[0]) == {}
    first = group.add(frames[0], boxes[0])
    group.step(frames[1])
    second = group.add(frames[1], (150, 40, 70, 60))
    assert list(group.step(frames[2])) == [first, second]
    with pytest.raises(TrackerError, match="size changed"):
        group.step(frames[3][:50])
    group.remove(first)
    assert list(group.step(frames[3])) == [second]
    assert group.correct(second, frames[3], boxes[3]).box == tuple(boxes[3])
    with pytest.raises(TrackerError, match="no target 1"):
        group.remove(first)
    monkeypatch.setattr("da_tracker.group.MAX_TARGETS", 1)
    with pytest.raises(TrackerError, match="past the limit"):
        group.add(frames[3], boxes[3])
