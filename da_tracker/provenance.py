"""What produces a tracker's boxes, so that stored results are never taken for those of something else.

`origin`, `label` and `result_name` all take `Tracker`'s arguments. `digest(origin("fast"))` is the short form.
"""

import contextlib
import dataclasses
import functools
import hashlib
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from da_tracker import __version__, presets
from da_tracker.files import write_text
from da_tracker.runtime import devices, graphs
from da_tracker.runtime.weights import locate
from da_tracker.settings import changed

DIGEST_LENGTH = 10
MAX_LABEL_SUFFIX = 100
_PACKAGE = Path(__file__).parent
_SHARED_CODE = "*.py", *(f"{folder}/**/*.py" for folder in ("parts", "networks", "runtime"))


def origin(
    name: str, seed: int = 0, device: str = "auto", masks: bool = False, weights: Any = None, **settings: object
) -> dict[str, Any]:
    """The version, code, weights, device, seed and settings, as JSON data. Weights not yet on disk are fetched."""
    config: Any = changed(presets.config_of(name), settings)
    algorithm = "/".join(type(config).__module__.split(".")[1:-1])
    models = sorted({blueprint.model for blueprint in config.networks(masks) if blueprint.model})
    source = None if weights is None else os.fspath(weights)
    bundle = graphs.bundle_at(source)
    weights = graphs.names_in(bundle) if bundle else {model: file_digest(locate(model, source)) for model in models}
    return {
        "tracker": name,
        "version": __version__,
        "code": _own_code(algorithm),
        "weights": weights,
        "device": devices.resolve(str(device)).partition(":")[0],
        "seed": int(seed),
        "settings": json.loads(json.dumps(dataclasses.asdict(config), default=repr)),
    }


def label(
    name: str, seed: int = 0, device: str = "auto", masks: bool = False, weights: Any = None, **settings: object
) -> str:
    """The tracker's identifier with what the caller changed, fit to be a folder's name."""
    preset = presets.config_of(name)
    changes = {key: value for key, value in vars(changed(preset, settings)).items() if value != getattr(preset, key)}
    if seed:
        changes["seed"] = seed
    if weights is not None:
        changes["weights"] = _hash(os.fsencode(os.path.abspath(weights)))
    return labelled(presets.identifier(name), changes)


def labelled(identifier: str, changes: dict[str, Any]) -> str:
    suffix = "".join(f"-{key}={value}" for key, value in sorted(changes.items()))
    if len(suffix) > MAX_LABEL_SUFFIX or re.search(r"[^\w.=-]", suffix):
        suffix = f"-{_hash(os.fsencode(suffix))}"
    return identifier + suffix


def result_name(
    name: str, seed: int = 0, device: str = "auto", masks: bool = False, weights: Any = None, **settings: object
) -> str:
    """`Tracker.name`. got10k knows stored results by this alone, so it changes whenever the boxes may."""
    arguments: Any = {"name": name, "seed": seed, "device": device, "weights": weights, **settings}  # masks move no box
    return f"{label(**arguments)}-{__version__}-{digest(origin(**arguments))}"


def digest(description: object) -> str:
    """A few characters that stand for JSON data."""
    return _hash(json.dumps(description, sort_keys=True).encode())


def code_digest(sources: Iterable[Path]) -> str:
    """Of source files, whatever their line ends."""
    return digest([_hash(path.read_bytes().replace(b"\r\n", b"\n")) for path in sorted(sources)])


def file_digest(*paths: Path) -> str:
    """Of large files' content, in order. They are read once, and again only after one is written to or replaced."""
    stats = [(os.path.abspath(path), path.stat()) for path in paths]
    state = [(path, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in stats]
    memo = graphs.cache_folder() / "digests" / digest(state)
    with contextlib.suppress(OSError):
        if len(known := memo.read_text(errors="ignore")) == DIGEST_LENGTH:
            return known
    content = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: content)
    found = content.hexdigest()[:DIGEST_LENGTH]
    with contextlib.suppress(OSError):  # a read-only cache only costs time
        write_text(memo, found)
    return found


@functools.cache  # the files may be edited later, but this process goes on with the code that it imported
def _own_code(algorithm: str) -> str:
    return code_digest(path for pattern in (*_SHARED_CODE, f"{algorithm}/**/*.py") for path in _PACKAGE.glob(pattern))


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:DIGEST_LENGTH]
