"""Recognises the public data sets: their names, sizes, attributes and special cases."""

import csv
import json
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from da_tracker.errors import TrackerError, unknown
from da_tracker.evaluation.annotations import read_flags
from da_tracker.evaluation.masks import labels_in
from da_tracker.evaluation.sequences import Sequence, find_sequences
from da_tracker.evaluation.tables import read_lines
from da_tracker.video.sources import files_in

DAVIS, GOT10K, LASOT = "DAVIS", "GOT-10k", "LaSOT"
_OTB_ATTRIBUTES = {
    "IV": "illumination variation", "OPR": "out-of-plane rotation", "SV": "scale variation", "OCC": "occlusion",
    "DEF": "deformation", "MB": "motion blur", "FM": "fast motion", "IPR": "in-plane rotation", "OV": "out of view",
    "BC": "background clutter", "LR": "low resolution",
}  # fmt: skip
_UAV_ATTRIBUTES = (
    "scale variation", "aspect ratio change", "low resolution", "fast motion", "full occlusion", "partial occlusion",
    "out of view", "background clutter", "illumination variation", "viewpoint change", "camera motion",
    "similar object",
)  # fmt: skip
_OTB_SKIPPED = {"David": 299, "Football1": 0, "Freeman3": 0, "Freeman4": 0, "Diving": 0}  # annotated only in part
_OTB_SIZES = {"2015": 100, "2013": 51, "tb50": 50}


@dataclass(frozen=True)
class Dataset:
    name: str
    """The folder that got10k files its results under."""
    sequences: list[Sequence]
    size: int
    """How many sequences the whole data set has."""


def open_dataset(root: Path, subset: str | None = None) -> Dataset:
    if not root.is_dir():
        raise TrackerError(f"{root} is not a folder: give the data set's folder")
    root, subset = root.resolve(), subset and subset.lower()
    if (root / "anno").is_dir() and (root / "data_seq").is_dir():
        return _uav123(root, subset)
    if all((root / name).is_dir() for name in ("Annotations/480p", "JPEGImages/480p", "ImageSets")):
        return _davis(root, _chosen(subset, ["val", "train"]))
    if (splits := [s for s in ("val", "test", "train") if (root / s / "list.txt").is_file()]) and splits != ["train"]:
        return _got10k(root / _chosen(subset, splits))
    if any(root.glob("*/meta_info.ini")) or any(root.glob("GOT-10k_*")):
        return _got10k(root)
    sequences = _found(root)
    if all(sequence.annotation.with_name("out_of_view.txt").is_file() for sequence in sequences):
        return _lasot(sequences, _chosen(subset, ["test", "train"]))
    otb = _otb_table()
    if all(_otb_key(sequence.name) in otb and (sequence.folder / "img").is_dir() for sequence in sequences):
        return _otb(sequences, otb, _chosen(subset, list(_OTB_SIZES)))
    if subset:
        raise TrackerError(f"{root} is not a data set with subsets: leave out --subset")
    listed = len(read_lines(root / "list.txt")) if (root / "list.txt").is_file() else 0
    return Dataset(root.name, [_with_otb_attributes(s, otb) for s in sequences], max(len(sequences), listed))


def _found(root: Path) -> list[Sequence]:
    if not root.is_dir() or not (sequences := find_sequences(root)):
        raise TrackerError(f"no sequences in {root}: each needs a folder with frames and a groundtruth.txt")
    return sequences


def _chosen(subset: str | None, choices: list[str]) -> str:
    if subset and subset not in choices:
        raise unknown("subset", subset, choices)
    return subset or choices[0]


def _got10k_table(name: str) -> Any:
    return json.loads((files("got10k") / "datasets" / f"{name}.json").read_text())


def _got10k(folder: Path) -> Dataset:
    sequences = _found(folder)
    return Dataset(GOT10K, sequences, 9335 if "train" in sequences[0].name.lower() else max(180, len(sequences)))


def _lasot(sequences: list[Sequence], subset: str) -> Dataset:
    splits = _got10k_table("lasot")
    others = {name for split, names in splits.items() if split != subset for name in names}
    return Dataset(LASOT, [sequence for sequence in sequences if sequence.name not in others], len(splits[subset]))


