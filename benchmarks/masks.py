"""Mask accuracy on the sequences that have a `masks` folder: first-frame separation, then trackers from a box."""

import argparse
import io
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from runs import sequences_in

from da_tracker import Tracker
from da_tracker.evaluation.entrants import follow
from da_tracker.evaluation.masks import read_mask, region_similarity
from da_tracker.geometry import Array, filled
from da_tracker.parts.separation import target_mask


def grab_cut(frame: Array, box: Array) -> Array:
    labels = cv2.grabCut(frame, None, box.astype(int).tolist(), None, None, 5, cv2.GC_INIT_WITH_RECT)[0]
    return labels % 2 == 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--trackers", nargs="*", default=["fast", "balanced", "accurate"])
    arguments = parser.parse_args()

    ious, seconds, count = defaultdict(list), defaultdict(float), 0
    for sequence in sequences_in(arguments.data):
        if not (truth := [read_mask(path, sequence.mask_label) for path in sequence.mask_files()]):
            continue
        frames, box = list(sequence.frames()), sequence.truth()[0]
        count += len(frames)
        ious["filled box"].append(region_similarity(filled(box, frames[0].shape), truth[0]))
        ious["separation"].append(region_similarity(target_mask(frames[0], box), truth[0]))
        ious["GrabCut"].append(region_similarity(grab_cut(frames[0], box), truth[0]))
        for name in arguments.trackers:
            runs = {masks: follow(Tracker(name, masks=masks), frames, box) for masks in (False, True)}
            for masks, run in runs.items():
                seconds[name, masks] += run.seconds.sum()
            masks = (read_mask(io.BytesIO(png)) for png in runs[True].masks)
            ious[name].append(np.mean(list(map(region_similarity, masks, truth, strict=True))))
    for name, values in ious.items():
        where = "first frames"
        if name in arguments.trackers:
            where = f"{count / seconds[name, True]:.1f} fps with masks, {count / seconds[name, False]:.1f} without"
        print(f"{name:12} IoU {np.mean(values):.3f}  {where}")


if __name__ == "__main__":
    main()
