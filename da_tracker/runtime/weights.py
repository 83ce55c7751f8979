"""Where a network's weights are: a local file, a local folder, or the Hugging Face hub."""

import os
from pathlib import Path

from da_tracker.errors import TrackerError

FOLDER_VARIABLE = "DA_TRACKER_WEIGHTS"
HUB_FILE = "model.safetensors"
_PUBLISHERS = {"sam-vit-base": "facebook"}


def locate(model: str, source: str | None = None) -> Path:
    """The weight file of a model. Only a model that is not on disk yet opens a connection.

    `source` is the file itself, or a folder with `<model>.safetensors` or `<model>/model.safetensors`.
    """
    source = source or os.environ.get(FOLDER_VARIABLE)
    if not source:
        return _from_hub(model)
    path = Path(source).expanduser()
    for candidate in (path, path / f"{model}.safetensors", path / model / HUB_FILE, path / f"{model}.mat"):
        if candidate.is_file():
            return candidate
    raise TrackerError(f"no weights for {model} at {path}: give a weight file, or a folder with {model}.safetensors")


def _from_hub(model: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository = f"{_PUBLISHERS.get(model, 'timm')}/{model}"
    cached = try_to_load_from_cache(repository, HUB_FILE)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, HUB_FILE))
    except Exception as error:
        raise TrackerError(
            f"the weights of {model} are not cached and could not be downloaded ({type(error).__name__}): "
            f"connect once, or save https://huggingface.co/{repository}/resolve/main/{HUB_FILE} "
            f"as {model}.safetensors in a folder and set {FOLDER_VARIABLE} to that folder"
        ) from error
