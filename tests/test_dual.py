"""The default tracker's behaviour, and its parts."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from clips import mask_overlap
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import fft
from skimage import data
from threadpoolctl import threadpool_info, threadpool_limits

from da_tracker import Tracker
from da_tracker.algorithms.dual.correlation import CorrelationFilter, FilterConfig
from da_tracker.algorithms.dual.extent import fit_edges
from da_tracker.algorithms.dual.motion import Motion
from da_tracker.algorithms.dual.schedule import Schedule
from da_tracker.algorithms.dual.template import Template
from da_tracker.geometry import Crop, bounds_of, box_around, centre_of, overlap
from da_tracker.networks.catalogue import HISTOGRAMS
from da_tracker.parts.peaks import centring, highest
from da_tracker.parts.scale import ScaleFilter
from da_tracker.runtime import blas
from da_tracker.runtime.loading import Runtime
from da_tracker.video.demo import demo_clip

PRESETS = ["fast", "balanced", "accurate"]
seeded = settings(derandomize=True, deadline=None, max_examples=15)


@seeded
@given(st.integers(-4, 4), st.integers(-4, 4))
def test_a_filter_peaks_at_the_shift(x, y):
    features, size = np.random.default_rng(0).normal(size=(8, 32, 32)).astype(np.float32), np.full(2, 0.25)
    correlation = CorrelationFilter(FilterConfig(6, 0.1, 1), features, size, capacity=1)
    correlation.store(0, correlation.encode(np.roll(features, 2, axis=2)), np.array([2 / 32, 0]))
    correlation.fit(np.ones(1), size, steps=20)
    spectrum = correlation.respond(correlation.encode(np.roll(features, (y, x), axis=(1, 2))))
    assert np.allclose(highest(fft.irfft2(spectrum * centring(32)))[0] - 16, (x, y), atol=0.3)


@seeded
@given(zoom=st.floats(0.92, 1.08))
def test_the_scale_filter_measures_a_zoom(zoom, clip):
    frame, box = clip[0][0], clip[1][0]
    near, nearer = (Crop(centre_of(box), np.full(2, 100 / z), 100).cut(frame) for z in (1, zoom))
    box = box_around(np.full(2, 50.0), box[2:])
    followed = ScaleFilter(Runtime().network(HISTOGRAMS), near, box).estimate(nearer, box).box
    assert followed[2] / box[2] == pytest.approx(zoom, abs=0.03)


@seeded
@given(*[st.integers(2, 4)] * 2, *[st.integers(8, 10)] * 2)
def test_edges_fit_a_rectangle(left, top, right, bottom):
    scores = np.zeros((12, 12), np.float32)
    scores[top:bottom, left:right] = 1
    edges = fit_edges(scores, np.array([0.25, 0.25, 0.75, 0.75]), hysteresis=0)
    assert np.allclose(12 * edges, (left, top, right, bottom), atol=0.3)


@seeded
@given(st.integers(-6, 6), st.integers(-6, 6))
def test_a_template_finds_an_unchanged_target_and_declines_a_changed_one(clip, x, y):
    frame, box = clip[0][0], clip[1][0]
    template, centre = Template(frame, box), centre_of(box)
    assert np.allclose(template.find(np.roll(frame, (y, x), (0, 1)), centre) - centre, (x, y), atol=0.5)
    assert template.find(frame[::-1].copy(), centre) is None


@pytest.mark.parametrize("name", PRESETS)
def test_a_loose_box_stays_as_it_is_in_a_still_scene(name, clip):
    box = box_around(centre_of(clip[1][0]), 1.3 * clip[1][0, 2:])
    assert overlap(Tracker(name).track([clip[0][0]] * 60, box)[0], box).min() > 0.85


def test_a_jolt_of_the_camera_moves_the_prediction(clip):
    frame = clip[0][0]
    predicted = Motion(frame[20:160, 30:290]).predict(frame[10:150, 54:314], np.array([100.0, 60]))
    assert np.allclose(predicted, (76, 70), atol=2)


@pytest.mark.parametrize("name", PRESETS)
def test_a_target_that_vanishes_is_missed_and_then_found_elsewhere(name):
    frames, boxes, _ = zip(*demo_clip(80), strict=True)
    tracker = Tracker(name)
    tracker.track(frames[:8], boxes[0])
    empty = frames[7].copy()
    empty[:, :250] = frames[70][:, :250]
    assert not any(tracker.step(empty).found for _ in range(10))
    result = [tracker.step(frame) for frame in frames[65:]][-1]
    assert result.found
    assert overlap(np.array(result.box), boxes[-1]) > 0.6


def test_the_search_slows_down_for_a_target_that_stays_away_but_never_stops():
    schedule, searched = Schedule(5, 0.4, 0.16, 2), []
    for frames_lost in range(1, 301):
        schedule.tick(1, frames_lost)
        searched.append(schedule.grants_search(found=False, busy=False))
        schedule.charge(searched[-1])
    assert all(searched[:30])
    assert 0.1 < np.mean(searched[-100:]) < 0.25


def test_the_box_follows_the_aspect_ratio(clip):
    frame, box = clip[0][23], clip[1][23]
    crops = [Crop(centre_of(box), np.array([160 / stretch, 160]), 240) for stretch in np.linspace(1, 1.7, 40)]
    boxes = Tracker().track([crop.cut(frame) for crop in crops], crops[0].to_patch(box))[0]
    assert overlap(boxes[-1], crops[-1].to_patch(box)) > 0.75


def scene(*placed, backdrop=data.coffee):
    """The demo's target, pasted on a photograph at each (x, y, zoom). Returns the frame and the first one's box."""
    frame, _, mask = next(demo_clip(1))
    picture, boxes = cv2.resize(backdrop(), (480, 320)), []
    for x, y, zoom in placed:
        crop = Crop(centre_of(bounds_of(mask)) + (np.array([240, 240]) - (x, y)) / zoom, np.full(2, 480 / zoom), 480)
        own = crop.cut(np.pad(mask[1:-1, 1:-1], 1).view(np.uint8))[:320] > 0
        picture[own] = crop.cut(frame)[:320][own]
        boxes.append(bounds_of(own))
    return picture, boxes[0] if boxes else None


def holds(result, box):
    return result.found and overlap(np.array(result.box), box) > 0.6


@pytest.mark.parametrize("zoom", [0.4, 1.5])
def test_a_target_that_returns_at_another_size_is_held_within_15_frames(zoom):
    tracker, (before, box), (after, later_box) = Tracker(), scene((100, 100, 0.75)), scene((360, 200, zoom))
    tracker.track([before] * 5, box)
    assert not any(tracker.step(frame).found for frame in [scene()[0]] * 15)
    assert holds([tracker.step(after) for _ in range(15)][-1], later_box)


def test_a_scene_cut_is_survived():
    tracker, (before, box), (after, later_box) = (
        Tracker(),
        scene((90, 90, 0.7)),
        scene((380, 220, 0.7), backdrop=data.rocket),
    )
    tracker.track([before] * 5, box)
    assert holds([tracker.step(after) for _ in range(8)][-1], later_box)


def test_a_target_that_leaves_by_an_edge_comes_back_whole():
    tracker = Tracker()
    tracker.init(*scene((130, 160, 0.8)))
    results = [tracker.step(scene((x, 160, 0.8))[0]) for x in [*range(120, -150, -10), *range(-150, 140, 10)]]
    assert not any(result.found for result in results[22:32])
    assert results[-1].found
    assert overlap(np.array(results[-1].box), scene((130, 160, 0.8))[1]) > 0.8


def test_an_occluder_does_not_teach_a_fragment():
    frame, box = scene((240, 160, 0.8))
    tracker = Tracker()
    tracker.init(frame, box)
    for share in [*np.linspace(0, 1, 12), 1, 1, 1, *np.linspace(1, 0, 12), 0, 0, 0, 0, 0, 0]:
        hidden = frame.copy()
        hidden[:, : int(box[0] + share * box[2])] = data.brick()[:320, : int(box[0] + share * box[2]), None]
        result = tracker.step(hidden)
    assert overlap(np.array(result.box), box) > 0.8


def test_a_box_on_a_face_stays_off_the_rest_of_the_person():
    photograph, face = data.astronaut(), np.array([178.0, 70, 92, 108])
    crops = [Crop(np.array([256 + 3.0 * step, 256]), np.full(2, 512 / 1.01**step), 384) for step in range(30)]
    boxes = Tracker().track([crop.cut(photograph) for crop in crops], crops[0].to_patch(face))[0]
    assert overlap(boxes[-1], crops[-1].to_patch(face)) > 0.7


@pytest.mark.parametrize("name", PRESETS[:2])
def test_a_ball_of_a_few_pixels_is_followed_through_its_bounces(name):
    frames, boxes = [], []
    for step in range(90):
        x, y = 24 + abs(4 * step % 208 - 104), 40 + abs((3 * step + 30) % 280 - 140)
        frame = np.full((210, 160, 3), (144, 72, 17), np.uint8)
        frame[y - 6 : y + 10, 20:24], frame[y - 8 : y + 8, 131:135] = (213, 130, 74), (92, 186, 92)
        frame[y : y + 4, x : x + 3] = 236
        frames.append(frame)
        boxes.append((x, y, 3, 4))
    errors = np.hypot(*(centre_of(Tracker(name).track(frames, boxes[0])[0]) - centre_of(np.array(boxes))).T)
    assert np.mean(errors < 4) > 0.9


@pytest.mark.parametrize(("name", "gain"), [("fast", 0.02), ("balanced", 0.1)])
def test_a_correction_teaches_its_mask(name, gain, clip):
    frames, boxes, masks = clip
    left = masks[1] & (np.arange(masks[1].shape[1]) < centre_of(boxes[1])[0])
    left[:, int(boxes[1][0] + boxes[1][2]) - 2 :] = masks[1][:, int(boxes[1][0] + boxes[1][2]) - 2 :]  # the same bounds
    overlaps = []
    for region in bounds_of(left), left:
        tracker = Tracker(name, masks=True)
        tracker.init(frames[0], boxes[0])
        tracker.correct(frames[1], region)
        overlaps.append(mask_overlap(tracker.step(frames[1]).mask, left))
    assert overlaps[1] > overlaps[0] + gain


def test_blas_has_one_thread_during_a_call_and_the_callers_after_it():
    def counts():
        return {one["num_threads"] for one in threadpool_info() if one["internal_api"] == "openblas"}

    with threadpool_limits(2, "blas"):
        with blas.one_thread():
            assert counts() == {1}
        assert counts() == {2}
        with ThreadPoolExecutor(1) as pool:  # as a group's targets, or a server's requests, run
            assert pool.submit(blas.one_thread()(counts)).result() == {1}
        assert counts() == {2}
        with threadpool_limits(1, "blas"):
            assert counts() == {1}
