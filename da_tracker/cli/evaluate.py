"""`da-tracker evaluate`."""

import sys
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from da_tracker.errors import TrackerError, legible
from da_tracker.evaluation.comparison import compare
from da_tracker.evaluation.datasets import DAVIS, GOT10K, Dataset, open_dataset
from da_tracker.evaluation.experiment import Experiment
from da_tracker.evaluation.peers import parse_entrant
from da_tracker.evaluation.report import write_report
from da_tracker.evaluation.results import ResultFolder
from da_tracker.evaluation.sequences import Sequence
from da_tracker.evaluation.submission import write_submission

Folders = dict[str, list[ResultFolder]]


def run(
    trackers: tuple[str, ...],
    data: Path,
    results: tuple[Path, ...],
    out: Path,
    subset: str | None,
    patterns: tuple[str, ...],
    jobs: int,
    cluster: str | None,
    repetitions: int,
    masks: bool,
    **options: Any,
) -> None:
    if cluster and jobs > 1:
        raise TrackerError("--jobs and --cluster exclude each other: the cluster's workers set the parallelism")
    whole = open_dataset(data, subset)
    chosen = [s for s in whole.sequences if any(fnmatch(s.name.lower(), p.lower()) for p in patterns or ["*"])]
    if not chosen:
        raise TrackerError(f"no sequence of {whole.name} in {data} is selected: check --sequence and --subset")
    dataset = replace(whole, sequences=chosen)
    masks, has_masks = masks or whole.name == DAVIS, any(sequence.masks for sequence in chosen)
    if masks and not has_masks:
        raise TrackerError("--masks needs true masks: a folder named masks in a sequence, with a PNG for each frame")

    experiment = Experiment(dataset, out, jobs, cluster)
    folders = experiment.enter([parse_entrant(spec, masks=masks, **options) for spec in trackers], repetitions)
    folders |= _stored(results, chosen, folders)
    out.mkdir(parents=True, exist_ok=True)
    pending, stopped = experiment.pending(), None
    if experiment.superseded:
        _say(
            f"{experiment.superseded} stored runs no longer match, and are run again. They are in {experiment.archive}"
        )
    try:
        experiment.run(pending)
    except TrackerError as error:  # what has been run still gets its report
        stopped = error

    comparison = compare(dataset, folders, experiment.problems)
    _say(write_report(comparison, out))
    if comparison.left_out:
        _say(f"{len(comparison.left_out)} left out, such as {comparison.left_out[0]}")
    if trackers and has_masks and not masks:
        _say("Add --masks for J and F.")
    if whole.name == GOT10K and "test" in chosen[0].name.lower() and dataset == whole and not comparison.problems:
        _submit(whole, folders, out)
    _say(f"Report: {out / 'report.html'}")
    for problem in comparison.problems:
        print(legible(f"failed: {problem}"), file=sys.stderr)
    if stopped or comparison.problems:
        raise stopped or TrackerError(f"{len(comparison.problems)} of {len(chosen)} sequences failed")


def _stored(paths: tuple[Path, ...], sequences: list[Sequence], running: Folders) -> Folders:
    written = {folder.path.resolve() for folders in running.values() for folder in folders}
    stored: Folders = {}
    for path in paths:
        if path.resolve() in written:
            raise TrackerError(f"{path} is where this run's results go: to compare with it, choose another --out")
        name = str(path) if path.resolve().name in running | stored else path.resolve().name
        stored[name := f"./{name}" if name in running else name] = ResultFolder(path).repetitions(sequences)
        if not stored[name]:
            raise TrackerError(f"{path} holds no result for these sequences: expected one like {sequences[0].name}.txt")
    return stored


def _submit(dataset: Dataset, folders: Folders, out: Path) -> None:
    for name, runs in folders.items():
        if all(folder.has(sequence) for folder in runs for sequence in dataset.sequences):
            path = out / "submissions" / f"{name.replace('/', '_')}.zip"
            write_submission(runs, dataset.sequences, path)
            _say(f"For GOT-10k's server, with {len(dataset.sequences)} of {dataset.size} sequences: {path}")


def _say(text: str) -> None:
    print(legible(text))
