"""Runs OpenCV's CSRT for peers.py, in an environment with the contrib build: the project's own build lacks it."""

import json
import sys
import time

import cv2
import numpy as np


def main() -> None:
    """Takes a file of RGB frames and a box. Prints rows of x, y, w, h and score, and each frame's seconds."""
    frames, box = np.load(sys.argv[1], mmap_mode="r"), json.loads(sys.argv[2])
    tracker, rows, seconds = cv2.TrackerCSRT.create(), [], []
    for rgb in frames:
        frame = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
        began = time.perf_counter()
        if rows:
            found, estimate = tracker.update(frame)
            box = estimate if found else box
        else:
            found = True
            tracker.init(frame, [round(value) for value in box])
        seconds.append(time.perf_counter() - began)
        rows.append([*box, float(found)])
    print(json.dumps([rows, seconds]))


if __name__ == "__main__":
    main()
