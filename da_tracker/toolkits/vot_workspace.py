"""Writes a vot-toolkit workspace."""

import os
import re
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image

from da_tracker import presets
from da_tracker.errors import TrackerError, unknown
from da_tracker.evaluation.annotations import read_track
from da_tracker.evaluation.datasets import open_dataset
from da_tracker.evaluation.sequences import Sequence
from da_tracker.files import write_text
from da_tracker.toolkits.vot_registry import FILE, quoted, registered, registry
from da_tracker.toolkits.vot_results import describe, set_stale_aside

DEFAULT_STACK = "vots2023"
_ANALYSES = [
    {"type": "average_accuracy", "name": "accuracy", "burnin": 1},
    {"type": "average_success_plot", "name": "success", "burnin": 1},
    {"type": "average_tpr", "name": "long-term"},
]
_OWN_STACK: dict[str, Any] = {
    "title": "Own sequences",
    "experiments": {"unsupervised": {"type": "unsupervised", "repetitions": 1, "analyses": _ANALYSES}},
}


def create(folder: Path, data: Path | None, stack_name: str | None) -> str:
    """Returns what to do next. If any file that it would write exists, it writes none.

    Given only a workspace that exists, it checks that workspace's results instead.
    """
    if not (data or stack_name) and (folder / "config.yaml").is_file() and (folder / FILE).is_file():
        return _check(folder)
    if not str(folder.resolve()).isascii():
        raise TrackerError(f"TraX cannot carry the non-ASCII path {folder.resolve()}: choose another folder")
    stack_name = stack_name or (None if data else DEFAULT_STACK)
    stack = _official_stack(stack_name) if stack_name else _OWN_STACK
    experiments = stack["experiments"].values()
    absent = "empty" if any(experiment.get("multiobject") for experiment in experiments) else "guess"
    config = {"registry": ["./trackers.ini"], "stack": "./stack.yaml" if data else stack_name}
    texts = {FILE: registry(sys.executable, absent), "config.yaml": yaml.safe_dump(config)}
    if data:  # with a `dataset` key the toolkit would download over the user's sequences
        texts["stack.yaml"] = yaml.safe_dump({k: v for k, v in stack.items() if k != "dataset"}, sort_keys=False)
    if taken := [name for name in [*texts, *(["sequences"] if data else [])] if os.path.lexists(folder / name)]:
        raise TrackerError(f"{folder} already has {', '.join(taken)}; nothing was changed: choose a new folder")
    if data:
        _write_sequences(open_dataset(data).sequences, folder)
    for name, text in texts.items():
        write_text(folder / name, text)
    advice = f"Wrote {folder}. {_next_step(folder, presets.identifier(presets.DEFAULT))}"
    if any(experiment["type"] != "unsupervised" or "realtime" in experiment for experiment in experiments):
        advice += "\nThis stack needs vot-toolkit 0.7.4: later versions cannot run its experiments."
    return advice


def _check(folder: Path) -> str:
    if not registered(folder):
        fix = f"use the da-tracker of the one that does, or set python = {quoted(sys.executable)}"
        raise TrackerError(f"{folder / FILE} does not say that this Python runs its trackers: {fix}")
    if not (moved := set_stale_aside(folder)):
        return f"The results in {folder} are up to date."
    return f"The {describe(moved)}. {_next_step(folder, *(place.name.partition('@')[0] for place in moved))}"


def _next_step(folder: Path, *identifiers: str) -> str:
    return f"Next: vot evaluate --workspace {' '.join(map(quoted, [str(folder), *identifiers]))}"


def _official_stack(name: str) -> dict[str, Any]:
    toolkit = find_spec("vot")
    if not toolkit or not toolkit.origin:
        raise TrackerError('official stacks come with vot-toolkit: in the checkout, run pip install ".[vot]"')
    folder = Path(toolkit.origin).parent / "stack"
    stacks = {path.relative_to(folder).with_suffix("").as_posix(): path for path in sorted(folder.rglob("*.yaml"))}
    if name not in stacks:
        raise unknown("stack", name, stacks)
    return yaml.safe_load(stacks[name].read_text())


def _write_sequences(sequences: list[Sequence], workspace: Path) -> None:
    """All of them or none. A VOT sequence is linked as it is, with its tags, anchors and objects."""
    workspace.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=workspace, prefix=".") as scratch:
        root = Path(scratch, "sequences")
        root.mkdir()
        names: dict[object, str] = {}
        for sequence in sequences:
            native = (sequence.folder / "sequence").is_file()
            if (key := sequence.folder if native else sequence.name) in names:
                continue
            name = re.sub(r"[^\w.-]", "_", sequence.folder.name if native else sequence.name, flags=re.ASCII)
            names[key] = name = f"{name}_{len(names)}" if name in names.values() else name
            if native:
                (root / name).symlink_to(sequence.folder, target_is_directory=True)
            else:
                _write_sequence(sequence, root / name)
        write_text(root / "list.txt", "".join(f"{name}\n" for name in names.values()))
        root.rename(workspace / "sequences")


def _write_sequence(sequence: Sequence, folder: Path) -> None:
    truth, source, images = sequence.truth(), sequence.source(), sequence.images()
    images = images if len(images) == len(truth) else []  # the pages of a TIFF stack are decoded, like a video
    (folder / "color").mkdir(parents=True)
    suffix = images[0].suffix.lower() if images else ".jpg"
    for number, image in enumerate(images, 1):
        try:
            (folder / "color" / f"{number:08}{suffix}").symlink_to(image)
        except OSError:  # Windows lets few users make links
            shutil.copyfile(image, folder / "color" / f"{number:08}{suffix}")
    for number, frame in enumerate([] if images else source.read(), 1):
        Image.fromarray(frame).save(folder / "color" / f"{number:08}{suffix}", quality=95)
    if (count := len(os.listdir(folder / "color"))) != len(truth):
        raise TrackerError(f"{sequence.annotation} has {len(truth)} boxes for {count} frames")
    regions = [] if sequence.annotation.is_dir() else read_track(sequence.annotation).regions  # or masks' bounds
    lines = [
        "0" if np.isnan(box).any() else region if isinstance(region, str) else ",".join(f"{v:.4f}" for v in region)
        for box, region in zip(truth, [*regions, *truth[len(regions) :]], strict=True)
    ]
    write_text(folder / "groundtruth.txt", "\n".join(lines) + "\n")
    # Multistart experiments begin at anchors: every 50th frame with a target, towards the further end.
    anchors = [0 if i % 50 or line == "0" else 1 if 2 * i < count else -1 for i, line in enumerate(lines)]
    write_text(folder / "anchor.value", "".join(f"{anchor}\n" for anchor in anchors))
    write_text(folder / "sequence", f"channels.color=color/%08d{suffix}\nfps={round(source.rate)}\n")
