"""Turns a device name into one that exists."""

import re
from importlib.util import find_spec

from da_tracker.errors import TrackerError


def resolve(device: str) -> str:
    """`auto` is the CPU, because the CUDA path has not been measured to be faster."""
    if device in ("auto", "cpu"):
        return "cpu"
    match = re.fullmatch(r"cuda(?::(\d+))?", device)
    if not match:
        raise TrackerError(f"unknown device {device!r}: use auto, cpu, cuda or cuda:N")
    if int(match[1] or 0) >= (count := _gpu_count()):
        raise TrackerError(f"device {device!r} is absent (torch sees {count} GPUs): use device cpu or auto")
    return device


def _gpu_count() -> int:
    if not find_spec("torch"):
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
