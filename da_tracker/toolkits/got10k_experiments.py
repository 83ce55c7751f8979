"""got10k's experiments, mended where they fail on today's NumPy, on partial data or without a network."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from got10k import datasets, experiments
from got10k.experiments import ExperimentDTB70, ExperimentGOT10k
from got10k.utils.metrics import poly_iou

from da_tracker.errors import TrackerError, unknown
from da_tracker.evaluation.metrics import ERROR_THRESHOLDS, OVERLAP_THRESHOLDS

__all__ = ["ExperimentDTB70", "ExperimentGOT10k", "ExperimentOTB", "ExperimentUAV123", "ExperimentVOT"]

_OTB_VERSIONS = 2013, 2015, "otb2013", "otb2015", "tb50", "tb100"
_UAV_VERSIONS = "UAV123", "UAV20L"


class _Partial:
    """A got10k data set made of whatever is on disk."""

    def _check_integrity(self, root_dir: str, version: int | str) -> None:
        """It need not be whole."""


class _OTB(_Partial, datasets.OTB):
    pass


class _UAV123(_Partial, datasets.UAV123):
    pass


def _set_up(experiment: Any, dataset: Any, name: str, result_dir: str = "results", report_dir: str = "reports") -> None:
    """In place of got10k's constructors, which accept no data set but their own."""
    if not len(dataset):
        raise TrackerError(f"no sequences of this data set in {dataset.root_dir}")
    experiment.dataset = dataset
    experiment.result_dir, experiment.report_dir = os.path.join(result_dir, name), os.path.join(report_dir, name)
    experiment.nbins_iou, experiment.nbins_ce = len(OVERLAP_THRESHOLDS), len(ERROR_THRESHOLDS)


class ExperimentOTB(experiments.ExperimentOTB):
    """Runs the sequences that are present. With `download=True` it first fetches the others, as got10k's does."""

    def __init__(self, root_dir: str | Path, version: int | str = 2015, download: bool = False, **folders: str) -> None:
        if version not in _OTB_VERSIONS:
            raise TrackerError(f"OTB's version must be one of {_OTB_VERSIONS}, not {version!r}")
        _set_up(self, _OTB(os.fspath(root_dir), version, download), f"OTB{version}", **folders)


class ExperimentUAV123(experiments.ExperimentUAV123):
    """Accepts a root that holds only `anno` and `data_seq`."""

    def __init__(self, root_dir: str | Path, version: str = "UAV123", **folders: str) -> None:
        if version.upper() not in _UAV_VERSIONS:
            raise unknown("version", version, _UAV_VERSIONS)
        _set_up(self, _UAV123(os.fspath(root_dir), version.upper()), version.upper(), **folders)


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
