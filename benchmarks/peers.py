"""Scores and times the presets beside other trackers, taking turns on each sequence.

Each peer runs on the number of threads that suits it best here. The rate is frames over total time, the first
frames included and decoding excluded. "live" is the 99th percentile of a step when frames arrive at 30 a second.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np
from runs import MODELS_HELP, PEERS, TRACKER_HELP, create, follow, positive, save, sequences_in
from tqdm import tqdm

from da_tracker import TrackerError
from da_tracker.evaluation.metrics import mean_score, score_sequence
from da_tracker.evaluation.sequences import Sequence
from da_tracker.geometry import Array
from da_tracker.runtime.threads import thread_count

LIVE_RATE, LIVE_FRAMES = 30, 300
TRIAL_FRAMES, TRIAL_ROUNDS = 40, 3


def clip_of(sequence: Sequence, limit: int) -> tuple[list[Array], Array]:
    truth = sequence.truth()[:limit]
    return list(islice(sequence.source().read(0), len(truth))), truth


def fastest(spec: str, models: Path | None, trial: Sequence):
    """The tracker, warmed up. A peer is tried on one thread, on every power of two, and on all cores."""
    frames, truth = clip_of(trial, TRIAL_FRAMES)
    cores = thread_count()
    counts = sorted({cores, *(2**power for power in range(cores.bit_length()))}) if spec in PEERS else [cores]
    forms = {count: create(spec, models, count) for count in counts}
    rounds = [[np.median(follow(form, frames, truth[0])[1]) for form in forms.values()] for _ in range(TRIAL_ROUNDS)]
    best = counts[np.min(rounds, axis=0).argmin()]
    print(f"{spec}: {best} of {cores} threads")
    return forms[best]


def csrt(python: str, frames: list[Array], box: Array) -> tuple[Array, Array]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frames.npy")
        np.stack(frames, out=np.lib.format.open_memmap(path, "w+", np.uint8, (len(frames), *frames[0].shape)))
        command = [python, Path(__file__).with_name("opencv_peer.py"), path, json.dumps(box.tolist())]
        rows, seconds = json.loads(subprocess.check_output(command))
    return np.array(rows), np.array(seconds)


def slow_step(runs: list[Array]) -> str:
    steps = [step for seconds in runs for step in seconds[1:]]
    return f"{1000 * np.percentile(steps, 99):9.1f}" if steps else f"{'-':>9}"


def measure(arguments: argparse.Namespace) -> None:
    sequences = sequences_in(arguments.data)[:: arguments.every]
    trackers = {spec: fastest(spec, arguments.models, sequences[0]) for spec in arguments.trackers}
    paced = np.linspace(0, len(sequences) - 1, max(0, arguments.live)).round()
    seconds, live, scores = defaultdict(list), defaultdict(list), defaultdict(list)
    for index, sequence in enumerate(tqdm(sequences, disable=None)):
        frames, truth = clip_of(sequence, arguments.frames)
        runs = {spec: follow(tracker, frames, truth[0]) for spec, tracker in trackers.items()}
        if arguments.peer_python:
            runs["csrt"] = csrt(arguments.peer_python, frames, truth[0])
        for spec, (rows, times) in runs.items():
            seconds[spec].append(times)
            scores[spec].append(score_sequence(rows[:, :4], truth))
            if arguments.boxes:
                save(arguments.boxes / spec / f"{sequence.name}.txt", rows)
            if index in paced and spec in trackers:
                live[spec].append(follow(trackers[spec], frames[:LIVE_FRAMES], truth[0], 1 / LIVE_RATE)[1])
        del frames  # before the next clip is decoded

    print(f"{len(sequences)} sequences, {sum(map(len, seconds[arguments.trackers[0]]))} frames")
    print(f"{'tracker':14}{'AUC':>7}{'precision':>11}{'fps':>8}{'init ms':>9}{'p99 ms':>9}{'live ms':>9}")
    for spec, runs in seconds.items():
        score, rate = mean_score(scores[spec]), 1 / np.concatenate(runs).mean()
        start = 1000 * np.median([times[0] for times in runs])
        figures = f"{score.auc:7.3f}{score.precision:11.3f}{rate:8.1f}{start:9.0f}"
        print(f"{spec:14}{figures}{slow_step(runs)}{slow_step(live[spec])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--models", type=Path, help=MODELS_HELP)
    parser.add_argument("--trackers", nargs="+", default=["fast", "balanced", "accurate", *PEERS], help=TRACKER_HELP)
    parser.add_argument("--peer-python", help="a Python with opencv-contrib-python-headless, to run CSRT too")
    parser.add_argument("--every", type=positive, default=1, help="take every Nth sequence")
    parser.add_argument("--frames", type=positive, default=5000, help="at most this many of each")
    parser.add_argument("--live", type=int, default=6, help="also play this many sequences at 30 frames a second")
    parser.add_argument("--boxes", type=Path, help="a folder to keep the results in, for bench.py compare")
    try:
        measure(parser.parse_args())
    except TrackerError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
