import csv
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import numpy as np
import pytest
from clips import COMMAND, assert_one_line, box_text, mask_overlap, serving, write_encoded, write_images, write_video
from PIL import Image

from da_tracker.geometry import overlap
from da_tracker.video.sources import open_source


@pytest.fixture
def track(cli, clip):
    return lambda source, *more: cli("track", source, "--tracker", "fast", "--box", box_text(clip[1][0]), *more)


def test_boxes_and_a_browser_ready_overlay(track, video, clip, tmp_path):
    assert track(video, "--out", tmp_path / "new/boxes.txt", "--video", tmp_path / "new/overlay.mp4").returncode == 0
    boxes = np.loadtxt(tmp_path / "new/boxes.txt", delimiter=",")
    assert np.array_equal(boxes[0], clip[1][0])
    assert overlap(boxes, clip[1]).mean() > 0.7
    with av.open(str(tmp_path / "new/overlay.mp4")) as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.pix_fmt, stream.average_rate) == ("h264", "yuv420p", 25)
        assert len(list(container.decode(stream))) == 24


def test_a_title_that_is_not_utf_8(track, clip, tmp_path):
    video = write_video(tmp_path / "old.mkv", clip[0][:3], title="cafe")
    video.write_bytes(video.read_bytes().replace(b"cafe", "café".encode("latin-1")))
    assert len(track(video).stdout.splitlines()) == 3


def test_an_untidy_image_folder_with_masks(track, clip, tmp_path):
    folder = write_images(tmp_path / "кадры", [frame[:179, :319] for frame in clip[0][:12]], pattern="Shot{}.PNG")
    (folder / "notes.txt").write_text("stray")
    (folder / "._Shot1.PNG").write_text("stray")
    Image.new("RGB", (8, 8)).save(folder / "thumbnail.jpg")
    run = track(folder, "--masks", tmp_path / "masks", "--video", tmp_path / "odd.mp4")
    assert overlap(np.loadtxt(run.stdout.splitlines(), delimiter=","), clip[1][:12]).min() > 0.6
    assert mask_overlap(np.array(Image.open(tmp_path / "masks/1/000012.png")), clip[2][11][:179, :319]) > 0.6


def test_targets_that_come_and_go_in_every_format(track, video, tmp_path):
    more = "--box", "150 40 70 60@3-4", "--end", 6
    for name in "a.csv", "a.JSONL", "a.txt":
        assert track(video, *more, "--out", tmp_path / name).returncode == 0
    table = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    rows = [json.loads(line) for line in (tmp_path / "a.JSONL").read_text().splitlines()]
    expected = [(1, 1), (2, 1), (3, 1), (3, 2), (4, 1), (4, 2), (5, 1), (6, 1)]
    assert [(int(row["frame"]), int(row["id"])) for row in table] == [(r["frame"], r["id"]) for r in rows] == expected
    assert rows[3] == {"frame": 3, "id": 2, "box": [150, 40, 70, 60], "score": 1, "found": True, "time": 0.08}
    assert [len((tmp_path / f"a_{target}.txt").read_text().splitlines()) for target in (1, 2)] == [6, 2]
    assert (
        track(video, *more, "--format", "mot").stdout.splitlines()[3] == "3,2,150.00,40.00,70.00,60.00,1.000,-1,-1,-1"
    )


def test_start_and_end(cli, video, clip):
    run = cli("track", video, "--box", box_text(clip[1][9]), "--start", 10, "--end", 14, "--format", "csv")
    rows = np.loadtxt(run.stdout.splitlines()[1:], delimiter=",")
    assert rows[:, 0].tolist() == [10, 11, 12, 13, 14]
    assert overlap(rows[:, 2:6], clip[1][9:14]).min() > 0.7


