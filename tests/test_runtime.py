"""Weights, the compiled-network cache, and installation."""

import os
import shutil
import subprocess
import sys
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import distribution

import numpy as np
import pytest
import scipy.io
import torch
from clips import ROOT

from da_tracker import Tracker, TrackerError, TrackerGroup
from da_tracker.geometry import Crop, centre_of, overlap
from da_tracker.networks import catalogue
from da_tracker.networks.catalogue import RESNET
from da_tracker.runtime import batching, graphs, weights
from da_tracker.runtime.loading import Runtime

SAM = catalogue.Sam(10, depth=10)
SMALL_INSTALL = ["numpy", "onnxruntime", "opencv-python", "pillow", "platformdirs", "scipy", "threadpoolctl"]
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


def alike(blueprint, *inputs):
    """Runs the exported network and the torch one that CUDA runs. Returns the former's outputs."""
    exported, in_torch = (Runtime(in_torch=choice).network(blueprint)(*inputs) for choice in (False, True))
    assert np.corrcoef(exported[0].ravel(), in_torch[0].ravel())[0, 1] > (0.97 if blueprint.int8 else 0.9999)
    assert [output.shape for output in exported] == [output.shape for output in in_torch]
    return exported


def patches_of(clip, pixels):
    return np.stack([Crop(centre_of(clip[1][i]), 2 * clip[1][i, 2:], pixels).cut(clip[0][i]) for i in (0, 12)])


@pytest.mark.parametrize(
    "blueprint", [*Tracker("fast").config.networks(masks=False), catalogue.stages(RESNET)], ids=repr
)
def test_an_exported_network_equals_the_torch_one(blueprint, clip):
    alike(blueprint, patches_of(clip, blueprint.inputs[0][0] if blueprint.inputs else 112))


def test_sam_carries_a_mask_to_a_later_frame_exported_and_in_torch(clip):
    features = alike(SAM.encoder(), patches_of(clip, SAM.pixels))
    masks, _, pointers, _ = alike(SAM.decoder("box"), *features, np.tile(np.float32([[-0.25], [0.25]]), (2, 1, 2)))
    prompted = masks[:, 0] > 0
    (memories,) = alike(
        SAM.memory_encoder(), features[0], np.float32(prompted.repeat(4, 1).repeat(4, 2)), pointers[:, 0]
    )
    recalled = alike(SAM.memory_attention(3), *features, np.stack([memories[::-1]] * 3, 1))[0][:, 1] > 0
    assert (recalled & prompted).sum() / (recalled | prompted).sum() > 0.8


def test_batched_passes_equal_separate_ones():
    sizes = []

    def brightness(patches):
        sizes.append(len(patches))
        return [patches.mean((1, 2, 3))]

    def job(n):
        return [batching.request(brightness, (np.full((1, 2, 2, 3), n + i),))[0].item() for i in range(n)]

    assert batching.together([partial(job, n) for n in (1, 3, 2)], batched=True) == [[1], [3, 4, 5], [2, 3]]
    assert sizes == [3, 2, 1]


def test_two_jobs_run_at_once_and_a_failure_waits_for_the_other(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    meeting, done = threading.Barrier(2, timeout=30), []
    assert sorted(batching.both(meeting.wait, meeting.wait)) == [0, 1]
    with pytest.raises(ZeroDivisionError):
        batching.both(lambda: 1 / 0, lambda: time.sleep(0.05) or done.append(1))
    assert done
    assert not batching.shares_the_cores()


def test_the_boxes_do_not_depend_on_the_thread_count(clip, monkeypatch):
    runs = []
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        runs.append(Tracker().track(clip[0], clip[1][0])[0])
    assert np.array_equal(*runs)


def test_a_group_on_the_torch_path_batches_its_targets_passes(clip):
    frames, boxes, _ = clip
    group, sizes = TrackerGroup(), []
    group._blank.runtime = runtime = Runtime(in_torch=True)
    hook = runtime.module(SAM.encoder()).register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    targets = [group.add(frames[0], boxes[0]) for _ in range(3)]
    results = [group.step(frame) for frame in frames[1:3]][-1]
    hook.remove()
    assert set(sizes[3:]) == {3}
    assert all(overlap(np.array(results[target].box), boxes[2]) > 0.8 for target in targets)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", ["balanced", "da", "cavt"])
def test_cuda_agrees_with_the_cpu(name, clip):
    cpu, cuda = (Tracker(name, device=device).track(clip[0][:6], clip[1][0])[0] for device in ("cpu", "cuda"))
    assert np.abs(cpu - cuda).max() < 6


@pytest.mark.parametrize("name", ["balanced", "da", "cavt"])
def test_a_warm_start_opens_no_connection_and_needs_no_torch(name):
    Tracker(name)
    python(
        "import os, sys; seen = [];"
        "sys.addaudithook(lambda event, _: event.startswith('socket.') and seen.append(event));"
        + TRACK.format(name)
        + "assert not {'socket.connect', 'socket.getaddrinfo', 'socket.sendto'} & set(seen), seen;"
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'; assert 'torch' not in sys.modules"
    )


def test_help_loads_no_numerical_library():
    python("import sys, da_tracker.cli.main; assert 'numpy' not in sys.modules")


def test_a_damaged_cache_is_rebuilt(tmp_path):
    load = "from da_tracker.runtime.loading import *; Runtime().prepare([Blueprint('histograms')])"
    python(load, DA_TRACKER_CACHE=str(tmp_path))
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[:-40] + bytes(40))
    python(load, DA_TRACKER_CACHE=str(tmp_path), OMP_NUM_THREADS="2")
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


