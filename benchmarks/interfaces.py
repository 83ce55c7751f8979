"""Times trackers through each interface that users call, on small and large frames and targets. Needs vot-toolkit.

The clips are animated photographs, on which nothing was tuned. Rates leave out the first frame.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from da_tracker import Tracker, presets
from da_tracker.cli.main import command
from da_tracker.inputs import as_frame
from da_tracker.video.demo import demo_clip
from da_tracker.video.frames import DEFAULT_RATE
from da_tracker.video.overlay import OverlayWriter
from da_tracker.video.sources import images_in, open_source

COMMAND = [sys.executable, "-m", "da_tracker"]
VOT = [sys.executable, "-c", "import vot.utilities.cli as c; c.check_updates = lambda: (False, None); c.main()"]
CLIPS = {  # the frame's size, the target's zoom, and whether it vanishes after 5 frames
    "240p": ((320, 240), 1, False),
    "720p": ((1280, 720), 1, False),
    "4K": ((3840, 2160), 1, False),
    "tiny": ((1280, 720), 0.07, False),
    "huge": ((1280, 720), 2.8, False),
    "lost": ((1280, 720), 1, True),
}


def write_clip(folder, name, count):
    """As a video, and as JPEG files with ground truth."""
    size, zoom, vanishes = CLIPS[name]
    (folder / "data" / name / "img").mkdir(parents=True)
    empty, boxes = demo_clip(count, size, zoom=1e-3), []
    with closing(OverlayWriter(folder / f"{name}.mp4", DEFAULT_RATE)) as writer:
        for number, (frame, box, _) in enumerate(demo_clip(count, size, zoom)):
            if vanishes:
                frame = [frame, next(empty)[0]][number >= 5]
            writer.write(number, frame, {})
            Image.fromarray(frame).save(folder / "data" / name / f"img/{number:04}.jpg", quality=90)
            boxes.append(box)
    np.savetxt(folder / "data" / name / "groundtruth.txt", boxes, delimiter=",")


def first_box(folder, clip):
    return np.loadtxt(folder / "data" / clip / "groundtruth.txt", delimiter=",")[0]


def track_arguments(folder, clip, name):
    box = ",".join(map(str, first_box(folder, clip)))
    return ["track", str(folder / f"{clip}.mp4"), "--tracker", name, "--box", box, "--out", str(folder / "boxes.txt")]


def process(*arguments):
    """The seconds and peak megabytes of a process of its own."""
    launcher = "import subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    launcher += "import resource; print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    began = time.perf_counter()  # a child of this large process would count its memory too
    kilobytes = int(subprocess.check_output([sys.executable, "-S", "-c", launcher, *map(os.fspath, arguments)]))
    return time.perf_counter() - began, kilobytes * 1024 / 1e6


def seconds_of(function, *arguments, **options):
    began = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - began


def through_the_command(arguments):
    """The seconds for all frames but the first."""
    first, whole = (seconds_of(command.main, arguments + end, standalone_mode=False) for end in (["--end", "1"], []))
    return whole - first


def measure(folder, clip, name):
    tracker, box, files = Tracker(name), first_box(folder, clip), images_in(folder / "data" / clip)
    api = tracker.track(list(open_source(folder / f"{clip}.mp4").read(0)), box)[1][1:]
    arguments = track_arguments(folder, clip, name)
    plain, overlay = (through_the_command(arguments + more) for more in ([], ["--video", str(folder / "overlay.mp4")]))

    decoding = np.mean([seconds_of(as_frame, file) for file in files])
    began = time.perf_counter()
    seconds = tracker.track(files, box)[1]
    got10k = (time.perf_counter() - began - seconds.sum()) / len(files) - decoding
    times = np.loadtxt(next(folder.glob(f"vot/results/{presets.identifier(name)}/*/{clip}/*_time.value")))
    trax = np.median(times[1:] - seconds[1:]) - decoding  # both runs give the same boxes, so their frames pair up
    rates = [f"{len(api) / total:.0f}" for total in (api.sum(), plain, overlay)]
    cells = [rates[0], f"{1000 * np.percentile(api, 99):.0f}", *rates[1:], f"{1000 * got10k:.1f}", f"{1000 * trax:.1f}"]
    print(f"| `{name}` | {clip} | {' | '.join(cells)} |", flush=True)


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trackers", nargs="+", default=presets.NAMES, choices=presets.NAMES)
    parser.add_argument("--clips", nargs="+", default=list(CLIPS), choices=CLIPS)
    parser.add_argument("--frames", type=int, default=150)
    arguments = parser.parse_args()

    for clip in arguments.clips:
        write_clip(folder, clip, arguments.frames)
    process(*COMMAND, "vot-workspace", folder / "vot", "--sequences", folder / "data")
    print(f"--help: {process(*COMMAND, '--help')[0]:.2f} s")
    for name in arguments.trackers:
        Tracker(name)  # warms the caches
        track = *COMMAND, *track_arguments(folder, "720p" if "720p" in arguments.clips else arguments.clips[0], name)
        start, memory = process(*track, "--end", "1")[0], process(*track)[1]
        print(f"{name}: {start:.1f} s from process start to the first box and exit, {memory:.0f} MB at the peak")
    print("| Tracker | Clip | Python fps | p99 ms | `track` fps | `--video` fps | got10k +ms | TraX +ms |")
    for name in arguments.trackers:
        process(*VOT, "evaluate", "--workspace", folder / "vot", presets.identifier(name))
        for clip in arguments.clips:
            measure(folder, clip, name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
