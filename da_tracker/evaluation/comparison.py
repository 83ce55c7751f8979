"""Scores result folders side by side, on the sequences that all of them have."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from da_tracker.errors import TrackerError
from da_tracker.evaluation import metrics
from da_tracker.evaluation.datasets import GOT10K, Dataset
from da_tracker.evaluation.results import ResultFolder, Run
from da_tracker.evaluation.sequences import Sequence
from da_tracker.geometry import Array


@dataclass(frozen=True)
class Entry:
    """One tracker on one sequence."""

    score: metrics.Score
    overlaps: Array
    seconds: Array | None
    pooled: Array | None


@dataclass
class Comparison:
    dataset: Dataset
    entries: dict[str, dict[str, Entry]]
    """By tracker, then by sequence."""
    problems: list[str]
    sequences: list[Sequence] = field(default_factory=list)
    """Those that were scored."""
    left_out: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.dataset.name}: {len(self.sequences)} of {self.dataset.size} sequences"

    def summary(self) -> dict[str, Any]:
        """All the figures, as plain data, with the best tracker first."""
        trackers = {name: self._figures(entries) for name, entries in self.entries.items() if entries}
        return {
            "dataset": self.dataset.name,
            "sequences_scored": len(self.sequences),
            "sequences_in_dataset": self.dataset.size,
            "trackers": dict(sorted(trackers.items(), key=lambda item: -item[1]["auc"])),
            "left_out": self.left_out,
            "problems": self.problems,
        }

    def _figures(self, entries: dict[str, Entry]) -> dict[str, Any]:
        figures = _headline(list(entries.values()))
        score = metrics.mean_score([entry.score for entry in entries.values()])
        if self.dataset.name == GOT10K:
            pooled = np.concatenate([entry.pooled for entry in entries.values() if entry.pooled is not None])
            figures |= {"ao": float(pooled.mean()), "sr": float((pooled > 0.5).mean())}
        attributes = {}
        for attribute in sorted({attribute for sequence in self.sequences for attribute in sequence.attributes}):
            members = [entries[sequence.name] for sequence in self.sequences if attribute in sequence.attributes]
            attributes[attribute] = {"sequences": len(members), **_headline(members)}
        return figures | {
            "success_curve": score.success.tolist(),
            "precision_curve": score.within.tolist(),
            "attributes": attributes,
            "sequences": {
                name: {**_headline([entry]), "failures": metrics.failures(entry.overlaps)}
                for name, entry in entries.items()
            },
        }


def compare(dataset: Dataset, folders: Mapping[str, ResultFolder], problems: Mapping[str, str]) -> Comparison:
    """`problems` holds what went wrong in running, by sequence."""
    comparison = Comparison(dataset, {name: {} for name in folders}, [f"{s}: {why}" for s, why in problems.items()])
    for sequence in dataset.sequences:
        try:
            truth = sequence.truth()
            runs = {name: run for name, folder in folders.items() if (run := folder.load(sequence.name))}
            if len(truth) == 1:
                comparison.left_out.append(f"{sequence.name}: no ground truth past the first frame")
            elif missing := [name for name in folders if name not in runs]:
                comparison.left_out.append(f"{sequence.name}: no result from {', '.join(missing)}")
            else:
                entries = {name: _entry(name, run, truth, sequence, dataset) for name, run in runs.items()}
                for name, entry in entries.items():
                    comparison.entries[name][sequence.name] = entry
                comparison.sequences.append(sequence)
        except (TrackerError, OSError) as error:
            if sequence.name not in problems:
                comparison.problems.append(f"{sequence.name}: {error}")
    return comparison


def _entry(tracker: str, run: Run, truth: Array, sequence: Sequence, dataset: Dataset) -> Entry:
    if len(run.boxes) != len(truth):
        raise TrackerError(f"{tracker} has {len(run.boxes)} boxes for {len(truth)} frames")
    pooled = None
    if dataset.name == GOT10K:
        height, width = next(sequence.source().read(0)).shape[:2]
        pooled = metrics.pooled_overlaps(run.boxes, truth, (width, height))
    return Entry(metrics.score_sequence(run.boxes, truth), metrics.overlaps(run.boxes, truth), run.seconds, pooled)


def _headline(entries: list[Entry]) -> dict[str, Any]:
    score = metrics.mean_score([entry.score for entry in entries])
    timed = [entry.seconds for entry in entries if entry.seconds is not None]
    total = sum(float(np.nansum(seconds)) for seconds in timed) if len(timed) == len(entries) else 0
    return {
        "auc": score.auc,
        "precision": score.precision,
        "mean_overlap": score.mean_overlap,
        "centre_error": score.centre_error,
        "fps": sum(map(len, timed)) / total if total else None,
    }
