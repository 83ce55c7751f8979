"""Stored results: whose they are, and when they may be used again."""

import os
import shutil

import numpy as np
import pytest
from clips import contents, write_images, write_video

from da_tracker import Tracker, __version__, provenance
from da_tracker.evaluation.comparison import compare
from da_tracker.evaluation.datasets import open_dataset
from da_tracker.evaluation.entrants import UNSEEDED, Preset
from da_tracker.evaluation.experiment import Experiment
from da_tracker.evaluation.measures import summarise
from da_tracker.evaluation.peers import parse_entrant
from da_tracker.evaluation.results import ResultFolder
from da_tracker.presets import config_of
from da_tracker.runtime.weights import locate

STILL = "got10k.trackers:IdentityTracker"


def run_again(root, out, entrant):
    """The names of the sequences that had to be run."""
    experiment = Experiment(open_dataset(root), out)
    experiment.enter([entrant], 1)
    experiment.run(jobs := experiment.pending())
    assert not experiment.problems
    return [job.sequence.name for job in jobs]


def scored(root, folder):
    dataset = open_dataset(root)
    return summarise(compare(dataset, {"it": ResultFolder(folder).repetitions(dataset.sequences)}, {}))


def annotate(root, rows_by_folder):
    for folder, rows in rows_by_folder.items():
        (root / folder).mkdir(parents=True)
        np.savetxt(root / folder / "groundtruth.txt", rows)


def test_other_footage_is_run_again_and_nothing_is_deleted(dataset, clip, tmp_path):
    out, still = tmp_path / "out", parse_entrant(STILL, 0)
    assert run_again(dataset, out, still) == ["images", "video"]
    before = contents(out)
    moved = shutil.copytree(dataset, tmp_path / "elsewhere" / "own", copy_function=shutil.copyfile)
    assert run_again(moved, out, still) == []
    write_video(dataset / "video/video.mp4", np.zeros_like(clip[0][10:]))
    assert run_again(dataset, out, still) == ["video"]
    shutil.copy2(dataset / "images/img/0001.jpg", dataset / "images/img/0007.jpg")
    assert run_again(dataset, out, still) == ["images"]
    assert {path: data for old in (out / "superseded").iterdir() for path, data in contents(old).items()} == before


def test_other_code_weights_device_or_version_is_run_again(clip, tmp_path, monkeypatch):
    root, out, weights = tmp_path / "own", tmp_path / "out", tmp_path / "weights"
    write_images(root / "a/img", clip[0][:2], clip[1][:2])
    fast = Preset("fast", {}, 0)
    assert [run_again(root, out, fast) for _ in range(2)] == [["a"], []]
    models = {blueprint.model for blueprint in config_of("fast").networks(False)} - {None}
    weights.write_bytes(locate(min(models)).read_bytes()[:1000])
    name = Tracker("fast").name
    assert name.startswith(f"da_tracker_fast-{__version__}-")
    for target, replacement in [
        ("_own_code", lambda algorithm: "edited"),
        ("locate", lambda model, source: weights),
        ("devices", type("Devices", (), {"resolve": lambda device: "cuda"})),
        ("__version__", "9.0"),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(provenance, target, replacement)
            assert Tracker("fast").name != name
            assert run_again(root, out, fast) == ["a"]
        assert run_again(root, out, fast) == ["a"]


def test_a_file_rewritten_with_its_old_size_and_date_has_a_new_digest(tmp_path):
    (path := tmp_path / "weights").write_bytes(b"one")
    first, stat = provenance.file_digest(path), path.stat()
    (new := tmp_path / "new").write_bytes(b"two")
    os.utime(new, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert provenance.file_digest(new.replace(path)) != first


def test_presets_that_get_one_repetition_draw_no_random_numbers(clip, monkeypatch):
    assert len({type(config_of(name)) for name in UNSEEDED}) == 1
    tracker = Tracker("fast")
    monkeypatch.setattr(np.random, "default_rng", lambda seed: None)
    assert len(tracker.track([*clip[0][:10], *np.zeros_like(clip[0][:4])], clip[1][0])[0]) == 14


def test_our_own_csv_and_mot_files_score_as_the_boxes_do(cli, dataset, tmp_path):
    video, truth = dataset / "video", open_dataset(dataset / "video").sequences[0].truth()
    aucs = []
    for form, suffix in ("txt", "txt"), ("csv", "csv"), ("mot", "txt"):
        arguments = "--box", ",".join(map(str, truth[0])), "--format", form, "--tracker", "fast"
        assert (
            cli("track", video / "video.mp4", *arguments, "--out", tmp_path / form / f"video.{suffix}").returncode == 0
        )
        aucs.append(scored(video, tmp_path / form)["trackers"]["it"]["auc"])
    assert aucs[0] == aucs[1] == aucs[2] > 0.6


def test_mot_rows_may_end_before_the_clip(clip, tmp_path):
    write_images(tmp_path / "data/a/img", clip[0][:4])
    (tmp_path / "data/a/gt.txt").write_text("".join(f"{n},1,5,5,9,9,1,-1,-1,-1\n" for n in (1, 2, 3)))
    (tmp_path / "a.txt").write_text("".join(f"{n},1,5,5,9,9,0.9,-1,-1,-1\n" for n in (1, 2)))
    assert scored(tmp_path / "data", tmp_path)["trackers"]["it"]["mean_overlap"] == pytest.approx(2 / 3)


def test_no_two_sequences_share_a_result_file(tmp_path):
    folders = "run.1", "run-1", "x/a-b", "y/a-b", "x-a/b", "y/b", "x/Cat", "y/cat", "Jogging.1"
    annotate(tmp_path / "data", dict.fromkeys(folders, [[5, 5, 9, 9]] * 2))
    assert len({sequence.name.lower() for sequence in open_dataset(tmp_path / "data").sequences}) == len(folders)
    for name in "run-1", "x-a-b", "y-b", "jogging-1":
        np.savetxt(tmp_path / f"{name}.txt", [[5, 5, 9, 9]] * 2)
    assert set(scored(tmp_path / "data", tmp_path)["trackers"]["it"]["sequences"]) == {"run-1", "y-b", "Jogging.1"}


def test_official_results_for_tiger1_begin_in_its_sixth_frame(tmp_path):
    truth = np.c_[np.arange(354) * 20, np.full((354, 3), 9)]
    annotate(tmp_path / "data", {"Tiger1": truth, "Tiger2": truth})
    boxes = truth[5:].copy()
    boxes[-1] = 0
    for name in "Tiger1", "Tiger2":
        np.savetxt(tmp_path / f"{name}.txt", boxes)
    summary = scored(tmp_path / "data", tmp_path)
    tiger = summary["trackers"]["it"]["sequences"]["Tiger1"]
    assert (tiger["mean_overlap"], tiger["failures"]) == (pytest.approx(348 / 349), [(354, 354)])
    assert "349 boxes for 354 frames" in summary["problems"][0]