def test_times_for_frames_and_an_overlay_that_keeps_them(cli, clip, tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    video = write_encoded(tmp_path / "uneven.mp4", clip[0][:8], times=[0, 1, 2, 3, 10, 20, 30, 40], prepare=widen)
    span = "--start", "0.07s", "--end", "0:01.2", "--video", tmp_path / "overlay.mp4"
    run = cli("track", video, "--tracker", "fast", "--box", box_text(clip[1][2]), "--format", "csv", *span)
    assert run.stdout.startswith("frame,id,x,y,w,h,score,found,time\n")
    rows = np.loadtxt(run.stdout.splitlines()[1:], delimiter=",")
    assert rows[:, [0, -1]].tolist() == [[3, 0.08], [4, 0.12], [5, 0.4], [6, 0.8], [7, 1.2]]
    with av.open(str(tmp_path / "overlay.mp4")) as container:
        assert container.streams.video[0].codec_context.sample_aspect_ratio == Fraction(4, 3)
        assert [frame.time for frame in container.decode(video=0)] == pytest.approx(
            [0, 0.04, 0.32, 0.72, 1.12], abs=1e-3
        )


def test_a_skipped_frame_keeps_the_lines_aligned(track, clip, tmp_path, caplog):
    folder = write_images(tmp_path / "frames", clip[0][:6])
    (folder / "0003.jpg").write_text("damaged")
    lines = track(folder).stdout.splitlines()
    assert len(lines) == 6
    assert lines[2] == lines[1] != lines[3]
    assert "skipped frame 3: cannot read the image" in caplog.text
    assert [row[0] for row in track(folder, "--format", "csv").stdout.splitlines()[1:]] == list("12456")


def test_names_that_are_not_utf_8(track, video, clip, tmp_path):
    folder = write_images(tmp_path / os.fsdecode(b"caf\xe9"), clip[0][:3])
    assert len(track(folder).stdout.splitlines()) == 3
    source, overlay = shutil.copy(video, folder / os.fsdecode(b"\xe9.mp4")), folder / os.fsdecode(b"\xe8.mkv")
    assert track(source, "--end", 3, "--video", overlay, "--out", overlay.with_suffix(".csv")).returncode == 0
    assert open_source(overlay).count() == 3


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.avi"])
def test_a_truncated_video_keeps_the_rows_so_far(name, track, clip, tmp_path):
    path = write_video(tmp_path / name, clip[0], options={"movflags": "faststart"} if "mp4" in name else None)
    assert track(path).returncode == 0
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    run = track(path, "--out", tmp_path / "boxes.txt")
    count = len(np.loadtxt(tmp_path / "boxes.txt", delimiter=","))
    assert 3 < count < 20
    assert_one_line(run, f"{count} frames were read")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--box", "1,2,3"], "is not x,y,w,h"),
        (["--box", "900,900,5,5"], "wholly outside"),
        (["--box", "1,1,nan,5@7"], "finite"),
        (["--box", "0.3,0.3,0.1,0.3"], "not fractions of the 320x180 frame"),
        (["--start", "1.5"], "nor a time such as 12.5s"),
        (["--start", "99"], "past the end"),
        (["--set", "serch_pixels=128"], "did you mean 'search_pixels'"),
        (["--set", "seed=1"], "unknown setting"),
        (["--tracker", "fats"], "did you mean 'fast'"),
        (["--device", "cuda:99"], "absent"),
        (["--video", "overlay.gif"], "end the name in .mp4"),
        (["--video", "/dev/null/overlay.mp4"], "/dev/null"),
        (["--box", "1,1,5,5"] * 1000, "past the limit of 1000"),
    ],
)
def test_a_bad_start_leaves_an_earlier_output_whole(arguments, message, track, video, tmp_path):
    (tmp_path / "boxes.csv").write_text("earlier")
    assert_one_line(track(video, "--out", tmp_path / "boxes.csv", *arguments), message)
    assert (tmp_path / "boxes.csv").read_text() == "earlier"


def test_bad_sources(track, cli, video, tmp_path, monkeypatch):
    assert_one_line(track(tmp_path / "missing.mp4"), "does not exist")
    assert_one_line(track(tmp_path), "no images")
    (tmp_path / "empty.mp4").touch()
    assert_one_line(track(tmp_path / "empty.mp4"), "0 frames were read")
    (tmp_path / "1.jpg").write_text("no image")
    assert_one_line(track(tmp_path), "cannot read the image")
    assert_one_line(track("57"), "camera 57")
    monkeypatch.setattr("da_tracker.video.screen.has_screen", lambda: False)
    assert_one_line(cli("track", video), "pass --box")


