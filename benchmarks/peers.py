"""Times the presets beside OpenCV's CSRT and NanoTrack v2, taking turns on each sequence. Decoding is excluded."""

import argparse
import json
import subprocess
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np

from da_tracker import Tracker
from da_tracker.evaluation.datasets import open_dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="sequences that each have a video file")
    parser.add_argument("--peer-python", required=True, help="a Python with opencv-contrib-python-headless")
    parser.add_argument("--nanotrack", required=True, help="the folder of NanoTrack v2's two ONNX files")
    parser.add_argument("--trackers", nargs="+", default=["fast", "balanced", "accurate"])
    parser.add_argument("--every", type=int, default=1, help="take every Nth sequence")
    parser.add_argument("--frames", type=int, default=2000, help="at most this many of each")
    arguments = parser.parse_args()

    trackers = {name: Tracker(name) for name in arguments.trackers}
    seconds, count = defaultdict(list), 0
    for sequence in open_dataset(arguments.data).sequences[:: arguments.every]:
        source, box = sequence.source(), sequence.truth()[0]
        frames = list(islice(source.read(0), arguments.frames))
        count += len(frames)
        for name, tracker in trackers.items():
            seconds[name].append(tracker.track(frames, box)[1])
        for name in "CSRT", "NanoTrack-v2":
            command = [arguments.peer_python, Path(__file__).with_name("opencv_peer.py"), name, arguments.nanotrack]
            total = subprocess.check_output([*command, source.files[0], json.dumps(box.tolist()), str(len(frames))])
            seconds[name].append(np.array([float(total)]))

    print(f"{count} frames\n{'tracker':14}{'fps':>8}{'init ms':>10}{'p99 ms':>9}")
    for name, runs in seconds.items():
        line = f"{name:14}{count / np.concatenate(runs).sum():8.1f}"
        if name in trackers:
            slow = np.percentile(np.concatenate([run[1:] for run in runs]), 99)
            line += f"{1000 * np.median([run[0] for run in runs]):10.0f}{1000 * slow:9.1f}"
        print(line)


if __name__ == "__main__":
    main()
