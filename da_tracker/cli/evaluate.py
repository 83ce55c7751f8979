"""`da-tracker evaluate`."""

import sys
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from da_tracker.errors import TrackerError
from da_tracker.evaluation.comparison import compare
from da_tracker.evaluation.datasets import GOT10K, open_dataset
from da_tracker.evaluation.report import write_report
from da_tracker.evaluation.results import ResultFolder
from da_tracker.evaluation.running import Job, run_all
from da_tracker.provenance import label
from da_tracker.tracker import Tracker


def run(
    trackers: list[dict[str, Any]],
    data: Path,
    results: tuple[Path, ...],
    out: Path,
    subset: str | None,
    patterns: tuple[str, ...],
    jobs: int,
    cluster: str | None,
) -> None:
    if cluster and jobs > 1:
        raise TrackerError("--jobs and --cluster exclude each other: the cluster's workers set the parallelism")
    dataset = open_dataset(data, subset)
    chosen = [s for s in dataset.sequences if any(fnmatch(s.name.lower(), p.lower()) for p in patterns or ["*"])]
    if not chosen:
        raise TrackerError(f"no sequence of {dataset.name} in {data} is selected: check --sequence and --subset")
    dataset = replace(dataset, sequences=chosen)

    folders, pending = {}, []
    for name, arguments in {label(**arguments): arguments for arguments in trackers}.items():
        if not cluster:
            Tracker(**arguments)  # missing weights fail once, here, and workers find the networks cached
        folders[name] = folder = ResultFolder(out / "results" / dataset.name / name, nested=dataset.name == GOT10K)
        pending += [job for sequence in chosen if not _is_done(job := Job(arguments, sequence, folder))]
    for path in results:
        folder = ResultFolder(path)
        if not any(folder.has(sequence.name) for sequence in chosen):
            raise TrackerError(f"{path} holds no result for these sequences: expected a file like {chosen[0].name}.txt")
        folders[str(path) if path.resolve().name in folders else path.resolve().name] = folder
    out.mkdir(parents=True, exist_ok=True)

    problems = {}
    for job, outcome in tqdm(run_all(pending, jobs, cluster), total=len(pending), unit="run", disable=None):
        if isinstance(outcome, str):
            problems[job.sequence.name] = outcome
        else:
            job.folder.save(job.sequence.name, *outcome)

    comparison = compare(dataset, folders, problems)
    print(write_report(comparison, out))
    if comparison.left_out:
        print(f"{len(comparison.left_out)} left out, such as {comparison.left_out[0]}")
    print(f"Report: {out / 'report.html'}")
    for problem in comparison.problems:
        print(f"failed: {problem}", file=sys.stderr)
    if comparison.problems:
        raise TrackerError(f"{len(comparison.problems)} of {len(chosen)} sequences failed")


def _is_done(job: Job) -> bool:
    """Whether a stored run is whole, and began from this sequence's first box."""
    try:
        stored, truth = job.folder.load(job.sequence.name), job.sequence.truth()
    except (TrackerError, OSError):
        return False
    if stored is None or not len(stored.boxes):
        return False
    return len(truth) in (1, len(stored.boxes)) and np.allclose(stored.boxes[0], truth[0], atol=0.01)
