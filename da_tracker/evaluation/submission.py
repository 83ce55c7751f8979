"""The zip file that GOT-10k's server takes for its test set."""

import zipfile
from pathlib import Path

import numpy as np

from da_tracker.evaluation.results import ResultFolder, boxes_text, columns_text
from da_tracker.evaluation.sequences import Sequence
from da_tracker.files import replacing


def write_submission(folders: list[ResultFolder], sequences: list[Sequence], path: Path) -> None:
    """As got10k packs it: for each sequence a file of boxes per repetition, and their times side by side."""
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        for sequence in sequences:
            stem = f"{sequence.name}/{sequence.name}"
            runs = [run for folder in folders if (run := folder.load(sequence))]
            for number, run in enumerate(runs, 1):
                archive.writestr(f"{stem}_{number:03}.txt", boxes_text(run.boxes))
            if times := [run.seconds for run in runs if run.seconds is not None]:
                archive.writestr(f"{stem}_time.txt", columns_text(np.column_stack(times)))
