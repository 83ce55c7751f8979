"""Weights, the compiled-network cache, and installation."""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import scipy.io
import torch
from clips import ROOT

from da_tracker import Tracker, TrackerError
from da_tracker.algorithms.dual.outline import CONTEXT, OUTLINES
from da_tracker.geometry import Crop, centre_of
from da_tracker.runtime import weights
from da_tracker.runtime.batching import BatchingRuntime
from da_tracker.runtime.loading import Blueprint, Runtime, _torch_network

RESNET = "resnet18.tv_in1k"
TRACK = (
    "import numpy as np, da_tracker; frame = np.random.default_rng(0).integers(0, 256, (90, 90, 3), dtype='uint8');"
    "assert abs(da_tracker.Tracker({!r}).track([frame] * 2, (30, 30, 30, 30))[0][1] - 30).max() < 5;"
)


def python(code, cwd=None, **environment):
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.mark.parametrize(
    "blueprint", [*Tracker("fast").config.networks(masks=False), OUTLINES, Blueprint("stages", RESNET)], ids=repr
)
def test_the_compiled_network_equals_the_torch_one_that_cuda_runs(blueprint, clip):
    patches = np.stack([frame[30:142, :112] for frame in clip[0][::12]])  # not the size that convolutions are traced at
    if blueprint == OUTLINES:  # without an object in the middle its answer is arbitrary, and rounding changes it
        crops = [Crop(centre_of(box), CONTEXT * box[2:], OUTLINES.pixels) for box in clip[1][::12]]
        patches = np.stack([crop.cut(frame) for crop, frame in zip(crops, clip[0][::12], strict=True)])
    in_torch = _torch_network(blueprint, blueprint.model and weights.locate(blueprint.model), "cpu")
    for ours, theirs in zip(Runtime().network(blueprint)(patches), in_torch(patches), strict=True):
        assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > (0.97 if blueprint.int8 else 0.9999)


def test_batched_passes_equal_separate_ones(clip):
    sizes = []

    def brightness(patches):
        sizes.append(len(patches))
        return [patches.mean((1, 2, 3))]

    runtime = BatchingRuntime(Runtime(), batched=True)
    network = partial(runtime._request, brightness)
    jobs = [lambda n=n: [network(np.full((1, 2, 2, 3), n + i))[0].item() for i in range(n)] for n in (1, 3, 2)]
    assert runtime.together(jobs) == [[1], [3, 4, 5], [2, 3]]
    assert sizes == [3, 2, 1]

    trackers = [Tracker("fast") for _ in range(2)]
    trackers[0].runtime = trackers[1].runtime = runtime
    for boxes, _ in runtime.together([partial(tracker.track, clip[0][:4], clip[1][0]) for tracker in trackers]):
        assert np.allclose(boxes, Tracker("fast").track(clip[0][:4], clip[1][0])[0], atol=0.5)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", ["balanced", "da", "cavt"])
def test_cuda_agrees_with_the_cpu(name, clip):
    cpu, cuda = (Tracker(name, device=device).track(clip[0][:6], clip[1][0])[0] for device in ("cpu", "cuda"))
    assert np.abs(cpu - cuda).max() < 6


def test_a_warm_start_opens_no_connection_and_needs_no_torch():
    Tracker()
    python(
        "import os, sys; seen = [];"
        "sys.addaudithook(lambda event, _: event.startswith('socket.') and seen.append(event));"
        + TRACK.format("balanced")
        + "assert not {'socket.connect', 'socket.getaddrinfo', 'socket.sendto'} & set(seen), seen;"
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'; assert 'torch' not in sys.modules"
    )


def test_help_loads_no_numerical_library():
    python("import sys, da_tracker.cli.main; assert 'numpy' not in sys.modules")


def test_a_damaged_cache_is_rebuilt(tmp_path):
    load = "from da_tracker.runtime.loading import *; Runtime().network(Blueprint('histograms'))"
    python(load, DA_TRACKER_CACHE=str(tmp_path))
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[:-40] + bytes(40))
    python(load, DA_TRACKER_CACHE=str(tmp_path))
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [whole]


