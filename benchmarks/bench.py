"""Scores a tracker on sequences and on variations of them, and says whether one run really beats another.

`run` is `da-tracker evaluate`'s experiment, with OUT as its result folder: OUT/<variation>/<sequence>.txt.
It goes on where it stopped, and moves what another tracker or other code left there to OUT/superseded.
`compare` scores one such folder, or two on the frames that both have. A * marks an interval that excludes zero.
"""

import argparse
import csv
import sys
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
from runs import MODELS_HELP, PEERS, TRACKER_HELP, NamedPeer, positive, sequences_in

from da_tracker import TrackerError
from da_tracker.algorithms.contract import FOUND_ABOVE
from da_tracker.evaluation.datasets import Dataset
from da_tracker.evaluation.entrants import Entrant
from da_tracker.evaluation.experiment import Experiment
from da_tracker.evaluation.intervals import mean_interval, paired_interval
from da_tracker.evaluation.losses import KINDS, awareness, split_loss
from da_tracker.evaluation.metrics import score_sequence
from da_tracker.evaluation.peers import parse_entrant
from da_tracker.evaluation.results import ResultFolder
from da_tracker.evaluation.sequences import Sequence
from da_tracker.evaluation.variations import VARIATIONS, Varied
from da_tracker.geometry import Array

FEWEST_TO_MARK = 6
"""Fewer sequences than this all move the same way by chance more than one time in twenty."""
GROUPS = "sequences.tsv"
"""In a data folder, a table with the columns `name` and `group`."""


class Bench(Experiment):
    def folder(self, entrant: Entrant) -> ResultFolder:
        return ResultFolder(self.out)


def run(arguments: argparse.Namespace) -> None:
    spec, sequences = arguments.tracker, sequences_in(arguments.data)
    varied = [Varied.of(sequence, name, arguments.frames) for name in arguments.variations for sequence in sequences]
    bench = Bench(Dataset("bench", varied, len(varied)), arguments.out, arguments.jobs)
    bench.enter([NamedPeer(spec, {}, 0, arguments.models) if spec in PEERS else parse_entrant(spec)], repetitions=1)
    pending = bench.pending()
    if bench.superseded:
        print(f"{bench.superseded} stored runs no longer match, and are in {bench.archive}")
    bench.run(pending)
    if bench.problems:
        raise TrackerError("\n".join(f"{name}: {problem}" for name, problem in bench.problems.items()))


@dataclass(frozen=True)
class Case:
    """One variation of one sequence, with each run's rows of x, y, w, h and score, all of one length."""

    variation: str
    sequence: str
    truth: Array
    runs: list[Array]

    @property
    def aucs(self) -> list[float]:
        return [score_sequence(rows[:, :4], self.truth).auc for rows in self.runs]


def stored_rows(folder: Path, varied: Varied) -> Array | None:
    """Any other folder of results holds plain runs. A tracker without scores counts as sure."""
    flat = varied.variation == "plain" and not (folder / "plain").is_dir()
    if not (stored := ResultFolder(folder).load(varied.whole if flat else varied)):
        return None
    return np.c_[stored.boxes, np.ones(len(stored.boxes)) if stored.scores is None else stored.scores]


def stored_cases(sequences: list[Sequence], folders: list[Path], limit: int | None) -> list[Case]:
    cases = []
    for varied in (Varied.of(sequence, name) for name in VARIATIONS for sequence in sequences):
        runs = [stored_rows(folder, varied) for folder in folders]
        if all(rows is not None for rows in runs):
            truth = varied.truth()
            for folder, rows in zip(folders, runs, strict=True):
                if not 0 < len(rows) <= len(truth):
                    raise TrackerError(f"{folder} has {len(rows)} rows for the {len(truth)} frames of {varied.name}")
            length = min(len(rows[:limit]) for rows in runs)
            cases.append(Case(varied.variation, varied.whole.name, truth[:length], [rows[:length] for rows in runs]))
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
