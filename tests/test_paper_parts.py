"""The papers' equations, against values worked out separately."""

import numpy as np
import pytest
import torch
from clips import mask_overlap
from torch.nn import functional
from torchvision.ops import roi_align

from da_tracker import Tracker
from da_tracker.algorithms.cnn_svm.svm import OnlineSvm
from da_tracker.algorithms.cnn_svm.view import View
from da_tracker.algorithms.da import channels
from da_tracker.algorithms.da.head import ConvDa, Head
from da_tracker.algorithms.da.loss import Loss
from da_tracker.algorithms.da.memory import Memory
from da_tracker.algorithms.da.regression import BoxRegressor
from da_tracker.geometry import Crop, box_around, centre_of, filled, overlap
from da_tracker.networks import catalogue
from da_tracker.parts.roi import RoiMap
from da_tracker.parts.sampling import Sampler
from da_tracker.parts.separation import core_likelihood, grow, target_mask, threshold_weights
from da_tracker.parts.silhouette import Silhouette
from da_tracker.runtime.loading import Runtime


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_equations_2_4_and_5():
    p = np.array([0.1, 0.5, 0.9])
    assert np.allclose(Loss().factor(p), [0.997762, 0.622459, 0.130108], atol=1e-5)  # the logistic of 6.1, 0.5, -1.9
    assert np.allclose(Loss("focal", nu=2).factor(p), [0.81, 0.25, 0.01])
    assert (Loss("cross-entropy").factor(p) == 1).all()


def test_equation_1():
    gradients = np.array([[[1.0, -3, 0.5], [-1, -1, 0.5]]])
    assert channels.importance(gradients).tolist() == [0, 2, 0.5]
    assert channels.select(gradients, 2).tolist() == [1, 2]


def test_adaptation_finds_the_channels_that_tell_the_classes_apart(random):
    positives, negatives = random.normal(0, 0.15, (2, 96, 3, 3, 8)).astype(np.float32)
    positives[..., 2] += 0.2
    positives[..., 5] -= 0.2
    conv_da = ConvDa(8)
    for _ in range(50):
        conv_da.descend(positives, negatives, Loss("cross-entropy"), 0.003)
    assert channels.select(conv_da.background_gradients(negatives), 2).tolist() == [2, 5]


@pytest.mark.parametrize(
    ("loss", "factor"),
    [
        (Loss(), lambda p: 1 / (1 + torch.exp(10 * (0.2 - (1 - p) ** 2)))),
        (Loss("focal", nu=2), lambda p: (1 - p) ** 2),
        (Loss("cross-entropy"), lambda p: 1),
    ],
)
def test_the_head_learns_as_three_convolutions_do_in_torch(loss, factor, random):
    head, x = Head(4, 5, random), random.normal(size=(9, 3, 3, 4)).astype(np.float32)
    layers = [
        [torch.tensor(part, requires_grad=True) for part in layer]
        for layer in zip(head.kernels, head.biases, strict=True)
    ]

    def odds():
        y = torch.tensor(x).permute(0, 3, 2, 1)
        for index, ((kernel, bias), shape) in enumerate(zip(layers, [(3, 1), (1, 3), (1, 1)], strict=True)):
            y = functional.conv2d(
                y.relu() if index else y, kernel.view(*shape, -1, len(bias)).permute(3, 2, 0, 1), bias
            )
        return y.flatten()

    groups = [{"params": layer, "lr": rate} for layer, rate in zip(layers, [0.01, 0.01, 0.1], strict=True)]
    optimiser, untrained = torch.optim.SGD(groups, momentum=0.9, weight_decay=5e-4), head.score(x)
    for _ in range(5):
        head.descend(x[:3], x[3:], loss, 0.01)
        p_true = (torch.tensor([1] * 3 + [-1] * 6) * odds()).sigmoid()
        optimiser.zero_grad()
        (-p_true.log() * factor(p_true)).sum().backward()
        optimiser.step()
    assert np.allclose(head.score(x), odds().detach(), atol=1e-4)
    assert np.abs(head.score(x) - untrained).max() > 0.3


