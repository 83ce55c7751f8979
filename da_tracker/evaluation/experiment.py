"""Which runs an evaluation still needs, and getting them stored. Only the caller's process writes."""

import shutil
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from tqdm import tqdm

from da_tracker.errors import TrackerError
from da_tracker.evaluation.datasets import GOT10K, Dataset
from da_tracker.evaluation.entrants import Entrant
from da_tracker.evaluation.results import ResultFolder, Run
from da_tracker.evaluation.running import describe, run_all
from da_tracker.evaluation.sequences import Sequence


@dataclass(frozen=True)
class Job:
    entrant: Entrant
    sequence: Sequence
    footage: dict[str, Any]
    """What the sequence adds to the run's origin."""


@dataclass
class Experiment:
    dataset: Dataset
    out: Path
    processes: int = 1
    cluster: str | None = None
    problems: dict[str, str] = field(default_factory=dict)
    """By sequence."""
    superseded: int = 0
    archive: Path = field(init=False)
    """Where stored runs go that no longer match."""
    _entered: dict[str, tuple[Entrant, dict[str, Any]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.archive = self.out / "superseded" / f"{datetime.now():%Y-%m-%d_%H%M%S_%f}"

    def enter(self, entrants: list[Entrant], repetitions: int) -> dict[str, list[ResultFolder]]:
        """Each tracker's folders, one for each seed. On a cluster a worker describes it: the caller may lack a GPU."""
        folders = {}
        for entrant, outcome in run_all(_introduce, entrants, cluster=self.cluster):
            if isinstance(outcome, str):
                raise TrackerError(f"{entrant.name}: {outcome}")
            is_random, origin = outcome
            seeded = [replace(entrant, seed=entrant.seed + index) for index in range(repetitions if is_random else 1)]
            self._entered |= {each.label: (each, origin | {"seed": each.seed}) for each in seeded}
            folders[entrant.label] = [self.folder(each) for each in seeded]
        return folders

    def pending(self) -> list[Job]:
        """The runs that are missing or were produced by something else. The latter are moved to the archive."""
        jobs = []
        for sequence in self.dataset.sequences if self._entered else []:
            try:
                length, footage = len(sequence.truth()), sequence.footage()
            except (TrackerError, OSError) as error:
                self.problems[sequence.name] = describe(error)
                continue
            for entrant, origin in self._entered.values():
                if not _holds(folder := self.folder(entrant), sequence, origin | footage, length):
                    self.superseded += folder.move(sequence.name, self.archive / folder.path.relative_to(self.out))
                    jobs.append(Job(entrant, sequence, footage))
        for report in self.out.glob("report.*") if self.superseded else []:
            shutil.copy2(report, self.archive)
        return jobs

    def run(self, jobs: list[Job]) -> None:
        """Stores each run as it ends, or notes its problem."""
        with closing(run_all(_track, jobs, self.processes, self.cluster)) as outcomes:
            for job, outcome in tqdm(outcomes, total=len(jobs), unit="run", disable=None):
                if isinstance(outcome, str):
                    self.problems[job.sequence.name] = f"{outcome} ({job.entrant.label})"
                else:
                    self.folder(job.entrant).save(job.sequence.name, outcome)

    def folder(self, entrant: Entrant) -> ResultFolder:
        return ResultFolder(self.out / "results" / self.dataset.name / entrant.label, self.dataset.name == GOT10K)


def _introduce(entrant: Entrant) -> tuple[bool, dict[str, Any]]:
    return entrant.is_random(), entrant.origin()


def _track(job: Job) -> Run:
    truth, origin = job.sequence.truth(), job.entrant.origin()
    run = job.entrant.run(job.sequence, truth[0])
    if len(truth) not in (1, len(run.boxes)):
        raise TrackerError(f"{job.sequence.annotation} has {len(truth)} boxes for {len(run.boxes)} frames")
    return replace(run, origin=origin | job.footage)


def _holds(folder: ResultFolder, sequence: Sequence, origin: dict[str, Any], length: int) -> bool:
    try:
        run = folder.load(sequence) if folder.origin(sequence.name) == origin else None
    except TrackerError, OSError:
        return False
    return run is not None and run.seconds is not None and len(run.boxes) == len(run.seconds) >= length
