"""Writing without loss: a file appears whole or not at all, and never in place of an input."""

import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from da_tracker.errors import TrackerError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block finishes, and vanishes otherwise."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield scratch
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def check_outputs(
    outputs: Sequence[Path], inputs: Iterable[Path], remote_size: int | None = None, folders: Sequence[Path] = ()
) -> None:
    """Refuse, before anything is touched, an output that is an input, is named twice or cannot be written."""
    for folder in (Path(os.path.realpath(folder)) for folder in folders):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise TrackerError(f"{folder} is not an empty folder: masks and exports each need a new one")
    outputs = [*outputs, *(folder / "trial" for folder in folders)]
    resolved = [Path(os.path.realpath(path)) for path in outputs]  # new/../a is a, as soon as new is made
    if len(set(resolved)) < len(outputs):
        raise TrackerError("two outputs have the same path: give each its own")
    existing = [path for path in dict.fromkeys([*outputs, *resolved]) if path.exists()]
    for source in inputs:
        for path in existing:
            if path.samefile(source):
                raise TrackerError(f"the output {path} is also an input: choose another name")
    for path in existing:
        if path.stat().st_size == remote_size:
            raise TrackerError(f"the output {path} seems to be the file that the URL serves: choose another name")
    for path in outputs:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            raise TrackerError(f"cannot write {path}: it is a folder")
        if path.exists():
            os.close(os.open(path, os.O_WRONLY | os.O_APPEND))
        elif not path.is_symlink():
            path.touch()
            path.unlink()
