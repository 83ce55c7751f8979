"""How well `found` tells presence, and how soon a target that returns elsewhere is held again.

Each clip is 40 real frames, 20 with the target painted out, and 20 more that are shifted round by a third to two
thirds of the frame, so that the target returns far from where it vanished.
"""

import argparse
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from runs import sequences_in

from da_tracker import Tracker
from da_tracker.algorithms.contract import FOUND_ABOVE
from da_tracker.evaluation.entrants import follow
from da_tracker.geometry import Array, filled, overlap, scaled, size_of

SEEN, GONE, BACK = 40, 20, 20
DEADLINE = 15


def painted_out(frame: Array, box: Array) -> Array:
    hole = filled(scaled(box, 1.25), frame.shape)
    zoom = min(1, 24 / box[2:].min())  # inpainting is slow, and its result is smooth anyway
    small = [cv2.resize(a, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA) for a in (frame, hole * np.uint8(255))]
    patch = cv2.resize(cv2.inpaint(*small, 3, cv2.INPAINT_TELEA), frame.shape[1::-1])
    return np.where(hole[..., None], patch, frame)


def make_clip(frames: list[Array], truth: Array, random: np.random.Generator) -> tuple[list[Array], Array]:
    """The frames, and the true boxes of the last BACK. The shift keeps the target clear of the seams."""
    size = size_of(frames[0])
    low, high = truth[-BACK:, :2].min(0), (truth[-BACK:, :2] + truth[-BACK:, 2:]).max(0)
    shift = ((low + size * random.uniform(1 / 3, 2 / 3, 2)) % size).clip(0, np.maximum(size - (high - low), 0)) - low
    shift = shift.round().astype(int)
    gone = map(painted_out, frames[SEEN:-BACK], truth[SEEN:-BACK], strict=True)
    back = [np.roll(frame, shift, axis=(1, 0)) for frame in frames[-BACK:]]
    return [*frames[:SEEN], *gone, *back], truth[-BACK:] + np.r_[shift, 0, 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--tracker", default="balanced")
    arguments = parser.parse_args()

    tracker, length = Tracker(arguments.tracker), SEEN + GONE + BACK
    while_tracked, while_gone, held = [], [], []
    for sequence in sequences_in(arguments.data):
        truth = sequence.truth()[:length]
        if len(truth) < length or np.isnan(truth).any():
            continue
        frames, returned = make_clip(list(islice(sequence.frames(), length)), truth, np.random.default_rng(0))
        run = follow(tracker, frames, truth[0])
        boxes, found = run.boxes, run.scores > FOUND_ABOVE
        while_tracked += list(found[:SEEN][overlap(boxes[:SEEN], truth[:SEEN]) > 0.5])
        while_gone += list(found[SEEN:-BACK])
        held.append((found[-BACK:] & (overlap(boxes[-BACK:], returned) > 0.4))[:DEADLINE].any())
        print(f"{sequence.name:22} found on {found[SEEN:-BACK].sum():2} empty frames, held again: {held[-1]}")
    print(f"found on {np.mean(while_tracked):.1%} of well-tracked frames")
    print(f"not found on {1 - np.mean(while_gone):.1%} of frames without the target")
    print(f"held again within {DEADLINE} frames in {sum(held)} of {len(held)} clips")


if __name__ == "__main__":
    main()
