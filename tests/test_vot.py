"""The real toolkit, offline. It exits 0 when a tracker fails, so these tests read its files."""

import configparser
import json
import os
import shlex
import shutil
import sys

import numpy as np
import pytest
from clips import OLD_TOOLKIT, ROOT, mask_text, vot, write_images
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from da_tracker.toolkits.vot_registry import Options, registry
from da_tracker.toolkits.vot_results import set_stale_aside

NAME = "da_tracker_fast"
STALE = "1\n" + "5,5,9,9\n" * 11

needs_old_toolkit = pytest.mark.skipif(
    not OLD_TOOLKIT.is_dir(), reason="needs vot-toolkit 0.7.4, which `make test` installs"
)


def analysis(workspace, old=False):
    vot(workspace, "analysis", NAME, "--format", "json", "--name", "scores", old=old)
    return json.loads((workspace / "analysis/scores.json").read_text())["results"]


@pytest.fixture
def workspace(cli, dataset, tmp_path):
    assert cli("vot-workspace", tmp_path / "work space", "--sequences", dataset).returncode == 0
    return tmp_path / "work space"


def test_the_shipped_registry_is_current_and_passes_vot_test(tmp_path):
    assert (ROOT / "trackers.ini").read_text().endswith(registry())
    shutil.copy(ROOT / "trackers.ini", tmp_path)
    assert "Test concluded successfuly" in vot(tmp_path, "test", NAME)


def test_own_sequences_from_evaluate_to_pack(workspace):
    vot(workspace, "evaluate", NAME)
    results = workspace / "results" / NAME / "unsupervised"
    assert len((results / "video/video_001.txt").read_text().splitlines()) == 14
    assert min(map(float, (results / "images/images_001_confidence.value").read_text().split())) > 0.5
    accuracy, _, long_term = analysis(workspace)["unsupervised"]["results"]
    assert accuracy[0][0] > 0.7
    assert long_term[0][2] > 0.6
    event_loop = "import asyncio; asyncio.set_event_loop(asyncio.new_event_loop());"  # as docs/toolkits.md has it
    vot(workspace, "report", NAME, "--format", "html", "--name", "page", prelude=event_loop)
    assert list(workspace.glob("reports/page/*.html"))
    vot(workspace, "pack", NAME)
    assert list(workspace.rglob(f"{NAME}*.zip"))


def test_masks_late_objects_and_absence(cli, clip, tmp_path):
    frames, _, masks = clip
    frames = [*frames[:10], *[np.zeros_like(frames[0])] * 2]
    folder = write_images(tmp_path / "data/pair/color", frames, pattern="{:08}.jpg").parent
    cup = np.zeros_like(masks[0])
    cup[40:100, 150:220] = True
    (folder / "sequence").write_text("channels.color=color/%08d.jpg\nfps=30\n")
    (folder / "groundtruth_head.txt").write_text("\n".join([*map(mask_text, masks[:10]), "0", "0"]))
    (folder / "groundtruth_cup.txt").write_text("\n".join(["0"] * 3 + [mask_text(cup)] * 7 + ["0"] * 2))
    workspace = tmp_path / "workspace"
    assert cli("vot-workspace", workspace, "--sequences", folder.parent, "--stack", "tests/multiobject").returncode == 0
    shutil.copy(ROOT / "integration/vot_stacks/multiobject.yaml", workspace / "stack.yaml")
    vot(workspace, "evaluate", NAME)
    head, late = (
        (workspace / f"results/{NAME}/multiobject/pair/pair_{name}_001.txt").read_text().splitlines()
        for name in ("head", "cup")
    )
    assert head[5].startswith("m")
    assert late[5].startswith("m")
    assert not np.array(head[-1].split(","), float).any()
    assert analysis(workspace)["multiobject"]["results"][0][0][0] > 0.5


@needs_old_toolkit
def test_short_term_experiments_on_the_older_toolkit(workspace):
    shutil.copy(ROOT / "integration/vot_stacks/shortterm.yaml", workspace / "stack.yaml")
    truth = workspace / "sequences/video/groundtruth.txt"
    lines = truth.read_text().splitlines()
    truth.write_text("\n".join([*lines[:2], "290,2,20,20", *lines[3:]]))
    vot(workspace, "evaluate", NAME, old=True)
    codes = (workspace / f"results/{NAME}/supervised/video/video_001.txt").read_text().splitlines()
    assert (codes[0], codes[2], codes[7]) == ("1", "2", "1")
    scores = analysis(workspace, old=True)
    assert scores["multistart"]["results"][0][0][0] > 0.6
    assert scores["realtime"]["results"][0][0][0] > 0.3


def test_a_real_error_reaches_the_user(tmp_path):
    (tmp_path / "trackers.ini").write_text(registry().replace("= fast", "= fast,raté=1"))
    assert "did you mean 'rate'" in vot(tmp_path, "test", NAME)


def test_stray_output_cannot_break_the_protocol(workspace):
    (workspace / "noisy.py").write_text(
        "import os\nfrom da_tracker import Tracker\nfrom da_tracker.toolkits.trax_server import main\n"
        "step = Tracker.step\n"
        "Tracker.step = lambda *a: [os.write(1, '█'.encode()), os.write(2, b'no newline'), step(*a)][-1]\nmain()\n"
    )
    text = registry().replace("da_tracker.toolkits.trax_server", f"noisy\npaths = {workspace}")
    (workspace / "trackers.ini").write_text(text)
    vot(workspace, "evaluate", NAME)
    assert len(list(workspace.glob(f"results/{NAME}/unsupervised/*/*_001.txt"))) == 2


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.text(" '\"\\%$#;=()é/a", min_size=1))
def test_any_interpreter_path_stays_one_word(path):
    parser = configparser.ConfigParser()
    parser.read_string(registry(path))
    assert shlex.split(parser[NAME]["python"]) == [path]


