"""What the benchmarks add to `da_tracker.evaluation`: several data folders at once, and the peers."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from peer_trackers import PEERS, Peer

from da_tracker import Tracker, TrackerError, provenance
from da_tracker.evaluation import entrants
from da_tracker.evaluation.datasets import open_dataset
from da_tracker.evaluation.results import ResultFolder, Run
from da_tracker.evaluation.sequences import Sequence
from da_tracker.geometry import Array
from da_tracker.runtime.threads import thread_count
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
    usual_threads = cv2.getNumThreads()
    if isinstance(tracker, Peer):
        cv2.setNumThreads(tracker.opencv_threads)
        frames = (cv2.cvtColor(frame, cv2.COLOR_RGB2BGR) for frame in frames) if tracker.bgr else frames
    run = entrants.follow(tracker, paced(frames, period), box)
    if isinstance(tracker, Peer):
        cv2.setNumThreads(usual_threads)
    return np.c_[run.boxes, run.scores], run.seconds


def paced(frames: Iterable[Array], period: float) -> Iterator[Array]:
    began = -np.inf
    for frame in frames:
        if (early := began + period - time.perf_counter()) > 0:
            time.sleep(early)
        began = time.perf_counter()
        yield frame


def save(path: Path, rows: Array) -> None:
    """As a file of a result folder, which `bench.py compare` and `da-tracker evaluate --results` open."""
    ResultFolder(path.parent).save(path.stem, Run(rows[:, :4], scores=rows[:, 4]))


@dataclass(frozen=True)
class NamedPeer(entrants.Entrant):
    """One of PEERS."""

    models: Path | None

    def origin(self) -> dict[str, Any]:
        code = provenance.code_digest([Path(__file__).with_name("peer_trackers.py")])
        weights = provenance.file_digest(*sorted(self.models.glob("*.onnx")))
        return {"tracker": self.name, "code": code, "weights": weights, "seed": self.seed}

    def is_random(self) -> bool:
        create(self.name, self.models, 1)
        return False

    def run(self, sequence: Sequence, box: Array) -> Run:
        rows, seconds = follow(create(self.name, self.models, thread_count()), sequence.frames(), box)
        return Run(rows[:, :4], seconds, rows[:, 4])
