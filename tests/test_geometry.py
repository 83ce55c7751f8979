import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from da_tracker.geometry import (
    Crop,
    bounds_of,
    box_around,
    centre_of,
    confine,
    filled,
    overlap,
    resampled,
    without_specks,
)
from da_tracker.parts.sampling import Sampler

seeded = settings(derandomize=True, deadline=None, max_examples=50)
boxes = st.tuples(*[st.floats(-50, 200)] * 2, *[st.floats(0.5, 300)] * 2).map(np.array)


def test_overlap_by_hand():
    assert overlap(np.array([0, 0, 4, 2]), np.array([2, 1, 4, 2])) == pytest.approx(2 / 14)


def test_centres_by_hand():
    assert centre_of(np.array([[10, 20, 4, 7]])).tolist() == [[12, 23.5]]
    assert box_around(np.array([12, 23.5]), np.array([4, 7])).tolist() == [10, 20, 4, 7]


@seeded
@given(boxes, boxes)
def test_overlap_is_symmetric_and_bounded(a, b):
    assert 0 <= overlap(a, b) == overlap(b, a) <= 1 + 1e-9
    assert overlap(a, a) == pytest.approx(1)


@seeded
@given(boxes, boxes)
def test_a_crop_maps_boxes_there_and_back(region, box):
    crop = Crop(centre_of(region), region[2:], 64)
    assert np.allclose(crop.to_frame(crop.to_patch(box)), box)


@seeded
@given(st.floats(35, 65), st.floats(35, 65), st.floats(70, 200), st.sampled_from([48, 160]))
def test_pixels_land_where_boxes_do(x, y, side, pixels):
    box = np.array([40, 44, 20, 12])
    frame = filled(box, (100, 100)).astype(np.float32)
    crop = Crop(np.array([x, y]), np.array([side, 0.8 * side]), pixels)
    patch = crop.cut(frame)
    centroid = [np.average(np.arange(pixels) + 0.5, weights=patch.sum(axis)) for axis in (0, 1)]
    assert np.allclose(centroid, centre_of(crop.to_patch(box)), atol=0.25)
    assert np.allclose(bounds_of(crop.paste(patch, frame.shape)), box, atol=2)


@seeded
@given(boxes, boxes)
def test_confined_boxes_stay_near_the_frame(box, first):
    confined = confine(box, np.array([100, 80]), first[2:])
    assert overlap(confined, np.array([0, 0, 100, 80])) > 0
    assert np.allclose(confine(confined, np.array([100, 80]), first[2:]), confined)


@seeded
@given(boxes, st.integers(0, 99))
def test_samplers_keep_their_overlap_limits(box, seed):
    drawn = Sampler(1.0, 2.0, min_overlap=0.2, max_overlap=0.5).draw(box, 40, np.random.default_rng(seed))
    assert len(drawn) == 40
    assert ((overlap(drawn, box) >= 0.2) & (overlap(drawn, box) <= 0.5)).all()


@seeded
@given(st.integers(1, 300), st.integers(1, 300))
def test_resampling_a_ramp_gives_each_pixel_its_centre_across_the_bands(columns, rows):
    ramp = np.dstack(np.meshgrid(*[np.arange(400, dtype=np.float32) + 0.5] * 2))
    patch = resampled(ramp, (200, 150), (120, 90), (columns, rows))
    expected = np.meshgrid(140 + 120 * (np.arange(columns) + 0.5) / columns, 105 + 90 * (np.arange(rows) + 0.5) / rows)
    assert np.abs(patch - np.dstack(expected)).max() < 0.04


def test_specks_go_and_a_second_large_piece_stays():
    pieces = filled(np.array([5, 5, 30, 30]), (60, 60)) | filled(np.array([40, 40, 10, 10]), (60, 60))
    assert np.array_equal(without_specks(pieces | filled(np.array([55, 2, 3, 3]), (60, 60))), pieces)
