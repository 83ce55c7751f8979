"""What the transformers are written with."""

from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional


class Weights(nn.Module):
    """A checkpoint as a tree of modules. Calling a leaf applies it as a linear layer."""

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        super().__init__()
        for name in dict.fromkeys(key.partition(".")[0] for key in tensors):
            below = {key[len(name) + 1 :]: value for key, value in tensors.items() if key.startswith(f"{name}.")}
            setattr(self, name, Weights(below) if below else nn.Parameter(tensors[name], requires_grad=False))

    @classmethod
    def read(cls, path: Path) -> Any:
        return cls(load_file(path))

    def __getitem__(self, index: int) -> Any:
        return self.get_submodule(str(index))

    def forward(self: Any, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight, getattr(self, "bias", None))

    def normalise(self: Any, x: Tensor) -> Tensor:
        return functional.layer_norm(x, self.weight.shape, self.weight, self.bias, 1e-6)

    def split(self: Any, names: str) -> None:
        """Make a linear layer that gives several things at once into one child for each letter of `names`."""
        for name, weight, bias in zip(names, self.weight.chunk(len(names)), self.bias.chunk(len(names)), strict=True):
            setattr(self, name, Weights({"weight": weight.clone(), "bias": bias.clone()}))


def attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
    """Multi-head attention on tokens (N, count, channels)."""
    q, k, v = (x.unflatten(2, (heads, -1)).transpose(1, 2) for x in (queries, keys, values))
    return functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
