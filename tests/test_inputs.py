import numpy as np
import pytest
from PIL import Image

from da_tracker import Tracker, TrackerError, TrackerGroup
from da_tracker.inputs import as_frame, as_region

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


def test_the_name_follows_the_settings():
    assert Tracker().name == "da_tracker"
    assert Tracker("da", alpha="10").name == "da_tracker_da"
    assert Tracker("da", seed=2, loss="Focal").name == "da_tracker_da-loss=focal-seed=2"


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
