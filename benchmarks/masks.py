"""Mask accuracy on the sequences that have a `masks` folder: first-frame separation, then trackers from a box."""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from runs import sequences_in

from da_tracker import Tracker
from da_tracker.geometry import filled
from da_tracker.parts.separation import target_mask
from da_tracker.video.sources import open_source


def mask_overlap(a, b):
    return (a & b).sum() / (a | b).sum() if (a | b).any() else 1.0


def grab_cut(frame, box):
    labels = cv2.grabCut(frame, None, box.astype(int).tolist(), None, None, 5, cv2.GC_INIT_WITH_RECT)[0]
    return labels % 2 == 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--trackers", nargs="*", default=["fast", "balanced", "accurate"])
    arguments = parser.parse_args()

    ious, seconds, count = defaultdict(list), defaultdict(float), 0
    for sequence in sequences_in(arguments.data):
        if not (sequence.folder / "masks").is_dir():
            continue
        frames, box = list(sequence.source().read(0)), sequence.truth()[0]
        truth = [image.any(2) for image in open_source(sequence.folder / "masks").read(0)]
        count += len(frames)
        ious["filled box"].append(mask_overlap(filled(box, frames[0].shape), truth[0]))
        ious["separation"].append(mask_overlap(target_mask(frames[0], box), truth[0]))
        ious["GrabCut"].append(mask_overlap(grab_cut(frames[0], box), truth[0]))
        for name in arguments.trackers:
            seconds[name, False] += Tracker(name).track(frames, box)[1].sum()
            tracker, began = Tracker(name, masks=True), time.perf_counter()
            results = [tracker.init(frames[0], box), *map(tracker.step, frames[1:])]
            seconds[name, True] += time.perf_counter() - began
            ious[name].append(np.mean([mask_overlap(r.mask, mask) for r, mask in zip(results, truth, strict=True)]))
    for name, values in ious.items():
        where = "first frames"
        if name in arguments.trackers:
            where = f"{count / seconds[name, True]:.1f} fps with masks, {count / seconds[name, False]:.1f} without"
        print(f"{name:12} IoU {np.mean(values):.3f}  {where}")


if __name__ == "__main__":
    main()
