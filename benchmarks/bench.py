"""Scores a tracker on sequences and on variations of them, and says whether one run really beats another.

`run` writes OUT/<variation>/<sequence>.txt, with rows of x,y,w,h,score, and goes on where it stopped.
`compare` scores one such folder, or two on the frames that both have. A * marks an interval that excludes zero.
"""

import argparse
import csv
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import astuple, dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from runs import MODELS_HELP, PEERS, TRACKER_HELP, create, follow, positive, save, sequences_in
from tqdm import tqdm

from da_tracker import TrackerError
from da_tracker.evaluation.intervals import mean_interval, paired_interval
from da_tracker.evaluation.losses import KINDS, awareness, split_loss
from da_tracker.evaluation.metrics import score_sequence
from da_tracker.evaluation.sequences import Sequence
from da_tracker.evaluation.variations import VARIATIONS, Variation, vary
from da_tracker.files import write_text
from da_tracker.geometry import Array, size_of
from da_tracker.runtime.threads import thread_count

FOUND_ABOVE = 0.5
FEWEST_TO_MARK = 6
"""Fewer sequences than this all move the same way by chance more than one time in twenty."""
GROUPS = "sequences.tsv"
"""In a data folder, a table with the columns `name` and `group`."""

tracker_of = cache(create)


def variation_of(sequence: Sequence, name: str) -> Variation:
    def frame_size() -> Array:
        with closing(sequence.source().read(0)) as frames:
            return size_of(next(frames))

    return vary(name, sequence.truth(), frame_size)


def load(path: Path) -> Array:
    try:
        return np.loadtxt(path, delimiter=",", usecols=range(5), ndmin=2)
    except ValueError as error:
        raise TrackerError(f"{path} must have rows of x,y,w,h,score: {error}") from error


def run_one(arguments: argparse.Namespace, job: tuple[str, Sequence]) -> str | None:
    """What went wrong, if anything."""
    name, sequence = job
    path = arguments.out / name / f"{sequence.name}.txt"
    try:
        played = variation_of(sequence, name).head(arguments.frames)
        if not path.is_file() or len(load(path)) < len(played.truth):
            frames = played.frames(lambda skip: sequence.source().read(skip))
            tracker = tracker_of(arguments.tracker, arguments.models, thread_count())
            save(path, follow(tracker, frames, played.truth[0])[0])
    except TrackerError as error:
        return f"{name}/{sequence.name}: {error}"
    return None


def claim(out: Path, producer: str) -> None:
    """One folder holds one tracker's results."""
    record = out / "tracker.txt"
    if record.is_file() and (stored := record.read_text(encoding="utf-8").strip()) != producer:
        raise TrackerError(f"{out} holds the results of {stored}, not of {producer}: choose another --out")
    write_text(record, f"{producer}\n")


def run(arguments: argparse.Namespace) -> None:
    sequences = sequences_in(arguments.data)
    jobs = [(name, sequence) for name in arguments.variations for sequence in sequences]
    tracker = tracker_of(arguments.tracker, arguments.models, thread_count())
    claim(arguments.out, arguments.tracker if arguments.tracker in PEERS else tracker.name)
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, thread_count() // arguments.jobs)))  # for the workers
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        outcomes = (pool.map if arguments.jobs > 1 else map)(partial(run_one, arguments), jobs)
        failures = [failure for failure in tqdm(outcomes, total=len(jobs), disable=None) if failure]
    if failures:
        raise TrackerError("\n".join(failures))


@dataclass(frozen=True)
class Case:
    """One variation of one sequence, with each run's rows, all of one length."""

    variation: str
    sequence: str
    truth: Array
    runs: list[Array]

    @property
    def aucs(self) -> list[float]:
        return [score_sequence(rows[:, :4], self.truth).auc for rows in self.runs]


def stored_cases(sequences: list[Sequence], folders: list[Path], limit: int | None) -> list[Case]:
    cases = []
    for name in VARIATIONS:
        # A folder with no variations in it holds plain results.
        homes = [folder if name == "plain" and not (folder / name).is_dir() else folder / name for folder in folders]
        for sequence in sequences:
            paths = [home / f"{sequence.name}.txt" for home in homes]
            if all(path.is_file() for path in paths):
                truth, runs = variation_of(sequence, name).truth, [load(path) for path in paths]
                for path, rows in zip(paths, runs, strict=True):
                    if not 0 < len(rows) <= len(truth):
                        raise TrackerError(f"{path} has {len(rows)} rows for {len(truth)} frames")
                length = min(len(rows[:limit]) for rows in runs)
                cases.append(Case(name, sequence.name, truth[:length], [rows[:length] for rows in runs]))
    if not cases:
        raise TrackerError(f"no sequence has a result in {' and in '.join(map(str, folders))}")
    return cases