def test_an_output_never_replaces_an_input(track, video, tmp_path):
    source = Path(shutil.copy(video, tmp_path))
    (tmp_path / "link.mp4").symlink_to(source)
    assert_one_line(track(source, "--video", tmp_path / "link.mp4"), "also an input")
    assert_one_line(track(source, "--video", tmp_path / "new/../clip.mp4"), "also an input")
    assert_one_line(track(source.as_uri(), "--video", source), "also an input")
    assert_one_line(track(f"cache://{source}", "--video", source), "does not exist")
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\nfile 'clip.mp4'\n")
    assert_one_line(track(tmp_path / "list.ffconcat", "--video", source), "also an input")
    with serving(tmp_path) as url:
        assert_one_line(track(f"{url}/clip.mp4", "--video", source), "the file that the URL serves")
    assert_one_line(track(source, "--masks", tmp_path), "not an empty folder")
    assert source.read_bytes() == video.read_bytes()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(("option", "name"), [("--out", "full.txt"), ("--video", "full.mp4")])
def test_a_full_disk(option, name, track, video, tmp_path):
    (tmp_path / name).symlink_to("/dev/full")
    assert_one_line(track(video, option, tmp_path / name), "No space left")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_run_leaves_valid_files(ending, clip, tmp_path):
    source, rows = write_video(tmp_path / "long.mp4", (clip[0] + clip[0][::-1]) * 12), tmp_path / "rows.jsonl"
    arguments = ["track", source, "--box", box_text(clip[1][0]), "--out", rows, "--video", tmp_path / "overlay.mp4"]
    heed = partial(signal.signal, ending, signal.SIG_DFL)  # a background job inherits an ignored SIGINT
    command = [*COMMAND, *arguments, "--tracker", "fast"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        while process.poll() is None and not (rows.exists() and rows.stat().st_size > 500):
            time.sleep(0.02)
        process.send_signal(ending)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    count = len([json.loads(line) for line in rows.read_text().splitlines()])
    assert abs(len(list(open_source(tmp_path / "overlay.mp4").read(0))) - count) <= 1


def test_a_stream_is_live(track, clip, tmp_path):
    data = write_video(tmp_path / "stream.ts", clip[0]).read_bytes()
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            with server.accept()[0] as connection:
                connection.sendall(data)

        threading.Thread(target=serve, daemon=True).start()
        run = track(f"tcp://127.0.0.1:{server.getsockname()[1]}", "--format", "csv")
    numbers = [int(line.split(",")[0]) for line in run.stdout.splitlines()[1:]]
    assert (run.returncode, numbers[0], numbers[-1]) == (0, 1, 24)


@pytest.mark.parametrize(
    "arguments",
    [
        ["http://HOST/user=a&password=SECRET"],
        ["bob:SECRET@HOST/in.mp4"],
        ["http://bob:x/SECRET@HOST/in.mp4"],
        [" http://bob:my SECRET@HOST/in.mp4"],
        ["http://HOST/in.mp4?key=a@SECRET"],
        ["in.mp4", "http://bob:SECRET@HOST/in.mp4"],
        ["in.mp4", "--start=http://bob:SECRET@HOST"],
    ],
)
def test_errors_keep_passwords_to_themselves(arguments, track, tmp_path, monkeypatch):
    with serving(tmp_path) as url:
        monkeypatch.setenv("http_proxy", url)  # whatever FFmpeg takes for the host, the request comes here
        run = track(*(argument.replace("HOST", url.removeprefix("http://")) for argument in arguments))
    assert_one_line(run, "da-tracker: ")
    assert "secret" not in run.stderr.lower()


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs xvfb-run")
def test_the_window_opens_under_xwayland(video, clip):
    arguments = ["track", video, "--box", box_text(clip[1][0]), "--tracker", "fast", "--end", "3", "--show"]
    environment = {**os.environ, "QT_QPA_PLATFORM": "wayland"}
    run = subprocess.run(
        ["xvfb-run", "-a", "timeout", "60", *COMMAND, *arguments], capture_output=True, env=environment
    )
    assert (run.returncode, len(run.stdout.splitlines())) == (0, 3)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a screen")
def test_wayland_alone_is_no_screen(track, video, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("WAYLAND_DISPLAY", "wayland-0")
    assert_one_line(track(video, "--show"), "no X11 or XWayland")


def test_demo(cli, tmp_path):
    run = cli("demo", "--video", tmp_path / "demo.mp4")
    assert float(run.stdout.split("AUC ")[1][:5]) > 0.75
    assert len(list(open_source(tmp_path / "demo.mp4").read(0))) == 150


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("std::bad_alloc")])
def test_running_out_of_memory_is_one_line(error, track, video, monkeypatch):
    def exhaust(*_):
        raise error

    monkeypatch.setattr("da_tracker.Tracker.init", exhaust)
    assert_one_line(track(video), "out of memory")