def test_weights_download_under_a_timeout_that_stands_for_none(tmp_path):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            for header in ("X-Repo-Commit", catalogue.PINNED[RESNET][1]), ("ETag", "tag"), ("Content-Length", "2"):
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"{}")

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        code = f"from da_tracker.runtime.weights import locate; print(locate({RESNET!r}).read_text())"
        address = f"http://127.0.0.1:{hub.server_port}"
        printed = python(code, HF_ENDPOINT=address, HF_HUB_CACHE=str(tmp_path), HF_HUB_ETAG_TIMEOUT="2000000000")
        hub.shutdown()
    assert printed == "{}\n"


def test_the_tokens_graph_does_not_depend_on_the_thread_count(tmp_path, monkeypatch):
    blueprint = catalogue.tokens(6, 3)
    paths = []
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        monkeypatch.setenv("DA_TRACKER_CACHE", str(tmp_path / threads))
        paths += graphs.locate([blueprint], None)
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_another_models_file_is_not_taken_for_sam():
    with pytest.raises(TrackerError, match="holds another model than sam2"):
        Runtime(weights=str(weights.locate(RESNET)), in_torch=True).prepare([SAM.encoder()])


def test_only_segmentation_needs_the_model_that_was_trained_on_video():
    def models(*name, **settings):
        return {blueprint.model for blueprint in Tracker(*name, **settings).config.networks(masks=True)}

    assert models() - models(segmentation=False) == models() - models("fast") == {catalogue.SAM}
    assert models() - {None} <= set(catalogue.PINNED)


def test_a_moved_bundle_tracks_in_the_small_install(cli, tmp_path):
    names = "balanced", "da", "cnn-svm"
    assert all(cli("bundle", tmp_path / "made", "--tracker", name).returncode == 0 for name in names)
    bundle, site = (tmp_path / "made").rename(tmp_path / "moved"), tmp_path / "site"
    site.mkdir()
    for package in map(distribution, SMALL_INSTALL):
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            (site / top).symlink_to(package.locate_file(top))
    shutil.copytree(ROOT / "da_tracker", site / "da_tracker")
    code = "".join(map(TRACK.format, names)) + "import importlib.util as u; assert not u.find_spec('torch');"
    environment = {"PYTHONPATH": str(site), "DA_TRACKER_WEIGHTS": str(bundle), "HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-S", "-c", code], env=environment, cwd=tmp_path, check=True)
    with pytest.raises(TrackerError, match="has no intact pyramid network"):
        Tracker("accurate", weights=bundle)


def test_a_forked_child_tracks_and_exits():
    python(
        "import os, signal, sys;"
        + TRACK.format("fast")
        + "group = da_tracker.TrackerGroup('fast'); [group.add(frame, (30, 30, 30, 30)) for _ in 'ab'];"
        "group.step(frame)\n"
        "if not (child := os.fork()): signal.alarm(60); sys.exit(not group.step(frame)[2].found)\n"
        "assert os.waitpid(child, 0)[1] == 0",
        OMP_NUM_THREADS="2",
    )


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
    first_stage = Runtime("cpu", str(path)).module(catalogue.stages("imagenet-vgg-m")).layers[:4]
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
