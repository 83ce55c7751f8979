"""Other people's trackers in an evaluation."""

import json
import sys
import zipfile

import numpy as np
import pytest
from clips import write_images
from got10k.experiments import ExperimentGOT10k

from da_tracker.evaluation.datasets import open_dataset
from da_tracker.evaluation.peers import parse_entrant
from da_tracker.geometry import overlap

TOYS = """
import numpy as np
from got10k.trackers import Tracker
from PIL import Image

class Walk(Tracker):
    def __init__(self, step=4.0):
        super().__init__("walk")
        self.step = step
    def init(self, image, box):
        assert image.mode == "RGB"
        self.box = box
    def update(self, image):
        self.box[:2] += np.random.normal(0, self.step, 2)
        return self.box

class OwnLoop(Walk):
    def track(self, files, box):
        return [[0, 0, *Image.open(file).size] for file in files], np.ones(len(files))

class Pair(Walk):
    def update(self, image):
        return True, self.box
"""


@pytest.fixture
def toys(tmp_path, monkeypatch):
    (tmp_path / "toys.py").write_text(TOYS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield tmp_path / "toys.py"
    sys.modules.pop("toys", None)


def got10k_root(root, split, clip, rows):
    names = [f"GOT-10k_{split.capitalize()}_{number:06}" for number in (1, 2)]
    for name, length in zip(names, (6, 16), strict=True):
        folder = write_images(root / split / name, clip[0][:length], clip[1][:length][:rows], truth="groundtruth.txt")
        if split == "val":
            (folder / "meta_info.ini").write_text("[METAINFO]\nresolution: (320, 180)")
            for labels in "cover", "absence", "cut_by_image":
                np.savetxt(folder / f"{labels}.label", np.arange(length) != 3, "%d")
    (root / split / "list.txt").write_text("\n".join(names))
    return names


def test_seeds_repeat_a_random_class_and_edits_are_noticed(toys, dataset):
    sequence = open_dataset(dataset).sequences[1]
    box, peers = sequence.truth()[0], [parse_entrant(f"{toys}:Walk,step=2", seed) for seed in (0, 0, 1)]
    first, again, other = (peer.run(sequence, box).boxes for peer in peers)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert np.array_equal(first[0], sequence.truth()[0])
    assert len(np.unique(first[:, 0])) == 14  # it answers with one array, changed in place
    before = peers[0].origin()
    toys.write_text(TOYS.replace("4.0", "5.0"))
    assert peers[0].origin() != before


def test_a_class_with_its_own_loop_gets_files_even_of_a_video(toys, dataset):
    for sequence in open_dataset(dataset).sequences:
        truth = sequence.truth()
        assert parse_entrant("toys:OwnLoop").run(sequence, truth[0]).boxes.tolist() == [[0, 0, 320, 180]] * len(truth)


def test_opencv_follows_the_target(dataset):
    truth = (sequence := open_dataset(dataset).sequences[0]).truth()
    run = parse_entrant("OpenCV-MIL,samplerSearchWinSize=20", 0).run(sequence, truth[0])
    assert overlap(run.boxes, truth).mean() > 0.6
    assert run.scores is None


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("absent_module:Walk", "cannot import Walk from absent_module"),
        ("toys:Wlak", "cannot import Wlak"),
        ("toys:Walk,stpe=1", "stpe"),
        ("collections:Counter", "needs init(image, box)"),
        ("toys:Pair", "must return x, y, w, h"),
        ("toys:", "write module:Class"),
        ("opencv-best", "opencv-mil"),
        ("opencv-vit", "opencv-vit,net=PATH"),
    ],
)
def test_a_wrong_tracker_is_named(spec, message, toys, cli, dataset):
    run = cli("evaluate", dataset, "--tracker", spec, "--out", "out")
    assert run.returncode == 1
    assert message in run.stderr


def test_got10k_figures_equal_the_toolkits_over_repetitions(toys, cli, clip, tmp_path):
    got10k_root(tmp_path / "data", "val", clip, None)
    experiment = ExperimentGOT10k("data", result_dir="theirs", report_dir="reports")
    experiment.plot_curves = lambda *arguments: None
    experiment.run(parse_entrant("toys:Walk,step=1", 0)._build())
    theirs = experiment.report(["walk"])["walk"]["overall"]
    cli("evaluate", "data", "--results", "theirs/GOT-10k/walk", "--out", "out")
    ours = json.loads((tmp_path / "out/report.json").read_text())["trackers"]["walk"]
    assert 0 < ours["sr75"] < ours["sr"]
    expected = 3, theirs["ao"], theirs["sr"], theirs["succ_curve"][75]
    assert (ours["repetitions"], ours["ao"], ours["sr"], ours["sr75"]) == pytest.approx(expected)


def test_a_test_only_root_gives_the_zip_that_got10k_packs(toys, cli, clip, tmp_path):
    names = got10k_root(tmp_path / "data", "test", clip, 1)
    trackers = "--tracker", "toys:Walk", "--tracker", "got10k.trackers:IdentityTracker"
    assert cli("evaluate", "data", *trackers, "--repetitions", 3, "--out", "out").returncode == 0
    with zipfile.ZipFile("out/submissions/toys.Walk.zip") as archive:
        parts = "001", "002", "003", "time"
        assert archive.namelist() == [f"{name}/{name}_{part}.txt" for name in names for part in parts]
        tables = [np.loadtxt(archive.open(name), delimiter=",") for name in archive.namelist()[:4]]
    assert [table.shape for table in tables] == [(6, 4), (6, 4), (6, 4), (6, 3)]
    assert not np.array_equal(tables[0], tables[1])
    with zipfile.ZipFile("out/submissions/got10k.trackers.IdentityTracker.zip") as archive:
        assert len(archive.namelist()) == 4  # it says that it is deterministic
