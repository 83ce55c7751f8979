"""What earlier releases documented still runs, and what they stored still opens."""

import json
import shlex
import shutil
import sys
from contextlib import closing

import numpy as np
import pytest
from clips import ROOT, contents, vot, write_images, write_video
from PIL import Image

from da_tracker import Keyframe, TrackerError, __version__
from da_tracker.annotating.keyframe_files import read_keyframes
from da_tracker.evaluation.annotations import read_boxes
from da_tracker.geometry import overlap
from da_tracker.page.project import Project
from da_tracker.video.demo import demo_clip
from da_tracker.video.sources import open_source

STORED = ROOT / "tests/stored"
NAME = "da_tracker_fast"


@pytest.fixture(autouse=True)
def in_a_copy_of_what_0_1_stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / "0.1.0", tmp_path, dirs_exist_ok=True))
    monkeypatch.setenv("MPLBACKEND", "Agg")


@pytest.fixture
def shell(cli):
    def run(line):
        done = cli(*shlex.split(line.removeprefix("da-tracker ")))
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def report(out):
    return json.loads((out / "report.json").read_text())


def assert_holds(new, old):
    """Every field of the old JSON data, with its value."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value)
    else:
        assert new == (old if isinstance(old, str | int) else pytest.approx(old, rel=1e-3))


def test_the_python_examples_of_0_1(clip):
    from da_tracker import OpenCVTracker, Tracker, TrackerGroup

    (first_frame, *frames), (box, detected_box, *_) = clip[0][:3], clip[1]
    x, y, w, h = box

    tracker = Tracker()
    tracker.init(Image.fromarray(first_frame), (x, y, w, h))
    for frame in frames:
        result = tracker.step(frame)
    assert overlap(np.array(result.box), clip[1][2]) > 0.6
    assert result.found and 0.5 < result.score <= 1

    tracker = Tracker("balanced", seed=0, device="auto", masks=False)
    for region in box, [(x, y), (x + w, y), (x + w, y + h), (x, y + h)], clip[2][0]:
        tracker.init(first_frame, region)
        assert overlap(np.array(tracker.update(frames[0])), detected_box) > 0.6
    assert tracker.correct(frames[0], detected_box).mask is None
    assert [part.shape for part in tracker.track([first_frame, *frames], box)] == [(3, 4), (3,)]

    group = TrackerGroup("balanced")
    car = group.add(first_frame, (x, y, w, h))
    assert group.step(frames[0])[car].found
    group.correct(car, frames[0], detected_box)
    group.remove(car)
    assert group.step(frames[1]) == {}

    tracker = OpenCVTracker()
    tracker.init(first_frame[..., ::-1], box)
    ok, found_box = tracker.update(frames[0][..., ::-1])
    assert ok and overlap(np.array(found_box), detected_box) > 0.6

    assert Tracker("da", loss="focal").name.startswith("da_tracker_da-loss=focal")
    with pytest.raises(TrackerError, match=r"imagenet-vgg-m\.mat"):  # only the file is missing
        Tracker("da", backbone="imagenet-vgg-m", weights="imagenet-vgg-m.mat", target_pixels=107)


def test_the_track_examples_of_0_1(shell, tmp_path):
    frames = [frame for frame, _, _ in demo_clip(26, (320, 300))]
    write_video(tmp_path / "clip.mp4", frames[:3])
    shell("da-tracker track clip.mp4 --box 198,214,34,81 --out boxes.txt --video overlay.mp4")
    assert len(read_boxes(tmp_path / "boxes.txt")) == open_source("overlay.mp4").count() == 3

    write_images(tmp_path / "frames", frames)
    shell("da-tracker track frames/ --box 10,20,30,40 --box 200,80,40,40@25-90 --out tracks.csv --masks masks/")
    rows = np.loadtxt("tracks.csv", delimiter=",", skiprows=1)
    assert rows[rows[:, 1] == 2, 0].tolist() == [25, 26]
    assert len(list(tmp_path.glob("masks/*/*.png"))) == len(rows) == 28


def test_the_evaluation_examples_of_0_1(shell, clip, tmp_path):
    from da_tracker import Tracker
    from da_tracker.toolkits.got10k_experiments import ExperimentOTB

    write_images(tmp_path / "data/OTB/Bolt/img", clip[0][:2], clip[1][:2])
    experiment, tracker = ExperimentOTB("data/OTB", version=2015), Tracker()
    experiment.run(tracker)
    assert experiment.report([tracker.name])[tracker.name]["overall"]["success_score"] > 0.6

    shutil.copytree(f"results/OTB2015/{tracker.name}", "other_results/ECO")
    shell("da-tracker evaluate data/OTB --tracker balanced --tracker da --results other_results/ECO --out compared")
    assert set(report(tmp_path / "compared")["trackers"]) == {"da_tracker", "da_tracker_da", "ECO"}
    shell("da-tracker evaluate data/OTB --subset 2013 --tracker cnn-svm --tracker cavt --out cavt")
    assert len(list(tmp_path.glob("cavt/results/OTB2013/*/Bolt.txt"))) == 2


def test_track_writes_the_fields_that_0_1_wrote(shell, tmp_path):
    track = "da-tracker track own/first/video.mp4 --tracker fast --box 18,34,19,23"
    for path in "txt/first.txt", "csv/first.csv", "mot/first.txt":
        old = (tmp_path / path).read_text().splitlines()
        new = shell(f"{track} --format {path.partition('/')[0]}").splitlines()
        given = 1 + path.endswith("csv")  # the header, and the box that it was given
        assert len(new) == len(old)
        assert all(ours.startswith(theirs) for ours, theirs in zip(new[:given], old[:given], strict=True))
    new = shell(f"{track} --format jsonl --masks masks").splitlines()
    assert_holds(json.loads(new[0]), json.loads((tmp_path / "jsonl/first.jsonl").read_text().splitlines()[0]))
    for name in contents(tmp_path / "txt/masks").keys() | contents(tmp_path / "masks").keys():
        with Image.open("txt/masks" / name) as old, Image.open("masks" / name) as new:
            assert (new.mode, new.size) == (old.mode, old.size)


def test_what_track_0_1_wrote_can_be_scored_and_mended(shell, tmp_path):
    shell("da-tracker evaluate own --sequence first --results txt --results csv --results mot --out out")
    old = report(tmp_path / "comparison")["trackers"][NAME]["sequences"]["first"]
    overlaps = [figures["mean_overlap"] for figures in report(tmp_path / "out")["trackers"].values()]
    assert overlaps == pytest.approx([old["mean_overlap"]] * 3, abs=1e-3)
    boxes = [list(key.box) for key in read_keyframes("csv/first.csv")]
    assert boxes == np.loadtxt("txt/first.txt", delimiter=",").tolist()


def test_the_results_of_0_1_give_the_report_that_it_gave(shell, tmp_path):
    shell(f"da-tracker evaluate own --results comparison/results/own/{NAME} --out out")
    assert_holds(report(tmp_path / "out"), report(tmp_path / "comparison"))


def test_the_results_of_0_1_are_kept_when_they_are_run_again(cli, shell, tmp_path):
    out, again = tmp_path / "comparison", "evaluate own --tracker fast --out comparison"
    before = contents(out)
    assert "choose another --out" in cli(*again.split(), "--results", out / "results/own" / NAME).stderr
    assert contents(out) == before
    assert "2 stored runs no longer match" in shell(again)
    assert [contents(archive) for archive in (out / "superseded").iterdir()] == [before]
    assert report(out)["version"] == report(out)["trackers"][NAME]["origins"][0]["version"] == __version__


def test_a_workspace_of_0_1_resumes_and_can_be_checked(shell, tmp_path):
    workspace, results = tmp_path / "workspace", tmp_path / "workspace/results" / NAME
    registry = workspace / "trackers.ini"
    registry.write_text(registry.read_text().replace("python = python", f"python = {sys.executable}"))
    shutil.rmtree(results / "unsupervised/second")
    before = contents(results)
    vot(workspace, "evaluate", NAME)
    resumed = contents(results)
    assert resumed.items() > before.items()
    assert list(results.glob("unsupervised/second/second_001.*"))

    assert f"{NAME}@1" in shell("da-tracker vot-workspace workspace")
    assert contents(workspace / f"earlier/{NAME}@1") == resumed
    assert not results.exists()


def test_a_project_of_0_2_opens_and_is_saved_as_it_was(tmp_path):
    stored = STORED / "0.2.0/video.mp4.keyframes.csv"
    path = shutil.copy(stored, tmp_path / stored.name)
    with closing(Project(open_source("own/first/video.mp4"), path, {"name": "fast"})) as project:
        assert project.tracks.labels == {1: '=tête, "l\'astronaute" (1)', 2: ""}
        assert project.tracks.keyframes == [
            Keyframe(1, 1, None),
            Keyframe(2, 1, (17.8, 35.9, 19, 23)),
            Keyframe(4, 1, (18.3, 39.3, 19.3, 23.5)),
            Keyframe(3, 2, (75, 20, 35, 30)),
            Keyframe(4, 2, None),
        ]
        project.edit(list, 1)
        assert project.path == path
    assert path.read_text(encoding="utf-8") == stored.read_text(encoding="utf-8")
