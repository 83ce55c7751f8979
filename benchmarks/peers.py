"""Scores and times the presets beside OpenCV's CSRT and NanoTrack v2, taking turns on each sequence.

Decoding is not timed.
"""

import argparse
import json
import subprocess
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np

from da_tracker import Tracker
from da_tracker.evaluation.datasets import open_dataset
from da_tracker.evaluation.metrics import mean_score, score_sequence


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="sequences that each have a video file")
    parser.add_argument("--peer-python", required=True, help="a Python with opencv-contrib-python-headless")
    parser.add_argument("--nanotrack", required=True, help="the folder of NanoTrack v2's two ONNX files")
    parser.add_argument("--trackers", nargs="+", default=["fast", "balanced", "accurate"])
    parser.add_argument("--every", type=int, default=1, help="take every Nth sequence")
    parser.add_argument("--frames", type=int, default=5000, help="at most this many of each")
    parser.add_argument("--boxes", type=Path, help="a folder to keep the boxes in")
    arguments = parser.parse_args()

    trackers = {name: Tracker(name) for name in arguments.trackers}
    seconds, scores, count = defaultdict(list), defaultdict(list), 0
    for sequence in open_dataset(arguments.data).sequences[:: arguments.every]:
        source, truth = sequence.source(), sequence.truth()[: arguments.frames]
        frames = list(islice(source.read(0), len(truth)))
        count += len(frames)
        runs = {name: tracker.track(frames, truth[0]) for name, tracker in trackers.items()}
        for name in "CSRT", "NanoTrack-v2":
            command = [arguments.peer_python, Path(__file__).with_name("opencv_peer.py"), name, arguments.nanotrack]
            command += [source.files[0], json.dumps(truth[0].tolist()), str(len(frames))]
            boxes, total = json.loads(subprocess.check_output(command))
            runs[name] = np.array(boxes), np.array([total])
        for name, (boxes, times) in runs.items():
            seconds[name].append(times)
            scores[name].append(score_sequence(boxes, truth))
            if arguments.boxes:
                (arguments.boxes / name).mkdir(parents=True, exist_ok=True)
                np.savetxt(arguments.boxes / name / f"{sequence.name}.txt", boxes, "%.2f", ",")

    print(f"{count} frames\n{'tracker':14}{'AUC':>7}{'precision':>11}{'fps':>8}{'init ms':>10}{'p99 ms':>9}")
    for name, runs in seconds.items():
        score = mean_score(scores[name])
        line = f"{name:14}{score.auc:7.3f}{score.precision:11.3f}{count / np.concatenate(runs).sum():8.1f}"
        if name in trackers:
            slow = np.percentile(np.concatenate([run[1:] for run in runs]), 99)
            line += f"{1000 * np.median([run[0] for run in runs]):10.0f}{1000 * slow:9.1f}"
        print(line)


if __name__ == "__main__":
    main()
