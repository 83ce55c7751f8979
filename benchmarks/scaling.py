"""How time and memory grow with the number of targets and the video's length. Linux only."""

import argparse
import os
import resource
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from da_tracker import Tracker, TrackerGroup
from da_tracker.geometry import overlap
from da_tracker.video.demo import demo_clip


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def length(name, count):
    frames, boxes, _ = zip(*demo_clip(150, (320, 180)), strict=True)
    tracker = Tracker(name)
    tracker.init(frames[0], boxes[0])
    for number, frame in enumerate(islice(cycle(frames), 1, count), 2):
        tracker.step(frame)
        if number in (count // 10, count):
            print(f"frame {number}: {resident_megabytes():.0f} MB")
    print(f"peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6:.0f} MB")


def tiles():
    """Eight tiles of the demo clip, each at another point of its course."""
    frames, boxes, _ = zip(*demo_clip(200, (320, 180)), strict=True)
    starts, corners = 17 * np.arange(8), np.array([(320 * (i % 4), 180 * (i // 4), 0, 0) for i in range(8)])
    clip = [np.vstack([np.hstack([frames[s + t] for s in row]) for row in starts.reshape(2, 4)]) for t in range(80)]
    return clip, np.array([np.array(boxes)[starts + t] + corners for t in range(80)])


def follow_all(clip, boxes, name, device):
    group, began = TrackerGroup(name, device=device), time.perf_counter()
    for box in boxes:
        group.add(clip[0], box)
    together = [boxes] + [[result.box for result in group.step(frame).values()] for frame in clip[1:]]
    return np.array(together), time.perf_counter() - began


def targets(name, device):
    clip, truth = tiles()
    for _ in range(2):  # the first round warms up
        alone = [Tracker(name, device=device).track(clip, box) for box in truth[0]]
        together, all_eight = follow_all(clip, truth[0], name, device)
    one = np.mean([seconds.sum() for _, seconds in alone])
    separate = overlap(np.stack([boxes for boxes, _ in alone], axis=1), truth).mean()
    print(f"{name} on {device}: one target {len(clip) / one:.0f} fps, IoU {separate:.3f}")
    print(f"8 targets: {all_eight / one:.1f}x the time of one, IoU {overlap(together, truth).mean():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["targets", "length"])
    parser.add_argument("--tracker", default="balanced")
    parser.add_argument("--device", default="cpu", help="for targets")
    parser.add_argument("--frames", type=int, default=20000, help="for length")
    arguments = parser.parse_args()
    if arguments.what == "length":
        length(arguments.tracker, arguments.frames)
    else:
        targets(arguments.tracker, arguments.device)


if __name__ == "__main__":
    main()
