"""Where a network's weights are: a local file, a local folder, or the Hugging Face hub."""

import os
from pathlib import Path

from da_tracker.errors import TrackerError
from da_tracker.networks.catalogue import PINNED
from da_tracker.runtime.blueprint import Blueprint

FOLDER_VARIABLE = "DA_TRACKER_WEIGHTS"
HUB_FILE = "model.safetensors"
_LONGEST_TIMEOUT = 24 * 3600
"""Seconds. The hub's client takes its timeout from the environment, and cannot connect with one of over 24 days."""


def local_path(source: str | None) -> Path | None:
    source = source or os.environ.get(FOLDER_VARIABLE)
    return Path(source).expanduser() if source else None


def file_of(blueprint: Blueprint, source: str | None) -> Path | None:
    return locate(blueprint.model, source) if blueprint.model else None


def locate(model: str, source: str | None = None) -> Path:
    """The weight file of a model. Only a model that is not on disk yet opens a connection.

    `source` is the file itself, or a folder with `<model>.safetensors` or `<model>/model.safetensors`.
    """
    path = local_path(source)
    if not path:
        return _from_hub(model)
    for candidate in (path, path / f"{model}.safetensors", path / model / HUB_FILE, path / f"{model}.mat"):
        if candidate.is_file():
            return candidate
    raise TrackerError(f"no weights for {model} at {path}: give a weight file, or a folder with {model}.safetensors")


def _from_hub(model: str) -> Path:
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    publisher, revision = PINNED.get(model, ("timm", "main"))
    repository = f"{publisher}/{model}"
    cached = try_to_load_from_cache(repository, HUB_FILE, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT)
    try:
        return Path(hf_hub_download(repository, HUB_FILE, revision=revision))
    except Exception as error:
        raise TrackerError(
            f"the weights of {model} are not cached and could not be downloaded ({type(error).__name__}): "
            f"connect once, or save https://huggingface.co/{repository}/resolve/{revision}/{HUB_FILE} "
            f"as {model}.safetensors in a folder and set {FOLDER_VARIABLE} to that folder"
        ) from error
