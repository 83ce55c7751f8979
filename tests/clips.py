"""Writes test footage, and runs what reads it."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import numpy as np
from PIL import Image

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
COMMAND = [sys.executable, "-m", "da_tracker"]
OLD_TOOLKIT = Path(sys.prefix) / "vot-0.7.4"
LAUNCHER = "import vot.utilities.cli as cli; cli.check_updates = lambda: (False, None); cli.main()"


def write_video(path, frames, rate=25, rotation=0, options=None, title=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        container.metadata["title"] = title
        stream = container.add_stream("libx264", rate, {"crf": "16", "preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.array(frame), format="rgb24")))
        container.mux(stream.encode())
    return path


def write_images(folder, frames, boxes=None, pattern="{:04}.jpg", truth="../groundtruth_rect.txt"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, 1):
        Image.fromarray(frame).save(folder / pattern.format(number), quality=95)
    if boxes is not None:
        np.savetxt(folder / truth, boxes, delimiter=",", fmt="%g")
    return folder


def box_text(box):
    return ",".join(f"{value:g}" for value in box)


def mask_text(mask):
    """VOT's run-length form, over the whole frame."""
    flat = mask.ravel()
    runs = np.diff(np.r_[0, np.flatnonzero(np.diff(np.r_[False, flat])), len(flat)])
    return f"m0,0,{mask.shape[1]},{mask.shape[0]}," + ",".join(map(str, runs))


def mask_overlap(a, b):
    return (a & b).sum() / (a | b).sum()


def write_encoded(path, frames, codec="libx264", times=None, pixels=("rgb24", "yuv420p"), prepare=None, **options):
    """At 25 fps, or at `times`, in 25ths of a second. `prepare` may change the stream first."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, {"g": "8", "qmax": "3", **options})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = pixels[1]
        if prepare:
            prepare(stream)
        for time, pixel_values in zip(times or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.array(pixel_values), format=pixels[0])
            frame.pts = time
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@contextmanager
def serving(folder):
    """The URL of a folder, as `python -m http.server` serves it."""

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def assert_one_line(run, message):
    assert run.returncode != 0
    assert message in run.stderr
    assert len(run.stderr.splitlines()) == 1


def vot(workspace, *arguments, old=False, prelude=""):
    environment = {**os.environ, "VOT_RESULTS_BINARY": "false", "MPLBACKEND": "Agg"}
    if old:
        environment["PYTHONPATH"] = str(OLD_TOOLKIT)
    command = [sys.executable, "-c", prelude + LAUNCHER, *arguments]
    run = subprocess.run(command, cwd=workspace, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout + run.stderr


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