def groups_in(folders: list[Path]) -> dict[str, str]:
    tables = [(folder / GROUPS).read_text(encoding="utf-8") for folder in folders if (folder / GROUPS).is_file()]
    return {row["name"]: row["group"] for table in tables for row in csv.DictReader(table.splitlines(), delimiter="\t")}


def auc_line(label: str, cases: list[Case]) -> str:
    """The variations of one sequence are not independent, so they are averaged before the bootstrap."""
    names = {case.sequence: None for case in cases}
    aucs = np.array([np.mean([case.aucs for case in cases if case.sequence == name], 0) for name in names]).T
    line = f"{label:26}{len(names):4}{sum(len(case.truth) for case in cases):8}{columns(aucs.mean(1))}"
    if len(aucs) == 1:
        interval = mean_interval(*aucs)
        return f"{line}  [{interval.low:.3f}, {interval.high:.3f}]"
    gain = paired_interval(*aucs)
    mark = " *" if gain.excludes_zero and len(names) >= FEWEST_TO_MARK else ""
    return f"{line}{gain.mean:+8.3f}  [{gain.low:+.3f}, {gain.high:+.3f}]{mark}"


def diagnosis(cases: list[Case], run: int) -> list[float]:
    runs = [case.runs[run] for case in cases]
    splits = [split_loss(r[:, :4], r[:, 4] > FOUND_ABOVE, case.truth) for r, case in zip(runs, cases, strict=True)]
    rows, truth = np.concatenate([r[1:] for r in runs]), np.concatenate([case.truth[1:] for case in cases])
    aware = awareness(rows[:, :4], rows[:, 4], rows[:, 4] > FOUND_ABOVE, truth)
    return [*(np.mean([split[kind] for split in splits]) for kind in KINDS), *astuple(aware)]


def columns(values: Array | list[float], width: int = 8) -> str:
    return "".join(f"{value:{width}.3f}" for value in values)


def compare(arguments: argparse.Namespace) -> None:
    # The last one or two folders are runs: a run holds no ground truth.
    count = 2 if len(arguments.folders) > 2 and not holds_sequences(arguments.folders[-2]) else 1
    data, folders = arguments.folders[:-count], arguments.folders[-count:]
    if not data:
        raise TrackerError("give the data folders, and then one or two runs")
    sequences, groups = sequences_in(data), groups_in(data)
    cases = stored_cases(sequences, folders, arguments.frames)
    sections = {name: some for name in VARIATIONS if (some := [case for case in cases if case.variation == name])}
    letters = "AB"[:count]

    print(*(f"{letter}: {folder}" for letter, folder in zip(letters, folders, strict=True)), sep="\n")
    heading = "".join(f"{letter:>8}" for letter in letters) + f"{'A - B':>8}" * (count - 1)
    print(f"\n{f'AUC, of {len(sequences)} sequences':26}{'n':>4}{'frames':>8}{heading}  95% interval")
    for name, some in sections.items():
        print(auc_line(name, some))
        for group in dict.fromkeys(groups.values()):
            if members := [case for case in some if groups.get(case.sequence) == group]:
                print(auc_line(f"  {group}", members))
    if len(sections) > 1:
        print(auc_line("all variations", cases))

    print(f"\n{'1 - AUC':12}" + "".join(f"{title:>12}" for title in [*KINDS, "bad unfound", "good found", "AUROC"]))
    for name, some in sections.items():
        for index, letter in enumerate(letters):
            print(f"{name:10} {letter}{columns(diagnosis(some, index), 12)}")
    if arguments.each:
        print()
        for case in sorted(cases, key=lambda case: case.aucs[0] - sum(case.aucs[1:])):
            print(f"{f'{case.variation}/{case.sequence}':38}{columns(case.aucs)}")


def holds_sequences(folder: Path) -> bool:
    try:
        return bool(sequences_in([folder]))
    except TrackerError:
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    running, comparing = commands.add_parser("run"), commands.add_parser("compare")
    running.add_argument("data", type=Path, nargs="+")
    running.add_argument("--tracker", default="balanced", help=TRACKER_HELP)
    running.add_argument("--out", type=Path, required=True)
    running.add_argument("--variations", nargs="+", choices=VARIATIONS, default=VARIATIONS)
    running.add_argument("--jobs", type=positive, default=1)
    running.add_argument("--models", type=Path, help=MODELS_HELP)
    comparing.add_argument("folders", type=Path, nargs="+", metavar="FOLDER", help="DATA... A [B]")
    comparing.add_argument("--each", action="store_true", help="list the sequences too, A's worst first")
    for command, action in (running, run), (comparing, compare):
        command.add_argument("--frames", type=positive, help="at most this many of each variation of a sequence")
        command.set_defaults(action=action)
    arguments = parser.parse_args()
    try:
        arguments.action(arguments)
    except TrackerError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
