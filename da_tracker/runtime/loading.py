"""Runs frozen networks forward: ONNX Runtime on the CPU, torch on CUDA.

A network is exported once and cached on disk, so a warm start on the CPU never imports torch.
"""

import ctypes
import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from da_tracker.geometry import Array
from da_tracker.runtime import batching, graphs, threads, weights
from da_tracker.runtime.blueprint import Blueprint

if TYPE_CHECKING:
    import torch

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when onnxruntime is first imported

_loading = threading.RLock()
_loaded: dict[object, Any] = {}


@dataclass(frozen=True)
class Runtime:
    """Loads networks for one device, each once per process."""

    device: str = "cpu"
    weights: str | None = None
    in_torch: bool = False
    """Run torch on the CPU too, as CUDA does."""

    @property
    def uses_torch(self) -> bool:
        return self.in_torch or self.device != "cpu"

    def prepare(self, blueprints: Iterable[Blueprint]) -> None:
        """Export, in one go, whichever of these need it, and load them all."""
        with _loading:
            wanted = [one for one in dict.fromkeys(blueprints) if self.key(one) not in _loaded]
            exported = [] if self.uses_torch else wanted
            for blueprint, path in zip(exported, graphs.locate(exported, self.weights), strict=True):
                for count in {_threads_for(blueprint), *[1] * blueprint.paired}:
                    _loaded[self, blueprint, count] = _onnx_pass(blueprint, path, count)
            for blueprint in set(wanted) - set(exported):
                _loaded[self.key(blueprint)] = _torch_pass(self.module(blueprint), self.device)

    def key(self, blueprint: Blueprint) -> object:
        """An ONNX Runtime session has a fixed number of threads, so there is one for each number in use."""
        return self, blueprint, None if self.uses_torch else _threads_for(blueprint)

    def network(self, blueprint: Blueprint) -> Network:
        return Network(self, blueprint)

    def module(self, blueprint: Blueprint) -> torch.nn.Module:
        """The network as a torch module."""
        with _loading:
            if (self, blueprint, "module") not in _loaded:
                from da_tracker.runtime.building import build

                file = weights.file_of(blueprint, self.weights)
                _loaded[self, blueprint, "module"] = build(blueprint, file, self.device)
            return _loaded[self, blueprint, "module"]


@dataclass(frozen=True)
class Network:
    """Arrays, each with the batch first, to a list of float32 arrays. It is only a name, so it can be pickled."""

    runtime: Runtime
    blueprint: Blueprint

    @property
    def pixels(self) -> int:
        """The side of the patches that it takes."""
        return self.blueprint.inputs[0][0]

    def __call__(self, *inputs: Array) -> list[Array]:
        if (key := self.runtime.key(self.blueprint)) not in _loaded:
            self.runtime.prepare([self.blueprint])
        return batching.request(_loaded[key], inputs)


def _threads_for(blueprint: Blueprint) -> int:
    return 1 if blueprint.brief or batching.shares_the_cores() else threads.thread_count()


def _torch_pass(module: torch.nn.Module, device: str) -> batching.Pass:
    import torch

    @torch.inference_mode()
    def run(*inputs: Array) -> list[Array]:
        return [output.float().cpu().numpy() for output in module(*(torch.tensor(x, device=device) for x in inputs))]

    return run


def _onnx_pass(blueprint: Blueprint, path: Path, thread_count: int) -> batching.Pass:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = thread_count
    options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores idle between passes
    session = onnxruntime.InferenceSession(
        path.read_bytes(), options, providers=["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )
    names = [one.name for one in session.get_inputs()]

    def run(*inputs: Array) -> list[Array]:
        if blueprint.inputs and len(inputs[0]) > 1:  # its shapes are fixed
            members = (run(*(x[index, None] for x in inputs)) for index in range(len(inputs[0])))
            return [np.concatenate(outputs) for outputs in zip(*members, strict=True)]
        return session.run(None, dict(zip(names, inputs, strict=True)))

    return run


def _forget_after_fork() -> None:
    """A session's threads do not survive a fork. Using it would wait for them for ever, and so would freeing it."""
    global _loading, _loaded
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_loaded))
    _loading, _loaded = threading.RLock(), {}


threads.after_fork(_forget_after_fork)
