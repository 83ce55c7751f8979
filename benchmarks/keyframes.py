"""Mean IoU when the true box is given every so many frames: straight lines, tracking forwards, and both ways."""

import argparse
import sys
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import numpy as np
from runs import positive, sequences_in

from da_tracker import Keyframe, Tracker, presets
from da_tracker.annotating.filling import Tracks
from da_tracker.evaluation.running import run_all
from da_tracker.evaluation.sequences import Sequence
from da_tracker.geometry import overlap


def measure(sequence: Sequence, name: str, gap: int) -> list[float]:
    """Over the frames that show the target, keyframes left out. A keyframe that would not show it comes later."""
    truth, source = sequence.truth(), sequence.source()
    visible = np.flatnonzero(~np.isnan(truth[:, 0]))
    keys = np.unique(visible[np.searchsorted(visible, np.arange(0, visible[-1] + 1, gap))])
    lines = np.array([np.interp(np.arange(len(truth)), keys, column) for column in truth[keys].T]).T
    tracker = Tracker(name)
    forwards = [
        (tracker.init(frame, truth[index]) if index in keys else tracker.step(frame)).box
        for index, frame in enumerate(source.read())
    ]
    tracks = Tracks(source, [Keyframe(index + 1, 1, tuple(truth[index])) for index in keys])
    both = [results[1].box for _, results in tracks.steps({"name": name})]
    scored = np.setdiff1d(visible, keys)
    return [overlap(np.array(boxes)[scored], truth[scored]).mean() for boxes in (lines, forwards, both)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path, help="folders of sequences")
    parser.add_argument("--tracker", default=presets.DEFAULT, choices=presets.NAMES)
    parser.add_argument("--gap", type=positive, default=40, help="frames from one keyframe to the next")
    parser.add_argument("--sequence", nargs="+", default=["*"], metavar="PATTERN")
    parser.add_argument("--jobs", type=positive, default=1)
    arguments = parser.parse_args()

    found = sequences_in(arguments.data)
    sequences = [one for one in found if any(fnmatch(one.name, pattern) for pattern in arguments.sequence)]
    if not sequences:
        parser.error("no sequence matches")
    print("| Sequence | Straight lines | Forwards | Both ways |\n|---|---|---|---|")
    rows, work = [], partial(measure, name=arguments.tracker, gap=arguments.gap)
    for sequence, row in run_all(work, sequences, arguments.jobs):
        if isinstance(row, str):
            sys.exit(f"error: {sequence.name}: {row}")
        rows.append(row)
        print(f"| {sequence.name} | {' | '.join(f'{value:.3f}' for value in row)} |", flush=True)
    print(f"| Mean of {len(rows)} | {' | '.join(f'{value:.3f}' for value in np.mean(rows, 0))} |")


if __name__ == "__main__":
    main()
