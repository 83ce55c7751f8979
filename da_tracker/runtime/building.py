"""A blueprint as a torch module."""

from importlib import import_module
from pathlib import Path

import torch
from safetensors import SafetensorError

from da_tracker.errors import TrackerError
from da_tracker.runtime.blueprint import Blueprint


def build(blueprint: Blueprint, weight_file: Path | None, device: str = "cpu") -> torch.nn.Module:
    builder = import_module(f"da_tracker.networks.{blueprint.module}").build
    # Constructors draw from the global generator, which is the caller's.
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.no_grad():
        try:
            module: torch.nn.Module = builder(blueprint.model, weight_file, **dict(blueprint.options))
        except (SafetensorError, RuntimeError, OSError, AttributeError) as error:
            raise TrackerError(
                f"{weight_file} is damaged or holds another model than {blueprint.model}: delete or replace it"
            ) from error
        return module.eval().requires_grad_(False).to(device, torch.float32)
