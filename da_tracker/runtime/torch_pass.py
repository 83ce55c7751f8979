"""Runs a module in torch, from arrays to arrays.

A pass over a small patch is hundreds of tiny kernels, and a GPU waits for Python to launch each. So on CUDA, a pass is
recorded once for each shape of its inputs, and then replayed in a single launch.
"""

import functools
import threading
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from da_tracker.geometry import Array
from da_tracker.runtime.batching import Pass

_KEPT_RECORDINGS = 256
_gpu = threading.Lock()
"""Recordings share their scratch memory, so they run one at a time."""


def torch_pass(module: nn.Module, device: str) -> Pass:
    return functools.partial(_eager if device == "cpu" else _replayed, module, device)


@torch.inference_mode()
def _eager(module: nn.Module, device: str, *inputs: Array) -> list[Array]:
    return _arrays(module(*(torch.tensor(x, device=device) for x in inputs)))


@torch.inference_mode()
def _replayed(module: nn.Module, device: str, *inputs: Array) -> list[Array]:
    given = [torch.tensor(x) for x in inputs]
    with _gpu, torch.cuda.device(device):
        graph, slots, outputs = _recording(module, device, *((x.shape, x.dtype) for x in given))
        for slot, x in zip(slots, given, strict=True):
            slot.copy_(x, non_blocking=True)
        graph.replay()
        return _arrays(outputs)


@functools.lru_cache(_KEPT_RECORDINGS)
def _recording(
    module: nn.Module, device: str, *kinds: tuple[torch.Size, torch.dtype]
) -> tuple[torch.cuda.CUDAGraph, list[Tensor], list[Tensor]]:
    """The graph, the tensors that it reads, and those that it writes."""
    slots = [torch.zeros(shape, dtype=dtype, device=device) for shape, dtype in kinds]
    graph, (stream, pool) = torch.cuda.CUDAGraph(), _studio(device)
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        module(*slots)  # the libraries set themselves up in a first pass, which cannot be recorded
    with torch.cuda.graph(graph, pool.id, stream, capture_error_mode="thread_local"):
        outputs = [output.float().contiguous() for output in module(*slots)]
    return graph, slots, outputs


@functools.cache
def _studio(device: str) -> tuple[Any, Any]:
    """The stream on which a device's passes are recorded, and their scratch memory."""
    return torch.cuda.Stream(device), torch.cuda.MemPool()


def _arrays(outputs: Iterable[Tensor]) -> list[Array]:
    return [output.float().cpu().numpy() for output in outputs]