@pytest.mark.parametrize("old", [False, pytest.param(True, marks=needs_old_toolkit)])
def test_the_server_starts_from_an_awkward_path_with_the_users_libraries(old, cli, dataset, tmp_path, monkeypatch):
    python, workspace = tmp_path / "Bob's 100% env" / "python", tmp_path / "it's mine"
    python.parent.mkdir()
    python.write_text(f'#!/bin/sh\necho "$LD_LIBRARY_PATH" > "$0.saw"\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(python))
        advice = cli("vot-workspace", workspace, "--sequences", dataset / "images").stdout
    assert shlex.split(advice.partition("Next:")[2]) == ["vot", "evaluate", "--workspace", str(workspace), "da_tracker"]
    monkeypatch.setenv("LD_LIBRARY_PATH", "/my libraries:/more")
    vot(workspace, "evaluate", NAME, old=old)
    assert len((workspace / f"results/{NAME}/unsupervised/images/images_001.txt").read_text().splitlines()) == 12
    assert "/my libraries:/more:" in python.with_suffix(".saw").read_text()


def store_stale_result(workspace):
    """Of the first sequence, by another version."""
    set_stale_aside(workspace, Options("fast", "guess", "auto"))
    record = workspace / f"origins/{NAME}.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": "0.0.1"}))
    result = workspace / f"results/{NAME}/unsupervised/images/images_001.txt"
    result.parent.mkdir(parents=True, exist_ok=True)
    result.write_text(STALE)
    return result.relative_to(workspace / "results" / NAME)


def test_old_results_are_never_mixed_with_new_ones(workspace):
    result = store_stale_result(workspace)
    workspace = workspace.rename(workspace.with_name("moved"))
    assert "run vot evaluate again" in vot(workspace, "evaluate", NAME)
    assert (workspace / f"earlier/{NAME}@1" / result).read_text() == STALE
    assert not list(workspace.glob("results/**/*.txt"))

    store_stale_result(workspace)
    assert "run vot evaluate again" not in vot(workspace, "evaluate", "--force", NAME)
    assert (workspace / f"earlier/{NAME}@2" / result).read_text() == STALE
    assert len(list(workspace.glob(f"results/{NAME}/*/*/*_001.txt"))) == 2


def test_checking_a_workspace_moves_only_what_is_stale(cli, workspace):
    assert "up to date" in cli("vot-workspace", workspace).stdout
    result = store_stale_result(workspace)
    for path in "results/another/kept", "cache/analysis/stale":
        (workspace / path).mkdir(parents=True)
    assert cli("vot-workspace", workspace).stdout.split()[-1] == NAME
    assert json.loads((workspace / f"earlier/{NAME}@1/origin.json").read_text())["version"] == "0.0.1"
    assert (workspace / f"earlier/{NAME}@1" / result).read_text() == STALE
    assert os.listdir(workspace / "results") == ["another"]
    assert not (workspace / "cache/analysis").exists()

    (workspace / "results" / NAME).mkdir()
    assert "up to date" in cli("vot-workspace", workspace).stdout
    (workspace / "trackers.ini").write_text(registry(sys.executable, absent="empty"))
    assert f"{NAME}@2" in cli("vot-workspace", workspace).stdout


def test_a_stack_of_pages_becomes_a_file_a_frame(cli, clip, tmp_path):
    (folder := tmp_path / "stack").mkdir()
    first, *others = map(Image.fromarray, clip[0][:3])
    first.save(folder / "pages.tif", save_all=True, append_images=others)
    np.savetxt(folder / "groundtruth.txt", clip[1][:3], delimiter=",")
    assert cli("vot-workspace", tmp_path / "workspace", "--sequences", folder).returncode == 0
    last = Image.open(tmp_path / "workspace/sequences/stack/color/00000003.jpg")
    assert np.abs(np.array(last, float) - clip[0][2]).mean() < 4


def test_a_workspace_overwrites_nothing(cli, tmp_path):
    assert "0.7.4" in cli("vot-workspace", tmp_path / "short", "--stack", "vot2022/shorttermbox").stdout
    assert "DA_TRACKER_ABSENT = guess" in (tmp_path / "short/trackers.ini").read_text()
    (tmp_path / "config.yaml").write_text("mine")
    assert "already has config.yaml" in cli("vot-workspace", tmp_path).stderr
    assert (tmp_path / "config.yaml").read_text() == "mine"
    assert not (tmp_path / "trackers.ini").exists()
    assert "non-ASCII" in cli("vot-workspace", tmp_path / "é").stderr


def test_true_masks_give_a_workspace_their_bounds(cli, clip, tmp_path):
    frames, boxes, masks = (part[:3] for part in clip)
    write_images(tmp_path / "DAVIS/JPEGImages/480p/head", frames)
    truth = write_images(tmp_path / "DAVIS/Annotations/480p/head", np.uint8(masks), pattern="{:05}.png")
    (tmp_path / "DAVIS/ImageSets/2017").mkdir(parents=True)
    (tmp_path / "DAVIS/ImageSets/2017/val.txt").write_text("head\n")
    assert "00000.png" in cli("vot-workspace", tmp_path / "workspace", "--sequences", tmp_path / "DAVIS").stderr
    (truth / "00001.png").rename(truth / "00000.png")
    assert cli("vot-workspace", tmp_path / "workspace", "--sequences", tmp_path / "DAVIS").returncode == 0
    assert np.array_equal(np.loadtxt(tmp_path / "workspace/sequences/head_1/groundtruth.txt", delimiter=","), boxes)
