"""Runs one of our trackers or a peer over frames: the loop that bench.py and peers.py share."""

import time
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from peer_trackers import PEERS, Peer

from da_tracker import Tracker, TrackerError
from da_tracker.evaluation.datasets import open_dataset
from da_tracker.evaluation.sequences import Sequence
from da_tracker.files import replacing
from da_tracker.geometry import Array
from da_tracker.settings import parse_tracker

TRACKER_HELP = f"NAME[,SETTING=VALUE...], or a peer: {', '.join(PEERS)}"
MODELS_HELP = "the folder of the peers' networks (see peer_trackers.py)"


def positive(text: str) -> int:
    """An option's type."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def sequences_in(folders: list[Path]) -> list[Sequence]:
    sequences = [sequence for folder in folders for sequence in open_dataset(folder).sequences]
    names = [sequence.name for sequence in sequences]
    if twice := [name for name in names if names.count(name) > 1]:
        raise TrackerError(f"two sequences are called {twice[0]}, and would share a result file: rename one")
    return sequences


def create(spec: str, models: Path | None, peer_threads: int) -> Tracker | Peer:
    return PEERS[spec](models, peer_threads) if spec in PEERS else Tracker(**parse_tracker(spec))


def follow(tracker: Tracker | Peer, frames: Iterable[Array], box: Array, period: float = 0) -> tuple[Array, Array]:
    """Rows of x, y, w, h and score, and each frame's seconds. A frame arrives `period` seconds after the last."""
    peer, usual_threads = isinstance(tracker, Peer), cv2.getNumThreads()
    if peer:
        cv2.setNumThreads(tracker.opencv_threads)
    rows, seconds, began = [], [], -np.inf
    for frame in frames:
        if peer and tracker.bgr:
            frame = cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)
        if (early := began + period - time.perf_counter()) > 0:
            time.sleep(early)
        began = time.perf_counter()
        result = tracker.step(frame) if rows else tracker.init(frame, box)
        seconds.append(time.perf_counter() - began)
        rows.append([*result.box, result.score])
    if peer:
        cv2.setNumThreads(usual_threads)
    return np.array(rows), np.array(seconds)


def save(path: Path, rows: Array) -> None:
    with replacing(path) as scratch:
        np.savetxt(scratch, rows, "%.7g", ",")
