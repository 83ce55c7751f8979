"""The real toolkit, on small data sets in each one's layout."""

import json
import subprocess
import sys

import numpy as np
import pytest
from clips import ROOT, write_images

from da_tracker import Tracker, TrackerError
from da_tracker.toolkits import got10k_experiments as got10k

NAME = "da_tracker_fast"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")


def run(experiment):
    experiment.run(tracker := Tracker("fast"))
    return experiment.report([tracker.name])[tracker.name]


def results_of(experiment):
    return f"results/{experiment}/{Tracker('fast').name}"


def our_figures(cli, data, results, tmp_path):
    assert cli("evaluate", data, "--results", results, "--out", "ours").returncode == 0
    (figures,) = json.loads((tmp_path / "ours/report.json").read_text())["trackers"].values()
    return figures


@pytest.mark.parametrize("version", [2013, 2015, "tb50"])
def test_otb_and_our_scores_of_it(version, clip, cli, tmp_path):
    write_images(tmp_path / "OTB/Bolt/img", clip[0][:10], clip[1][:10])
    write_images(tmp_path / "OTB/Deer/img", clip[0][::4], clip[1][::4] + 4)
    theirs = run(got10k.ExperimentOTB(tmp_path / "OTB", version))["overall"]
    ours = our_figures(cli, "OTB", results_of(f"OTB{version}"), tmp_path)
    assert theirs["success_score"] > 0.6
    assert (ours["auc"], ours["precision"]) == pytest.approx((theirs["success_score"], theirs["precision_score"]))


@pytest.mark.parametrize(
    ("experiment", "options", "message"),
    [
        (got10k.ExperimentOTB, {}, "no sequences"),
        (got10k.ExperimentUAV123, {}, "no sequences"),
        (got10k.ExperimentOTB, {"version": 2014}, "must be one of"),
        (got10k.ExperimentUAV123, {"version": "UAV20"}, "did you mean"),
    ],
)
def test_a_wrong_folder_or_version_is_named(experiment, options, message, tmp_path):
    with pytest.raises(TrackerError, match=message):
        experiment(tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_uav123(clip, cli, tmp_path):
    frames, boxes = (clip[0] * 6)[:133], np.tile(clip[1], (6, 1))[:133]  # the length of uav2
    boxes[50:60] = np.nan
    write_images(tmp_path / "uav/data_seq/UAV123/uav2", frames, pattern="{:06}.jpg")
    (tmp_path / "uav/anno/UAV123").mkdir(parents=True)
    np.savetxt(tmp_path / "uav/anno/UAV123/uav2.txt", boxes, delimiter=",")
    theirs = run(got10k.ExperimentUAV123(tmp_path / "uav"))["overall"]
    assert our_figures(cli, "uav", results_of("UAV123"), tmp_path)["auc"] == pytest.approx(theirs["success_score"])


def test_got10k_reads_the_results_that_we_write(clip, cli, tmp_path):
    folder = write_images(tmp_path / "got/val/GOT-10k_Val_000001", clip[0][:6], clip[1][:6], truth="groundtruth.txt")
    (folder.parent / "list.txt").write_text(f"{folder.name}\n")
    (folder / "meta_info.ini").write_text("[METAINFO]\nresolution: (320, 180)\n")
    for label, values in ("cover", "888088"), ("absence", "000100"), ("cut_by_image", "000000"):
        (folder / f"{label}.label").write_text("\n".join(values))
    assert "1 of 180" in cli("evaluate", "got", "--tracker", "fast", "--out", "ours").stdout
    ours = json.loads((tmp_path / "ours/report.json").read_text())["trackers"][NAME]
    stored = got10k.ExperimentGOT10k("got", result_dir="ours/results").report([NAME])[NAME]["overall"]
    assert (ours["ao"], ours["sr"]) == pytest.approx((stored["ao"], stored["sr"]))
    assert run(got10k.ExperimentGOT10k("got"))["overall"]["ao"] == pytest.approx(ours["ao"])


def test_dtb70_through_the_script(clip, tmp_path):
    write_images(tmp_path / "dtb/head/img", clip[0][:6], clip[1][:6])
    subprocess.run([sys.executable, ROOT / "integration/got10k_scripts/run_experiment.py", "dtb70", "dtb"], check=True)
    (path,) = tmp_path.glob("reports/DTB70/da_tracker-*/performance.json")
    assert json.loads(path.read_text())[path.parent.name]["overall"]["success_score"] > 0.7


def test_vot_with_a_failure(clip, tmp_path):
    boxes = clip[1].copy()
    boxes[3] = 280, 5, 20, 20
    x, y, w, h = boxes.T
    folder = write_images(
        tmp_path / "vot/head", clip[0], np.c_[x, y, x + w, y, x + w, y + h, x, y + h], truth="groundtruth.txt"
    )
    (folder.parent / "list.txt").write_text("head\n")
    (folder / "occlusion.tag").write_text("0\n" * 23 + "1\n")
    report = run(got10k.ExperimentVOT(tmp_path / "vot"))
    assert (tmp_path / results_of("VOT2017") / "baseline/head/head_001.txt").read_text().splitlines()[3] == "2"
    assert report["accuracy"] > 0.6
    assert report["robustness"] > 0