def _uav123(root: Path, subset: str | None) -> Dataset:
    versions = {name.lower(): name for name in ("UAV123", "UAV123_10fps", "UAV20L") if (root / "anno" / name).is_dir()}
    if not versions:
        raise TrackerError(f"{root / 'anno'} has no UAV123, UAV123_10fps or UAV20L folder")
    version = versions[_chosen(subset, list(versions))]
    slow = version == "UAV123_10fps"
    table = _got10k_table("uav123")["UAV123" if slow else version]
    sequences = []
    for annotation in files_in(root / "anno" / version, {".txt"}):
        if entry := table.get(annotation.stem):
            folder = root / "data_seq" / (version if slow else "UAV123") / entry["folder_name"]
            marks = annotation.parent / "att" / annotation.name
            flags = read_flags(marks).tolist() if marks.is_file() else [0]
            attributes = tuple(name for name, flag in zip(_UAV_ATTRIBUTES, flags, strict=False) if flag)
            skipped = (entry["start_frame"] - 1) // (3 if slow else 1)
            sequences.append(Sequence(annotation.stem, annotation, folder, skipped, True, attributes))
    return Dataset(version, sequences, len(table))


def _davis(root: Path, subset: str) -> Dataset:
    """Each object of the first frame is a sequence."""
    listings = [path for year in ("2017", "480p") if (path := root / "ImageSets" / year / f"{subset}.txt").is_file()]
    if not listings:
        raise TrackerError(f"{root / 'ImageSets'} has no 2017/{subset}.txt or 480p/{subset}.txt")
    lines = [line.split()[0] for _, line in read_lines(listings[0])]  # a clip's name, or in 2016 a frame's path
    sequences, missing = [], 0
    for name in dict.fromkeys(Path(line).parent.name or line for line in lines):
        masks, frames = root / "Annotations" / "480p" / name, root / "JPEGImages" / "480p" / name
        labels = labels_in(first) if (first := masks / "00000.png").is_file() else []
        missing += not labels
        for label in labels:
            sequences.append(Sequence(f"{name}_{label or 1}", masks, frames, masks=masks, mask_label=label))
    if not sequences:
        raise TrackerError(f"no clip of {listings[0]} has an object in Annotations/480p/NAME/00000.png")
    return Dataset(DAVIS, sequences, len(sequences) + missing)


def _otb(sequences: list[Sequence], table: dict[str, dict[str, str]], version: str) -> Dataset:
    chosen = []
    for sequence in sequences:
        skipped = _OTB_SKIPPED.get(sequence.name)
        if skipped is not None and len(sequence.images()) > len(read_lines(sequence.annotation)):
            sequence = replace(sequence, skipped=skipped, excerpt=True)
        if sequence.name == "Human4":
            sequence = replace(sequence, aliases=("Human4-2", "Human4.2", "Human4_2"))
        if table[_otb_key(sequence.name)].get(version, "1") == "1":
            chosen.append(_with_otb_attributes(sequence, table))
    return Dataset(f"OTB{version}", chosen, _OTB_SIZES[version])


def _otb_key(name: str) -> str:
    """Jogging.1 is Jogging-1, and Human4 is its second target."""
    return {"Human4": "Human4-2", "Jogging": "Jogging-1", "Skating2": "Skating2-1"}.get(name, name.replace(".", "-"))


def _with_otb_attributes(sequence: Sequence, table: dict[str, dict[str, str]]) -> Sequence:
    row = table.get(_otb_key(sequence.name), {})
    return replace(sequence, attributes=tuple(name for code, name in _OTB_ATTRIBUTES.items() if row.get(code) == "1"))


def _otb_table() -> dict[str, dict[str, str]]:
    """The attributes and subsets that Wu, Lim and Yang gave each sequence (Object Tracking Benchmark, 2015)."""
    rows = csv.DictReader((files(__package__) / "otb_attributes.tsv").read_text().splitlines(), delimiter="\t")
    return {_otb_key(row["sequence"]): row for row in rows}
