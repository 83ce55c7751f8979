"""got10k's experiments, mended where they fail on today's NumPy, on partial data or without a network."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from got10k import datasets, experiments
from got10k.experiments import ExperimentDTB70, ExperimentGOT10k
from got10k.utils.metrics import poly_iou

from da_tracker.errors import TrackerError

__all__ = ["ExperimentDTB70", "ExperimentGOT10k", "ExperimentOTB", "ExperimentUAV123", "ExperimentVOT"]


@contextmanager
def _as_it_is(dataset: type) -> Iterator[None]:
    """Let got10k build this data set from whatever is on disk: no download, and no check that it is whole."""
    with mock.patch.multiple(dataset, create=True, _download=mock.DEFAULT, _check_integrity=mock.DEFAULT):
        yield


def _require_sequences(experiment: Any, root_dir: str | Path) -> None:
    if not len(experiment.dataset):
        raise TrackerError(f"no sequences of this data set in {root_dir}")


class ExperimentOTB(experiments.ExperimentOTB):
    """Runs the sequences that are present. With `download=True` it first fetches the others, as got10k's does."""

    def __init__(self, root_dir: str | Path, version: int | str = 2015, download: bool = False, **folders: str) -> None:
        if download:
            datasets.OTB(os.fspath(root_dir), version, download=True)
        with _as_it_is(datasets.OTB):
            super().__init__(os.fspath(root_dir), version, **folders)
        _require_sequences(self, root_dir)


class ExperimentUAV123(experiments.ExperimentUAV123):
    """Accepts a root that holds only `anno` and `data_seq`."""

    def __init__(self, root_dir: str | Path, version: str = "UAV123", **folders: str) -> None:
        with _as_it_is(datasets.UAV123):
            super().__init__(os.fspath(root_dir), version, **folders)
        _require_sequences(self, root_dir)


class ExperimentVOT(experiments.ExperimentVOT):
    """Runs and reports on NumPy 2."""

    def __init__(self, root_dir: str | Path, version: int | str = 2017, **options: Any) -> None:
        vars(np).setdefault("NaN", np.nan)  # got10k uses the name that NumPy 2 dropped
        super().__init__(os.fspath(root_dir), version, **options)

    def _calc_iou(self, boxes: list[list[float]], anno: Any, bound: Any, burnin: bool = False) -> Any:
        """One number per frame: NaN for a coded frame, and for the burn-in after each initialisation."""
        ious = np.full(len(boxes), np.nan)
        for index, (box, truth) in enumerate(zip(boxes, anno, strict=True)):
            if len(box) > 1 and len(truth) > 1:
                ious[index] = poly_iou(np.array(truth), np.array(box), bound)[0]
        for index, box in enumerate(boxes):
            if burnin and box == [1.0]:
                ious[index : index + self.burnin] = np.nan
        return ious
