"""The papers' equations, against values worked out separately."""

import numpy as np
import pytest
import torch
from clips import mask_overlap
from torch.nn import functional
from torchvision.ops import roi_align

from da_tracker import Tracker
from da_tracker.algorithms.cnn_svm.svm import OnlineSvm
from da_tracker.algorithms.da import channels
from da_tracker.algorithms.da.head import Classifier
from da_tracker.algorithms.da.loss import Loss
from da_tracker.algorithms.da.regression import BoxRegressor
from da_tracker.geometry import Crop, box_around, centre_of, filled, overlap
from da_tracker.parts.roi import RoiMap
from da_tracker.parts.sampling import Sampler
from da_tracker.parts.separation import core_likelihood, grow, target_mask
from da_tracker.parts.silhouette import Silhouette


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("array", [np.array, torch.tensor])
def test_equations_2_4_and_5(array):
    p = array([0.1, 0.5, 0.9])
    assert np.allclose(Loss().factor(p), [0.997762, 0.622459, 0.130108], atol=1e-5)  # the logistic of 6.1, 0.5, -1.9
    assert np.allclose(Loss("focal", nu=2).factor(p), [0.81, 0.25, 0.01])
    assert Loss("cross-entropy").factor(p) == 1


def test_equation_1():
    gradients = np.array([[[1.0, -3, 0.5], [-1, -1, 0.5]]])
    assert channels.importance(gradients).tolist() == [0, 2, 0.5]
    assert channels.select(gradients, 2).tolist() == [1, 2]


def test_adaptation_finds_the_channels_that_tell_the_classes_apart(random):
    positives, negatives = torch.tensor(random.normal(0, 0.15, (2, 96, 3, 3, 8)), dtype=torch.float32)
    positives[..., 2] += 0.2
    positives[..., 5] -= 0.2
    conv_da = Classifier(8, (), random, "cpu")
    for _ in range(50):
        conv_da.descend(positives, negatives, Loss("cross-entropy"), 0.003)
    assert channels.select(conv_da.background_gradients(negatives).flatten(1, 2).numpy(), 2).tolist() == [2, 5]


def test_the_head_is_three_convolutions(random):
    head = Classifier(4, (5, 6), random, "cpu")
    x = torch.tensor(random.normal(size=(7, 3, 3, 4)), dtype=torch.float32)
    (first, _), (second, _), (third, _) = head.layers
    y = functional.conv2d(x.permute(0, 3, 2, 1), first.view(5, 3, 1, 4).permute(0, 3, 1, 2)).relu()
    y = functional.conv2d(y, second.view(6, 1, 3, 5).permute(0, 3, 1, 2)).relu()
    y = functional.conv2d(y, third.view(2, 6, 1, 1)).flatten(1)
    assert torch.allclose(head(x), y[:, 1] - y[:, 0], atol=1e-6)


def test_roi_pooling_equals_torchvisions(random):
    features = torch.tensor(random.normal(size=(20, 20, 3)), dtype=torch.float32)
    boxes = np.array([[30.0, 40, 60, 50], [55.5, 20.2, 44, 70]])
    ours = RoiMap(Crop(np.full(2, 80.0), np.full(2, 160.0), 160), features, 56).pool(boxes)
    inner = box_around(centre_of(boxes), 0.9 * boxes[:, 2:])
    corners = torch.tensor(np.c_[inner[:, :2], inner[:, :2] + inner[:, 2:]] + 3.5, dtype=torch.float32)
    theirs = roi_align(features.permute(2, 0, 1)[None], [corners], 7, 1 / 8, sampling_ratio=1, aligned=True)
    assert torch.allclose(ours, functional.max_pool2d(theirs, 3, 2).permute(0, 2, 3, 1), atol=1e-4)


def test_box_regression_undoes_a_shift(random):
    truth = np.array([50.0, 40, 30, 60])
    boxes = Sampler(0.2, 1.2, aspect=1.1).draw(truth, 220, random)
    features = boxes / [30, 60, 30, 60] @ random.normal(size=(4, 50))
    refined = BoxRegressor(features[:200], boxes[:200], truth).refine(features[200:], boxes[200:])
    assert overlap(boxes[200:], truth).mean() < 0.75 < 0.9 < overlap(refined, truth).mean()


def test_the_svm_finds_the_widest_margin_within_its_budget(random):
    svm = OnlineSvm(2, budget=20, cost=100)
    for _ in range(40):
        far = np.c_[0.5 + random.exponential(0.2, 30), random.uniform(-1, 1, 30)].astype(np.float32)
        svm.learn(far, -far)
    assert np.allclose(svm.weights[:2], [2, 0], atol=0.15)
    assert len(svm.vectors) <= 20


def test_edges_grow_by_hops_and_stop_at_a_different_colour():
    chain = np.eye(6, k=1) + np.eye(6, k=-1)
    seeds, allowed = np.arange(6) % 5 == 0, np.ones((6, 6), bool)
    allowed[5, 3] = False
    assert grow(seeds, chain, allowed, 4).astype(int).tolist() == [[1, 1, 1, 1, 1, 0], [0, 0, 0, 0, 1, 1]]


def test_equation_2_ranks_the_odd_patch_last():
    intensity = np.full((108, 108), 70, np.float32)
    intensity[44:64, 64:84] = 10
    assert core_likelihood(intensity, np.array([[0.25, 0], [-0.25, 0], [0, 0.25], [0, -0.25]])).argmin() == 0


def test_separation_beats_the_box_and_falls_back_on_it(clip):
    frame, box, truth = (part[0] for part in clip)
    assert mask_overlap(target_mask(frame, box), truth) > mask_overlap(filled(box, frame.shape), truth)
    assert mask_overlap(target_mask(np.full_like(frame, 90), box), filled(box, frame.shape)) > 0.5


def test_patches_with_much_background_are_discarded():
    box = np.array([20.0, 20, 40, 40])
    left_half = filled(np.array([20, 20, 20, 40]), (80, 80))
    patches = box + np.array([[0, 0, 0, 0], [-4, 0, 0, 0], [8, 0, 0, 0]])
    assert np.array_equal(Silhouette(np.zeros((80, 80, 3), np.uint8), box, left_half).clean(patches, box), patches[:2])


@pytest.mark.parametrize(
    "settings",
    [
        {"adaptation": False, "loss": "cross-entropy"},
        {"loss": "focal", "best": 1},
        {"separation": True},
        {"backbone": "mobilenetv3_large_100.ra_in1k"},
    ],
)
def test_each_variant_of_da_tracks_in_its_own_way(settings, clip):
    frames, boxes = clip[0][:6], clip[1][:6]
    variant = Tracker("da", **settings).track(frames, boxes[0])[0]
    assert overlap(variant, boxes).mean() > 0.65
    assert not np.array_equal(variant, Tracker("da").track(frames, boxes[0])[0])