def test_a_short_update_draws_from_the_latest_frames_alone(random):
    memory = Memory(frames=4)
    for frame in range(6):
        memory.add(np.full(frame + 1, frame))
    assert set(memory.draw(20, 2, random)) == {4, 5}
    assert set(memory.draw(20, 100, random)) == {2, 3, 4, 5}


SQUARE = Crop(np.full(2, 80.0), np.full(2, 160.0), 160)


def test_roi_align_equals_torchvisions_where_a_bin_is_within_a_cell(random):
    features = random.normal(size=(20, 20, 3)).astype(np.float32)
    boxes = np.array([[30.0, 40, 60, 50], [55.5, 20.2, 44, 70]])
    inner = box_around(centre_of(boxes), 0.9 * boxes[:, 2:])
    corners = torch.tensor(np.c_[inner[:, :2], inner[:, :2] + inner[:, 2:]] + 3.5, dtype=torch.float32)
    theirs = roi_align(torch.tensor(features).permute(2, 0, 1)[None], [corners], 7, 1 / 8, 1, aligned=True)
    ours = RoiMap(SQUARE, features, np.full(2, 56.0), 7).sample(boxes)
    assert np.allclose(ours, theirs.permute(0, 2, 3, 1), atol=1e-4)


def test_a_wider_bin_reaches_further_along_its_own_axis():
    features = np.zeros((20, 20, 1), np.float32)
    features[10, 12] = 1  # two cells right of the bin's centre, where a bilinear sample would miss it
    for size, expected in ((32, 8), 2 / 16), ((8, 32), 0):
        box = box_around(np.full(2, 80.5), np.array(size) / 0.9)
        assert RoiMap(SQUARE, features, box[2:], 1).sample(box[None]).item() == pytest.approx(expected, abs=1e-5)


def test_spreading_is_the_gradient_of_sampling(random):
    features, boxes = random.normal(size=(20, 20, 2)), np.array([[10.0, 20, 120, 90], [30, 30, 110, 100]])
    roi_map, values = RoiMap(SQUARE, features, boxes[0, 2:], 3), random.normal(size=(2, 3, 3, 2))
    assert np.vdot(roi_map.sample(boxes), values) == pytest.approx(np.vdot(features, roi_map.spread(boxes, values)))


def test_the_exported_saliency_equals_back_propagation(clip, random):
    patch = Crop(centre_of(clip[1][0]), 1.5 * clip[1][0, 2:], 72).cut(clip[0][0])[None]
    weights = random.normal(size=(1, 9, 9, 512)).astype(np.float32)
    pixels = torch.tensor(patch, dtype=torch.float32, requires_grad=True)
    (features,) = Runtime().module(catalogue.stages(catalogue.RESNET))(pixels)
    features.backward(torch.tensor(weights[..., : features.shape[-1]]))
    (saliency,) = Runtime().network(catalogue.saliency(catalogue.RESNET, 9))(patch, weights)
    assert np.corrcoef(saliency.ravel(), pixels.grad.abs().amax(-1).ravel())[0, 1] > 0.999


def test_box_regression_undoes_a_shift(random):
    truth = np.array([50.0, 40, 30, 60])
    boxes = Sampler(0.2, 1.2, aspect=1.1).draw(truth, 220, random)
    features = boxes / [30, 60, 30, 60] @ random.normal(size=(4, 1000))
    refined = BoxRegressor(features[:200], boxes[:200], truth).refine(features[200:], boxes[200:])
    assert overlap(boxes[200:], truth).mean() < 0.75 < 0.9 < overlap(refined, truth).mean()


def test_the_svm_finds_the_widest_margin_within_its_budget(random):
    svm = OnlineSvm(2, budget=50, cost=100)
    for _ in range(40):
        far = np.c_[0.5 + random.exponential(0.2, 30), random.uniform(-1, 1, 30)].astype(np.float32)
        svm.learn(far, -far)
    assert np.allclose(svm.weights[:2], [2, 0], atol=0.15)
    assert len(svm.vectors) <= 50


