"""Runs frozen networks forward: ONNX Runtime on the CPU, torch on CUDA.

A network is exported once and cached on disk, so a warm start on the CPU never imports torch.
"""

import contextlib
import functools
import hashlib
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import platformdirs

from da_tracker.errors import TrackerError
from da_tracker.files import replacing
from da_tracker.geometry import Array
from da_tracker.runtime import weights

if TYPE_CHECKING:
    import torch

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when onnxruntime is first imported

Network = Callable[[Array], list[Array]]
"""RGB uint8 patches (N, H, W, 3) to a list of float32 maps. Stateless, and safe to share between threads."""

_NETWORKS = Path(__file__).parents[1] / "networks"
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Blueprint:
    """Names a frozen network without building it."""

    module: str
    """The file in `networks/` whose `build(model, path, **options)` makes it."""
    model: str | None = None
    options: tuple[tuple[str, Any], ...] = ()
    pixels: int = 224
    """Side of the patch that it is traced with. Convolutional networks then take any size."""
    int8: bool = False
    """Run its matrix products in 8 bits on the CPU."""
    gradients: bool = False
    """It is needed as a torch module, to back-propagate through."""


@dataclass(frozen=True)
class Runtime:
    """Loads networks for one device, each once per process."""

    device: str = "cpu"
    weights: str | None = None
    threads: int | None = None
    """Per pass on the CPU; by default `thread_count()`."""

    def network(self, blueprint: Blueprint) -> Network:
        with _LOADING:
            if self.device == "cpu" and not blueprint.gradients:
                return _onnx_network(blueprint, self._weight_file(blueprint), self.threads or thread_count())
            return _torch_network(blueprint, self._weight_file(blueprint), self.device)

    def module(self, blueprint: Blueprint) -> "torch.nn.Module":
        """The same network as a torch module, for gradients."""
        with _LOADING:
            return _torch_module(blueprint, self._weight_file(blueprint), self.device)

    def _weight_file(self, blueprint: Blueprint) -> Path | None:
        return weights.locate(blueprint.model, self.weights) if blueprint.model else None


def cache_folder() -> Path:
    return Path(os.environ.get("DA_TRACKER_CACHE") or platformdirs.user_cache_dir("da_tracker"))


@functools.cache
def _torch_module(blueprint: Blueprint, weight_file: Path | None, device: str) -> "torch.nn.Module":
    import torch

    build = import_module(f"da_tracker.networks.{blueprint.module}").build
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False):  # constructors draw from the global generator
        module: torch.nn.Module = build(blueprint.model, weight_file, **dict(blueprint.options))
        return module.eval().requires_grad_(False).to(device, torch.float32)


def _torch_network(blueprint: Blueprint, weight_file: Path | None, device: str) -> Network:
    import torch

    module = _torch_module(blueprint, weight_file, device)

    def run(patches: Array) -> list[Array]:
        with torch.inference_mode():
            return [output.float().cpu().numpy() for output in module(torch.tensor(patches, device=device))]

    return run


@functools.cache
def _onnx_network(blueprint: Blueprint, weight_file: Path | None, threads: int) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores idle between passes

    def load(path: Path) -> Network:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

        def run(patches: Array) -> list[Array]:
            if blueprint.int8 and len(patches) > 1:  # a batch would share one scale, and so affect its members
                return [np.concatenate(maps) for maps in zip(*(run(patch[None]) for patch in patches), strict=True)]
            return session.run(None, {"patches": patches})

        return run

    stem = f"{blueprint.module}-{_fingerprint(blueprint, weight_file)}"
    for path in cache_folder().glob(f"{stem}-*.onnx"):
        with contextlib.suppress(OSError):
            if path.stem.endswith(_checksum(path.read_bytes())):
                return load(path)
            path.unlink()

    from da_tracker.runtime.export import to_onnx

    graph = to_onnx(_torch_module.__wrapped__(blueprint, weight_file, "cpu"), blueprint.pixels, blueprint.int8)
    path = cache_folder() / f"{stem}-{_checksum(graph)}.onnx"
    try:
        with replacing(path) as scratch:
            scratch.write_bytes(graph)
    except OSError as error:
        raise TrackerError(f"cannot write {path} ({error.strerror}): set DA_TRACKER_CACHE to a folder") from error
    return load(path)


def thread_count() -> int:
    """OMP_NUM_THREADS, which NumPy and torch obey too; otherwise the cores that this process may use, up to 8."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdigit() else min(cores, 8)


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def _fingerprint(blueprint: Blueprint, weight_file: Path | None) -> str:
    """Changes whenever the exported graph would: with the blueprint, the weights or the networks' code."""
    stat = weight_file.stat() if weight_file else None
    identity = repr((blueprint, stat and (weight_file, stat.st_size, stat.st_mtime_ns))).encode()
    sources = [_NETWORKS / f"{name}.py" for name in (blueprint.module, "pretrained", "histograms")]
    return _checksum(
        identity + b"".join(path.read_bytes() for path in [*sources, Path(__file__).with_name("export.py")])
    )
