import base64
import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest
from clips import COMMAND, mask_overlap, write_images
from got10k.datasets import OTB
from PIL import Image

from da_tracker.evaluation import running
from da_tracker.evaluation.datasets import _otb_table, open_dataset
from da_tracker.evaluation.failures import TRACKER_COLOUR, TRUE_COLOUR
from da_tracker.evaluation.results import ResultFolder

STILL = "got10k.trackers:IdentityTracker"


def report(out):
    return json.loads((out / "report.json").read_text())


def boxes_in(out):
    return {path.name: path.read_text() for path in out.glob("results/*/*/*.txt")}


@pytest.fixture
def many(dataset):
    for index in range(5):
        shutil.copytree(dataset / "video", dataset / f"copy{index}")
    return dataset


def test_compares_trackers_and_other_results(cli, dataset, tmp_path):
    other = tmp_path / "<b>$still$"
    other.mkdir()
    for sequence in open_dataset(dataset).sequences:
        np.savetxt(other / f"{sequence.name}.txt", sequence.truth())
    out = tmp_path / "out"
    run = cli("evaluate", dataset, "--tracker", "fast", "--tracker", "fast,rate=0.1", "--results", other, "--out", out)
    assert run.returncode == 0
    assert "own: 2 of 2 sequences" in run.stdout
    trackers = report(out)["trackers"]
    assert set(trackers) == {"da_tracker_fast", "da_tracker_fast-rate=0.1", other.name}
    assert trackers[other.name]["auc"] == pytest.approx(20 / 21)
    assert trackers[other.name]["fps"] is None
    seconds = np.concatenate([np.loadtxt(path) for path in out.glob("results/own/da_tracker_fast/times/*")])
    assert trackers["da_tracker_fast"]["fps"] == pytest.approx(26 / seconds.sum())
    page = (out / "report.html").read_text()
    assert "&lt;b&gt;$still$" in page
    assert "<b>$" not in page
    assert "://" not in page


def test_bad_sequences_are_reported_and_do_not_stop_the_rest(cli, many, tmp_path):
    (many / "copy0/video.mp4").write_text("no video")
    (many / "copy1/groundtruth.txt").write_text("1,2,30,40\n1,2,3\n")
    (many / "copy2/groundtruth.txt").write_text("1,2,30,40\n1,2,30,40\n")
    run = cli("evaluate", many, "--tracker", "fast", "--out", tmp_path / "out")
    assert run.returncode == 1
    assert "4 of 7 sequences" in run.stdout
    for cause in "cannot open", "line 2", "2 boxes for 14 frames":
        assert cause in run.stderr