def test_missing_weights_say_what_to_do(tmp_path):
    code = "import da_tracker\ntry: da_tracker.Tracker()\nexcept da_tracker.TrackerError as error: print(error)"
    assert "set DA_TRACKER_WEIGHTS" in python(code, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    with pytest.raises(TrackerError, match=f"no weights for {RESNET}"):
        Tracker("da", weights=tmp_path)
    (tmp_path / f"{RESNET}.safetensors").write_bytes(weights.locate(RESNET).read_bytes()[:99999])
    for name in "da", "cavt":
        with pytest.raises(TrackerError, match="damaged"):
            Tracker(name, weights=tmp_path)


def test_another_models_file_is_not_taken_for_the_outlines():
    with pytest.raises(TrackerError, match="holds another model than sam-vit-base"):
        Runtime(weights=str(weights.locate(RESNET))).network(OUTLINES)


def test_without_outlines_their_model_is_not_needed():
    assert OUTLINES in Tracker().config.networks(masks=True)
    assert OUTLINES not in Tracker(outline_every=0).config.networks(masks=True)


def test_a_local_folder_gives_the_same_boxes(clip, tmp_path, monkeypatch):
    expected = Tracker("da").track(clip[0][:2], clip[1][0])[0]
    monkeypatch.setenv("DA_TRACKER_CACHE", str(tmp_path))
    (tmp_path / f"{RESNET}.safetensors").write_bytes(weights.locate(RESNET).read_bytes())
    assert np.array_equal(Tracker("da", weights=tmp_path).track(clip[0][:2], clip[1][0])[0], expected)


def test_vgg_m_from_a_file_in_matconvnets_layout(clip, tmp_path, monkeypatch):
    monkeypatch.setenv("DA_TRACKER_CACHE", str(tmp_path))
    random, layers = np.random.default_rng(0), np.empty((1, 10), object)
    layers[0] = [{"type": "relu"}] * 10
    for index, shape in (0, (7, 7, 3, 96)), (4, (5, 5, 96, 256)), (8, (3, 3, 256, 512)):
        pair = np.empty((1, 2), object)
        pair[0, 0], pair[0, 1] = (
            random.normal(0, 0.05, shape).astype("f4"),
            random.normal(0, 1, (shape[3], 1)).astype("f4"),
        )
        layers[0, index] = {"type": "conv", "weights": pair}
    mean = np.array([120, 115, 100], "f4")
    path = tmp_path / "imagenet-vgg-m.mat"
    scipy.io.savemat(
        path, {"layers": layers, "meta": {"normalization": {"averageImage": np.tile(mean, (224, 224, 1))}}}
    )

    patch = clip[0][0][:32, :32].copy()
    first_stage = Runtime("cpu", str(path)).module(Blueprint("stages", "imagenet-vgg-m")).layers[:4]
    filters, bias = layers[0, 0]["weights"][0]
    response = (np.einsum("hwi,hwio->o", patch[5:12, 9:16] - mean, filters) + bias[:, 0]).clip(0)
    expected = response / (2 + 1e-4 * np.convolve(response**2, np.ones(5), "same")) ** 0.75
    assert np.allclose(first_stage(torch.tensor(patch[None]))[0, :, 4, 6], expected, rtol=1e-3, atol=1e-3)
    boxes = Tracker("da", backbone="imagenet-vgg-m", weights=path).track([clip[0][0]] * 2, clip[1][0])[0]
    assert np.abs(boxes[1] - boxes[0]).max() < 8


def test_an_installed_wheel_tracks_and_reports_outside_the_checkout(dataset, tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path / "site", wheel], check=True
    )
    site = str(tmp_path / "site")
    assert python(TRACK.format("fast") + "print(da_tracker.__file__)", tmp_path, PYTHONPATH=site).startswith(site)
    command = [
        sys.executable,
        tmp_path / "site/bin/da-tracker",
        "evaluate",
        dataset,
        "--tracker",
        "fast",
        "--out",
        "out",
    ]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": site}, check=True)
    assert "<svg" in (tmp_path / "out/report.html").read_text()
