"""Scores result folders side by side, on the sequences that all of them have."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from da_tracker.errors import TrackerError
from da_tracker.evaluation import long_term, metrics
from da_tracker.evaluation.datasets import GOT10K, LASOT, Dataset
from da_tracker.evaluation.masks import score_masks
from da_tracker.evaluation.results import ResultFolder, Run
from da_tracker.evaluation.sequences import Sequence
from da_tracker.geometry import Array

_OFFICIAL_START = {"Tiger1": 5}
"""Frames that OTB's own toolkit skips, and got10k does not."""
_OFFICIAL_CUT = {"monkey-17"}
"""LaSOT's toolkit cuts results of this sequence to its ground truth, which is shorter than the clip."""


@dataclass(frozen=True)
class Entry:
    """One run on one sequence."""

    run: Run
    first: int
    """The number of the frame that it began in."""
    truth: Array
    """From that frame on."""
    score: metrics.Score
    overlaps: Array
    pooled: Array | None
    claims: long_term.Claims | None
    masks: tuple[float, float] | None
    """J and F."""

    @property
    def failures(self) -> list[tuple[int, int]]:
        return [(first + self.first - 1, last + self.first - 1) for first, last in metrics.failures(self.overlaps)]


@dataclass
class Comparison:
    dataset: Dataset
    entries: dict[str, dict[str, list[Entry]]]
    """By tracker, then by sequence, then by repetition."""
    problems: list[str]
    sequences: list[Sequence] = field(default_factory=list)
    """Those that were scored."""
    left_out: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.dataset.name}: {len(self.sequences)} of {self.dataset.size} sequences"


def compare(dataset: Dataset, folders: Mapping[str, list[ResultFolder]], problems: Mapping[str, str]) -> Comparison:
    """Each tracker has a folder for each repetition. `problems` holds what went wrong in running, by sequence."""
    comparison = Comparison(dataset, {name: {} for name in folders}, [f"{s}: {why}" for s, why in problems.items()])
    for sequence in (sequence for sequence in dataset.sequences if sequence.name not in problems):
        try:
            if len(truth := sequence.truth()) == 1:
                comparison.left_out.append(f"{sequence.name}: no ground truth past the first frame")
            elif missing := [name for name, runs in folders.items() if not all(run.has(sequence) for run in runs)]:
                comparison.left_out.append(f"{sequence.name}: no result from {', '.join(missing)}")
            else:
                scene = _Scene(dataset.name, sequence, truth, _frame_size(sequence, dataset.name == GOT10K))
                for name, entries in {name: list(map(scene.score, runs)) for name, runs in folders.items()}.items():
                    comparison.entries[name][sequence.name] = entries
                comparison.sequences.append(sequence)
        except (TrackerError, OSError) as error:
            comparison.problems.append(f"{sequence.name}: {error}")
    return comparison


@dataclass(frozen=True)
class _Scene:
    dataset: str
    sequence: Sequence
    truth: Array
    size: tuple[int, int] | None

    def score(self, folder: ResultFolder) -> Entry:
        sequence, truth, size = self.sequence, self.truth, self.size
        run = folder.load(sequence, len(truth))
        assert run is not None
        if sequence.name in _OFFICIAL_CUT:
            run = replace(
                run, boxes=run.boxes[: len(truth)], scores=None if run.scores is None else run.scores[: len(truth)]
            )
        if (skipped := len(truth) - len(run.boxes)) not in (0, _OFFICIAL_START.get(sequence.name)):
            raise TrackerError(f"{folder.path.name} has {len(run.boxes)} boxes for {len(truth)} frames")
        truth = truth[skipped:]
        boxes = np.concatenate([truth[:1], run.boxes[1:]])
        if self.dataset == LASOT:
            score = metrics.score_as_lasot(boxes, truth, sequence.hidden(len(truth)))
        else:
            score = metrics.score_sequence(boxes, truth)
        masks = folder.mask_files(sequence) if sequence.masks else []
        return Entry(
            replace(run, boxes=boxes),
            skipped + 1,
            truth,
            score,
            metrics.overlaps(boxes, truth),
            metrics.pooled_overlaps(boxes, truth, size) if size and self.dataset == GOT10K else None,
            long_term.claims_of(boxes, run.scores, truth, size) if size else None,
            score_masks(masks, sequence.mask_files(), sequence.mask_label) if masks else None,
        )


def _frame_size(sequence: Sequence, needed: bool) -> tuple[int, int] | None:
    """Most measures can be taken from the annotations alone."""
    with suppress(*() if needed else (TrackerError, OSError)):
        return sequence.source().picture().shape[1::-1]
    return None
