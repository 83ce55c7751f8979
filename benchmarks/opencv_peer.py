"""Runs one of OpenCV's trackers on one video, for peers.py. It runs in an environment with OpenCV's contrib build."""

import json
import sys
import time
from pathlib import Path

import cv2


def create(name: str, models: Path):
    if name == "CSRT":
        return cv2.TrackerCSRT.create()
    parameters = cv2.TrackerNano.Params()
    parameters.backbone = str(models / "nanotrack_backbone_sim.onnx")
    parameters.neckhead = str(models / "nanotrack_head_sim.onnx")
    return cv2.TrackerNano.create(parameters)


def main() -> None:
    name, models, video, box, limit = sys.argv[1:]
    tracker, capture = create(name, Path(models)), cv2.VideoCapture(video)
    frames = []
    while len(frames) < int(limit) and (frame := capture.read()[1]) is not None:
        frames.append(frame)
    began = time.perf_counter()
    tracker.init(frames[0], [round(value) for value in json.loads(box)])
    updates = [tracker.update(frame) for frame in frames[1:]]
    seconds = time.perf_counter() - began
    boxes = [json.loads(box)]
    for found, estimate in updates:
        boxes.append(estimate if found else boxes[-1])
    print(json.dumps([boxes, seconds]))


if __name__ == "__main__":
    main()
