"""What produced a tracker's boxes."""

import hashlib
import os
import re
from typing import Any

from da_tracker import presets
from da_tracker.settings import changed


def result_name(name: str, seed: int, device: str, masks: bool = False, weights: Any = None, **settings: object) -> str:
    """The name that a `Tracker` with these arguments files its boxes under. Whatever changes them shows in it."""
    preset = presets.config_of(name)
    changes = {key: value for key, value in vars(changed(preset, settings)).items() if value != getattr(preset, key)}
    if seed:
        changes["seed"] = seed
    if weights is not None:
        changes["weights"] = _digest(os.path.abspath(weights))
    suffix = "".join(f"-{key}={value}" for key, value in sorted(changes.items()))
    if len(suffix) > 100 or re.search(r"[^\w.=-]", suffix):
        suffix = f"-{_digest(suffix)}"
    return presets.identifier(name) + suffix


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:10]