def test_edges_grow_by_hops_and_stop_at_a_different_colour():
    chain = np.eye(6, k=1) + np.eye(6, k=-1)
    seeds, allowed = np.arange(6) % 5 == 0, np.ones((6, 6), bool)
    allowed[5, 3] = False
    assert grow(seeds, chain, allowed, 4).astype(int).tolist() == [[1, 1, 1, 1, 1, 0], [0, 0, 0, 0, 1, 1]]


def test_equation_2_ranks_the_odd_patch_last():
    intensity = np.full((108, 108), 70, np.float32)
    intensity[44:64, 64:84] = 10
    assert core_likelihood(intensity, np.array([[0.25, 0], [-0.25, 0], [0, 0.25], [0, -0.25]])).argmin() == 0


def test_equation_6_favours_the_seeds_surroundings_and_the_undecided_near_a_corner():
    places = np.array([[0, 0], [0.3, 0], [0.45, 0.45], [-0.45, 0], [0, -0.45], [-0.45, -0.45]])
    weights = threshold_weights(places, undecided=np.arange(6) > 1)
    assert weights[0, :2] == pytest.approx([1, np.exp(-0.09 / 0.64)])
    assert weights[0, 2] == pytest.approx(weights[0, 5])
    assert weights[0, 2] > 2 * weights[0, 3]


def test_separation_beats_the_box_and_falls_back_on_it(clip):
    frame, box, truth = (part[0] for part in clip)
    assert mask_overlap(target_mask(frame, box), truth) > mask_overlap(filled(box, frame.shape), truth)
    assert mask_overlap(target_mask(np.full_like(frame, 90), box), filled(box, frame.shape)) > 0.5


def test_patches_with_much_background_are_discarded():
    box, crop = np.array([20.0, 20, 40, 40]), Crop(np.full(2, 40.0), np.full(2, 80.0), 80)
    left_half = filled(np.array([20, 20, 20, 40]), (80, 80))
    frame = np.where(left_half[..., None], [200, 30, 30], [30, 30, 200]).astype(np.uint8)
    silhouette = Silhouette(frame, box, left_half, crop)
    patches = box + np.array([[0, 0, 0, 0], [-8, 0, 0, 0], [3, 0, 0, 0], [8, 0, 0, 0]])
    seen = silhouette.find(crop, frame)
    assert seen.shares(patches) == pytest.approx([0.5, 0.5, 17 / 40, 12 / 40], abs=0.02)
    assert np.array_equal(seen.candidates(patches), patches[:2])
    assert np.array_equal(seen.positives(patches), patches[:3])

    frame[20:45, 20:40] = frame[0, 0]  # most of it is hidden
    seen = silhouette.find(crop, frame)
    assert np.array_equal(seen.candidates(patches), patches[:2])
    assert not len(seen.positives(patches))


def test_cavt_scores_far_fewer_patches_than_its_baseline_and_keeps_the_right_ones(clip, monkeypatch):
    describe, described = View.describe, []
    monkeypatch.setattr(
        View, "describe", lambda view, boxes, mean: described.append(boxes) or describe(view, boxes, mean)
    )
    candidates = {}
    for name in "cnn-svm", "cavt":
        tracker = Tracker(name)
        tracker.init(clip[0][0], clip[1][0])
        described.clear()
        tracker.step(clip[0][1])
        candidates[name] = overlap(described[0], clip[1][1])
    assert len(candidates["cavt"]) < len(candidates["cnn-svm"]) / 2
    assert candidates["cavt"].mean() > candidates["cnn-svm"].mean() + 0.2


@pytest.mark.parametrize(
    "settings",
    [
        {"adaptation": False, "loss": "cross-entropy"},
        {"loss": "focal", "best": 1},
        {"separation": True},
        {"scale": False},
        {"dropout": 0.4},
        {"backbone": "mobilenetv3_large_100.ra_in1k"},
    ],
)
def test_each_variant_of_da_tracks_in_its_own_way(settings, clip):
    frames, boxes = clip[0][:6], clip[1][:6]
    variant = Tracker("da", **settings).track(frames, boxes[0])[0]
    assert overlap(variant, boxes).mean() > 0.65
    assert not np.array_equal(variant, Tracker("da").track(frames, boxes[0])[0])