def test_resumes_after_a_kill_and_jobs_equal_a_serial_run(cli, many, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    arguments = ["evaluate", many, "--tracker", "fast", "--out"]
    with subprocess.Popen([*COMMAND, *arguments, tmp_path / "serial"]) as process:
        while process.poll() is None and not boxes_in(tmp_path / "serial"):
            time.sleep(0.01)
        process.kill()
    done = {path: path.stat().st_mtime_ns for path in tmp_path.glob("serial/results/*/*/*.txt")}
    assert 0 < len(done) < 7
    subprocess.run([*COMMAND, *arguments, tmp_path / "serial"], check=True)
    assert all(path.stat().st_mtime_ns == written for path, written in done.items())
    subprocess.run([*COMMAND, *arguments, tmp_path / "parallel", "--jobs", "2"], check=True)
    assert len(boxes_in(tmp_path / "serial")) == 7
    assert boxes_in(tmp_path / "serial") == boxes_in(tmp_path / "parallel")


def test_a_cluster_survives_a_killed_worker(many, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    arguments = [*COMMAND, "evaluate", many, "--tracker", "fast", "--out"]
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--nthreads=1"]
        workers = [subprocess.Popen([*worker, "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]) for _ in range(2)]
        try:
            cluster.wait_for_workers(2, timeout=60)
            with subprocess.Popen([*arguments, tmp_path / "cluster", "--cluster", cluster.scheduler_address]) as run:
                while run.poll() is None and not boxes_in(tmp_path / "cluster"):
                    time.sleep(0.01)
                workers[0].kill()
                assert len(boxes_in(tmp_path / "cluster")) < 7
        finally:
            for process in workers:
                process.kill()
                process.wait()
    assert run.returncode == 0
    subprocess.run([*arguments, tmp_path / "serial"], check=True)
    assert boxes_in(tmp_path / "cluster") == boxes_in(tmp_path / "serial")


def test_scores_equal_the_independent_scorer(cli, shared, tmp_path):
    random = np.random.default_rng(0)
    (tmp_path / "noisy").mkdir()
    for sequence in open_dataset(shared / "sequences").sequences:
        truth = sequence.truth()
        noise = random.normal(0, 0.15, truth.shape) * np.tile(truth[:, 2:], 2)
        noise[0] = 0
        np.savetxt(tmp_path / "noisy" / f"{sequence.name}.txt", truth + noise, delimiter=",", fmt="%.3f")
    run = cli("evaluate", shared / "sequences", "--results", tmp_path / "noisy", "--out", tmp_path)
    assert "59 of 59" in run.stdout
    theirs = subprocess.check_output([sys.executable, "-B", shared / "score.py", tmp_path / "noisy"], text=True)
    ours = report(tmp_path)["trackers"]["noisy"]
    assert f"{ours['auc']:.3f}  {ours['precision']:.3f}  * these" in theirs.split("all: ")[1]


def test_polygons_beside_boxes_are_not_a_second_target(dataset):
    for name in "groundtruth.txt", "groundtruth_polygon.txt":
        (dataset / "images" / name).write_text("1,1,9,1,9,9,1,9\n")
    assert [s.annotation.name for s in open_dataset(dataset).sequences] == ["groundtruth_rect.txt", "groundtruth.txt"]


def test_otb_layout(clip, tmp_path):
    frames, boxes, _ = clip
    write_images(tmp_path / "David/img", [frames[0][:8, :8]] * 305, boxes[:4])
    write_images(tmp_path / "Jogging/img", frames[:3], boxes[:3], truth="../groundtruth_rect.1.txt")
    shutil.copy(tmp_path / "Jogging/groundtruth_rect.1.txt", tmp_path / "Jogging/groundtruth_rect.2.txt")
    write_images(tmp_path / "Human4/img", frames[:3], boxes[:3], truth="../groundtruth_rect.2.txt")
    (tmp_path / "Human4/groundtruth_rect.1.txt").touch()
    dataset = open_dataset(tmp_path)
    assert (dataset.name, dataset.size) == ("OTB2015", 100)
    assert [sequence.name for sequence in dataset.sequences] == ["David", "Human4", "Jogging.1", "Jogging.2"]
    assert [path.stem for path in dataset.sequences[0].images()] == ["0300", "0301", "0302", "0303"]
    assert dataset.sequences[2].attributes == ("out-of-plane rotation", "occlusion", "deformation")
    assert [sequence.name for sequence in open_dataset(tmp_path, "2013").sequences] == [
        "David",
        "Jogging.1",
        "Jogging.2",
    ]


def test_uav123_at_10_fps(clip, tmp_path):
    write_images(tmp_path / "data_seq/UAV123_10fps/group1", [clip[0][0][:8, :8]] * 450, pattern="{:06}.jpg")
    (tmp_path / "anno/UAV123_10fps/att").mkdir(parents=True)
    (tmp_path / "anno/UAV123_10fps/group1_2.txt").write_text("1,1,4,4\nNaN,NaN,NaN,NaN\n")
    (tmp_path / "anno/UAV123_10fps/att/group1_2.txt").write_text("1,0,0,0,0,0,0,0,0,0,0,1")
    dataset = open_dataset(tmp_path)
    assert (dataset.name, dataset.size) == ("UAV123_10fps", 123)
    assert [path.stem for path in dataset.sequences[0].images()] == ["000445", "000446"]  # frame 1333 at 30 fps
    assert dataset.sequences[0].attributes == ("scale variation", "similar object")


def test_lasot_layout(clip, tmp_path):
    for name in "airplane-1", "airplane-10":  # test and train
        folder = write_images(
            tmp_path / "airplane" / name / "img", clip[0][:3], clip[1][:3], truth="../groundtruth.txt"
        )
        (folder.parent / "full_occlusion.txt").write_text("0,1,0")
        (folder.parent / "out_of_view.txt").write_text("0,0,0")
    dataset = open_dataset(tmp_path)
    assert (dataset.name, dataset.size, [s.name for s in dataset.sequences]) == ("LaSOT", 280, ["airplane-1"])
    assert np.isnan(dataset.sequences[0].truth()[:, 0]).tolist() == [False, True, False]


def test_otb_subsets_are_got10ks(tmp_path):
    for name in {key.partition("-")[0] for key in _otb_table()}:
        (tmp_path / name / "img").mkdir(parents=True)
        (tmp_path / name / "groundtruth_rect.txt").write_text("1,1,4,4\n")
    for subset, version in ("2013", 2013), ("2015", 2015), ("tb50", "tb50"):
        ours = {sequence.name for sequence in open_dataset(tmp_path, subset).sequences}
        assert ours == set(OTB(str(tmp_path), version, download=False).seq_names)


def test_tnl2k_layout(clip, tmp_path):
    write_images(tmp_path / "Cartoon/imgs", clip[0][:3], clip[1][:3], truth="../groundtruth.txt")
    assert len(list(open_dataset(tmp_path).sequences[0].source().read(0))) == 3


def test_davis_layout_gets_j_and_f(cli, clip, tmp_path):
    write_images(tmp_path / "JPEGImages/480p/ball", clip[0][:5])
    for folder in "Annotations/480p/ball", "ImageSets/2017":
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "ImageSets/2017/val.txt").write_text("ball\n")
    for number, mask in enumerate(clip[2][:5]):
        labels = mask.astype(np.uint8) * 2
        labels[:30, :30], labels[-9:] = 1, 255
        image = Image.fromarray(labels)
        image.putpalette(np.arange(256, dtype=np.uint8).repeat(3).tobytes())
        image.save(tmp_path / f"Annotations/480p/ball/{number:05}.png")
    assert open_dataset(tmp_path).sequences[0].truth().tolist() == [[0, 0, 30, 30]] * 5
    run = cli("evaluate", tmp_path, "--tracker", "fast", "--sequence", "ball_2", "--out", tmp_path / "out")
    assert "DAVIS: 1 of 2 sequences" in run.stdout
    figures = report(tmp_path / "out")["trackers"]["da_tracker_fast-masks"]
    stored = [np.asarray(Image.open(path)) for path in sorted(tmp_path.glob("out/results/*/*/masks/ball_2/*"))]
    assert figures["j"] == pytest.approx(np.mean(list(map(mask_overlap, stored[1:4], clip[2][1:4], strict=True))))
    assert figures["j_and_f"] == pytest.approx((figures["j"] + figures["f"]) / 2)
    assert figures["j"] > 0.6


def test_the_report_shows_a_failure_and_names_stay_text(cli, dataset, tmp_path):
    latin = os.fsdecode("café".encode("latin-1"))
    (dataset / "video").rename(dataset / latin)
    dataset, out = dataset.rename(tmp_path / latin), tmp_path / f"out-{latin}"
    (lost := tmp_path / "=1+1 \\input{a_b} 5%&").mkdir()
    for sequence in open_dataset(dataset).sequences:
        boxes = sequence.truth()
        boxes[5:8] = 1, 1, 9, 9
        np.savetxt(lost / f"{sequence.name}.txt", boxes)
    assert cli("evaluate", dataset, "--results", lost, "--tracker", STILL, "--out", out).returncode == 0
    assert report(out)["trackers"][lost.name]["sequences"][latin]["failures"] == [[6, 8]]
    page = (out / "report.html").read_text()
    assert page.count("Missed in frames 6 to 8") == 2
    tiles = re.findall(r'alt="Frame 7" src="data:image/jpeg;base64,([^"]+)', page)
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(tiles[0])))).astype(int)
    assert all((abs(pixels - colour).max(2) < 40).sum() > 20 for colour in (TRUE_COLOUR, TRACKER_COLOUR))
    rows = {row["tracker"]: row for row in csv.DictReader((out / "tables/trackers.csv").read_text().splitlines())}
    assert float(rows["'" + lost.name]["auc"]) == pytest.approx(20 / 21 * (9 / 12 + 11 / 14) / 2, abs=1e-6)
    assert r"=1+1 \textbackslash{}input\{a\_b\} 5\%\& & " in (out / "tables/trackers.tex").read_text()
    figure = (out / "figures/success.pdf").read_bytes()
    assert figure.startswith(b"%PDF")
    assert b"/Type3" not in figure


def test_a_failure_past_the_last_image_is_listed_without_its_pictures(cli, clip, tmp_path):
    write_images(tmp_path / "data/a/img", clip[0][:3], clip[1][:20])
    np.savetxt(tmp_path / "a.txt", [*clip[1][:18], (1, 1, 9, 9), (1, 1, 9, 9)])
    assert cli("evaluate", tmp_path / "data", "--results", tmp_path, "--out", tmp_path / "out").returncode == 0
    assert "without pictures, in frames 19 to 20" in (tmp_path / "out/report.html").read_text()


def test_a_cluster_without_workers_and_a_scheduler_that_dies(cli, dataset, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    (tmp_path / "slow.py").write_text(
        "import time\nclass Slow:\n    def init(self, image, box): pass\n    def update(self, image): time.sleep(0.1)"
    )
    contact, save = tmp_path / "scheduler.json", ResultFolder.save
    with ExitStack() as stack:

        def start(program, *options):
            command = [sys.executable, "-m", f"distributed.cli.dask_{program}", "--host=127.0.0.1", "--no-dashboard"]
            process = stack.enter_context(subprocess.Popen([*command, f"--scheduler-file={contact}", *options]))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port=0", "--dashboard-address=127.0.0.1:0")
        while scheduler.poll() is None and not (contact.is_file() and contact.read_text().endswith("}")):
            time.sleep(0.05)
        arguments = "--tracker", f"{tmp_path}/slow.py:Slow", "--cluster", json.loads(contact.read_text())["address"]
        with monkeypatch.context() as patch:
            patch.setattr(running, "WORKER_PATIENCE", 0)
            assert "no worker for 0 s: start one" in cli("evaluate", dataset, *arguments, "--out", tmp_path).stderr
        start("worker", "--nthreads=1", "--no-nanny")
        monkeypatch.setattr(ResultFolder, "save", lambda *given: (save(*given), scheduler.kill()))
        run = cli("evaluate", dataset, *arguments, "--out", tmp_path / "out")
    assert run.returncode == 1
    assert "scheduler was lost" in run.stderr
    assert report(tmp_path / "out")["sequences_scored"] == 1
