"""One tracker on one 720p clip, through each interface that users call. Needs vot-toolkit."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from da_tracker import Tracker, presets
from da_tracker.inputs import read_image
from da_tracker.video.demo import demo_clip
from da_tracker.video.overlay import OverlayWriter
from da_tracker.video.sources import DEFAULT_RATE, images_in, open_source

COMMAND = [sys.executable, "-m", "da_tracker"]
VOT = [sys.executable, "-c", "import vot.utilities.cli as c; c.check_updates = lambda: (False, None); c.main()"]
FRAMES = 300


def seconds_of(*command):
    began = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - began


def write_clip(folder):
    """The clip as a video and as JPEG files with ground truth. Returns the first box."""
    (folder / "data/clip/img").mkdir(parents=True)
    boxes = []
    with closing(OverlayWriter(folder / "clip.mp4", DEFAULT_RATE)) as writer:
        for number, (frame, box, _) in enumerate(demo_clip(FRAMES, (1280, 720))):
            writer.write(number, frame, {})
            Image.fromarray(frame).save(folder / f"data/clip/img/{number:04}.jpg", quality=90)
            boxes.append(box)
    np.savetxt(folder / "data/clip/groundtruth.txt", boxes, delimiter=",")
    return boxes[0]


def measure(name, folder):
    box, tracker = write_clip(folder), Tracker(name)
    print(f"--help: {seconds_of(*COMMAND, '--help'):.2f} s")
    track = [*COMMAND, "track", folder / "clip.mp4", "--tracker", name, "--box", ",".join(map(str, box))]
    start = seconds_of(*track, "--end", 1)
    print(f"process start to first box and exit: {start:.2f} s")
    api = tracker.track(list(open_source(folder / "clip.mp4").read(0)), box)[1][1:].sum()
    print(f"Python: {(FRAMES - 1) / api:.0f} fps")
    for label, more in ("track", []), ("track --video", ["--video", folder / "overlay.mp4"]):
        seconds = seconds_of(*track, *more) - start
        print(f"{label}: {(FRAMES - 1) / seconds:.0f} fps, {api / seconds:.0%} of Python's")

    files = images_in(folder / "data/clip")
    began = time.perf_counter()
    frames = list(map(read_image, files))
    decoding = (time.perf_counter() - began) / FRAMES
    base = tracker.track(frames, box)[1][1:].mean()
    began = time.perf_counter()
    first = tracker.track(files, box)[1][0]
    through_got10k = (time.perf_counter() - began - first) / (FRAMES - 1)
    seconds_of(*COMMAND, "vot-workspace", folder / "vot", "--sequences", folder / "data")
    seconds_of(*VOT, "evaluate", "--workspace", folder / "vot", presets.identifier(name))
    through_trax = np.loadtxt(next(folder.glob("vot/results/**/*_time.value")))[1:].mean()
    for label, seconds in ("got10k", through_got10k), ("TraX", through_trax):
        print(f"{label}: {1000 * (seconds - base - decoding):+.1f} ms a frame beyond tracking and JPEG decoding")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracker", default="balanced")
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args().tracker, Path(scratch))
