"""Exported networks on disk: in the cache, or in a bundle that can be moved to a machine without torch."""

import contextlib
import functools
import glob
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import platformdirs

from da_tracker.errors import TrackerError
from da_tracker.files import replacing
from da_tracker.runtime import weights
from da_tracker.runtime.blueprint import Blueprint, checksum

_PACKAGE = Path(__file__).parents[1]


def cache_folder() -> Path:
    return Path(os.environ.get("DA_TRACKER_CACHE") or platformdirs.user_cache_dir("da_tracker"))


def locate(blueprints: Sequence[Blueprint], source: str | None) -> list[Path]:
    """The graph of each. `source` is a bundle, or says where the weights are. What the cache lacks is exported."""
    if not blueprints:
        return []
    if bundle := bundle_at(source):
        return [_from_bundle(bundle, blueprint) for blueprint in blueprints]
    if not find_spec("torch"):
        raise TrackerError("torch is not installed: install it, or pass a folder from `da-tracker bundle` as weights")
    files = {blueprint: weights.file_of(blueprint, source) for blueprint in blueprints}
    stems = {blueprint: f"{blueprint.name}-{_fingerprint(file)}" for blueprint, file in files.items()}
    paths = {blueprint: path for blueprint, stem in stems.items() if (path := _whole(cache_folder(), stem))}
    if missing := {blueprint: file for blueprint, file in files.items() if blueprint not in paths}:
        for blueprint, graph in zip(missing, _export(missing), strict=True):
            paths[blueprint] = _store(graph, cache_folder(), stems[blueprint], "set DA_TRACKER_CACHE to a folder")
    return [paths[blueprint] for blueprint in blueprints]


def bundle_at(source: str | None) -> Path | None:
    folder = weights.local_path(source)
    return folder if folder and names_in(folder) else None


def names_in(bundle: Path) -> list[str]:
    """They hold the graphs' checksums."""
    return sorted(path.name for path in bundle.glob("*.bundled-*.onnx"))


def write_bundle(blueprints: Sequence[Blueprint], source: str | None, folder: Path) -> list[Path]:
    graphs = zip(blueprints, locate(blueprints, source), strict=True)
    return [_store(path.read_bytes(), folder, f"{one.name}.bundled", "choose another folder") for one, path in graphs]


def _from_bundle(bundle: Path, blueprint: Blueprint) -> Path:
    if path := _whole(bundle, f"{blueprint.name}.bundled"):
        return path
    raise TrackerError(
        f"the bundle {bundle} has no intact {blueprint.module} network for this tracker: "
        "run `da-tracker bundle` with this version, tracker and settings"
    )


def _whole(folder: Path, stem: str) -> Path | None:
    """A graph's name ends with its checksum."""
    for path in sorted(folder.glob(f"{glob.escape(stem)}-*.onnx")):
        with contextlib.suppress(OSError):
            if path.stem.endswith(checksum(path.read_bytes())):
                return path
    return None


def _store(graph: bytes, folder: Path, stem: str, advice: str) -> Path:
    path = folder / f"{stem}-{checksum(graph)}.onnx"
    try:
        with replacing(path) as scratch:
            scratch.write_bytes(graph)
    except OSError as error:
        raise TrackerError(f"cannot write {path} ({error.strerror}): {advice}") from error
    return path


def _export(files: dict[Blueprint, Path | None]) -> list[bytes]:
    """In a child, which takes torch's memory and warnings with it, and on one thread, so that sums round one way."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    environment = os.environ | threads | {"PYTHONPATH": os.pathsep.join([str(_PACKAGE.parent), *sys.path])}
    with tempfile.TemporaryDirectory() as folder:
        jobs = [(blueprint, file, Path(folder, f"{blueprint.name}.onnx")) for blueprint, file in files.items()]
        command = [sys.executable, "-P", "-m", "da_tracker.runtime.export"]
        run = subprocess.run(command, input=pickle.dumps(jobs), env=environment, capture_output=True)
        if run.returncode:
            reason = run.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {run.returncode}"
            raise TrackerError(f"cannot prepare the networks: {reason}")
        return [path.read_bytes() for *_, path in jobs]


def _fingerprint(weight_file: Path | None) -> str:
    """Changes whenever a blueprint's graph would: with the weights, or with any code that builds a network."""
    stat = weight_file.stat() if weight_file else None
    return checksum(repr(stat and (weight_file, stat.st_size, stat.st_mtime_ns)).encode() + _network_code())


@functools.cache
def _network_code() -> bytes:
    others = (_PACKAGE / name for name in ("runtime/building.py", "runtime/export.py", "geometry.py"))
    return b"".join(path.read_bytes() for path in [*sorted(_PACKAGE.glob("networks/**/*.py")), *others])
