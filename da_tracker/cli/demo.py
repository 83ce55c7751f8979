"""`da-tracker demo`."""

import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from da_tracker.evaluation.metrics import score_sequence
from da_tracker.files import check_outputs
from da_tracker.tracker import Result, Tracker
from da_tracker.video.demo import demo_clip
from da_tracker.video.frames import DEFAULT_RATE
from da_tracker.video.overlay import OverlayWriter, check_video_name


def run(arguments: dict[str, Any], video: Path) -> None:
    check_video_name(video)
    check_outputs([video], [])
    tracker = Tracker(**arguments)
    frames, truth, _ = zip(*demo_clip(), strict=True)
    began = time.perf_counter()
    results: list[Result] = [tracker.init(frames[0], truth[0]), *map(tracker.step, frames[1:])]
    seconds = time.perf_counter() - began
    with closing(OverlayWriter(video, DEFAULT_RATE)) as writer:
        for number, (frame, result) in enumerate(zip(frames, results, strict=True)):
            writer.write(number, frame, {1: result})
    score = score_sequence(np.array([result.box for result in results]), np.array(truth))
    print(
        f"{arguments['name']} on {tracker.runtime.device}: AUC {score.auc:.3f}, precision {score.precision:.3f}, "
        f"{len(frames) / seconds:.0f} fps over {len(frames)} frames. Wrote {video}"
    )
