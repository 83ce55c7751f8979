"""Turns a device name into one that exists."""

import ctypes
import re
import sys

from da_tracker.errors import TrackerError


def resolve(device: str) -> str:
    if device == "auto":
        return "cuda" if _gpu_count() else "cpu"
    if device == "cpu":
        return device
    match = re.fullmatch(r"cuda(?::(\d+))?", device)
    if not match:
        raise TrackerError(f"unknown device {device!r}: use auto, cpu, cuda or cuda:N")
    if int(match[1] or 0) >= (count := _gpu_count()):
        raise TrackerError(f"device {device!r} is absent (torch sees {count} GPUs): use device cpu or auto")
    return device


def _gpu_count() -> int:
    try:  # Importing torch takes seconds, so first look for the driver.
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
