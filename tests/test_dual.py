"""The default tracker's behaviour, and its parts."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import fft
from threadpoolctl import threadpool_info, threadpool_limits

from da_tracker import Tracker
from da_tracker.algorithms.dual.committee import Committee
from da_tracker.algorithms.dual.correlation import CorrelationFilter, FilterConfig
from da_tracker.algorithms.dual.extent import fit_edges
from da_tracker.algorithms.dual.fitting import Fitter
from da_tracker.algorithms.dual.glance import Glance
from da_tracker.algorithms.dual.motion import Motion
from da_tracker.algorithms.dual.outline import OUTLINES, Outliner
from da_tracker.geometry import Crop, box_around, centre_of, overlap, size_of
from da_tracker.parts.peaks import centring, highest
from da_tracker.parts.scale import HISTOGRAMS, ScaleFilter
from da_tracker.runtime.loading import Runtime
from da_tracker.video.demo import demo_clip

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
    followed = ScaleFilter(Runtime().network(HISTOGRAMS), near, box).follow(nearer, box)
    assert followed[2] / box[2] == pytest.approx(zoom, abs=0.03)


@seeded
@given(*[st.integers(2, 4)] * 2, *[st.integers(8, 10)] * 2)
def test_edges_fit_a_rectangle(left, top, right, bottom):
    scores = np.zeros((12, 12), np.float32)
    scores[top:bottom, left:right] = 1
    edges = fit_edges(scores, np.array([0.25, 0.25, 0.75, 0.75]), hysteresis=0)
    assert np.allclose(12 * edges, (left, top, right, bottom), atol=0.3)


def test_a_committee_outvotes_a_confident_stray():
    boxes = np.array([[10.0, 10, 20, 20], [90, 90, 20, 20], [12, 10, 20, 24]])
    committee = Committee(3)
    votes = [committee.vote(boxes, np.array([0.6, 0.99, 0.7])) for _ in range(7)]
    assert (votes[0][0].tolist(), votes[0][1]) == ([11, 10, 20, 22], 0.7)
    assert [strays.tolist() for *_, strays in votes] == [[], [], [], [], [], [1], []]


@seeded
@given(st.integers(-6, 6), st.integers(-6, 6))
def test_a_glance_finds_an_unchanged_target_and_declines_a_changed_one(clip, x, y):
    frame, box = clip[0][0], clip[1][0]
    glance = Glance(frame, box, frames=3)
    assert np.allclose(glance.find(np.roll(frame, (y, x), (0, 1)), centre_of(box)) - centre_of(box), (x, y), atol=0.5)
    assert glance.find(frame[::-1].copy(), centre_of(box)) is None


@pytest.mark.parametrize("error", [(5, 0, -5, 0), (0, -7, 0, 7), (-4, -4, 0, 0)])
def test_outlines_mend_a_misplaced_box(error):
    frame, truth, _ = next(demo_clip())
    box = truth + 1.5 * np.array(error)
    fitter = Fitter(Outliner(Runtime().network(OUTLINES), frame, truth), outline_every=1)
    for time in range(1, 5):
        fitter.see(frame, box, box, rigid=0, time=time, busy=False)
    assert overlap(fitter.fitted(box, size_of(frame)), truth) > overlap(box, truth) + 0.03


@pytest.mark.parametrize("name", ["fast", "balanced", "accurate"])
def test_a_loose_box_stays_as_it_is_in_a_still_scene(name, clip):
    box = box_around(centre_of(clip[1][0]), 1.3 * clip[1][0, 2:])
    assert overlap(Tracker(name).track([clip[0][0]] * 60, box)[0], box).min() > 0.85


def test_a_jolt_of_the_camera_moves_the_prediction(clip):
    frame = clip[0][0]
    predicted = Motion(frame[20:160, 30:290]).predict(frame[10:150, 54:314], np.array([100.0, 60]))
    assert np.allclose(predicted, (76, 70), atol=2)


@pytest.mark.parametrize("name", ["fast", "balanced", "accurate"])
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


def test_the_box_follows_the_aspect_ratio(clip):
    frame, box = clip[0][23], clip[1][23]
    crops = [Crop(centre_of(box), np.array([160 / stretch, 160]), 240) for stretch in np.linspace(1, 1.7, 40)]
    boxes = Tracker().track([crop.cut(frame) for crop in crops], crops[0].to_patch(box))[0]
    assert overlap(boxes[-1], crops[-1].to_patch(box)) > 0.75


def test_the_callers_blas_threads_come_back(clip):
    tracker = Tracker("fast")
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        tracker.track(clip[0][:3], clip[1][0])
        assert threadpool_info() == before
