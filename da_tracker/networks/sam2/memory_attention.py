"""The mask decoder, prompted by memories of earlier frames."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from da_tracker.networks.layers import Weights, attend
from da_tracker.networks.sam2.decoder import Decoder
from da_tracker.networks.sam2.grid import frequencies, places, sine_codes

_LAYERS = 4
_POINTER_TOKENS = 4
_OLDEST_POINTER = 15


class Conditioned(nn.Module):
    """Takes the encoder's tokens and memories (N, slots, cells * cells + 4, 64), and answers as `Decoder` does.

    The first slot is a frame whose object was given. The others follow from the newest to the oldest.
    """

    def __init__(self, sam: Any, cells: int, slots: int) -> None:
        super().__init__()
        self.decoder, self.attention = Decoder(sam, cells), sam.memory_attention
        self.places = nn.Buffer(0.1 * sine_codes(cells, 256))
        ages = torch.arange(slots)
        of_maps = sam.memory_temporal_positional_encoding[(ages - 1).clamp(min=-1), 0] + sine_codes(cells, 64)
        angles = torch.where(ages > 0, ages / _OLDEST_POINTER, 1)[:, None] * frequencies(64).repeat_interleave(2)
        of_pointers = sam.temporal_positional_encoding_projection_layer(torch.cat([angles.sin(), angles.cos()], 1))
        self.codes = nn.Buffer(torch.cat([of_maps, of_pointers[:, None].expand(-1, _POINTER_TOKENS, -1)], 1))
        turns = (places(cells)[..., None] * frequencies(64)).flatten(1)
        self.own_turn, self.memory_turn = (
            Turn(turns),
            Turn(functional.pad(turns, (0, 0, 0, _POINTER_TOKENS)).tile(slots, 1)),
        )
        pairs_apart = torch.arange(256).reshape(-1, 2).T.flatten()
        for index in range(_LAYERS):
            own, cross = self.attention.layers[index].self_attn, self.attention.layers[index].cross_attn_image
            for layer in own.q_proj, own.k_proj, cross.q_proj, cross.k_proj:
                layer.weight.data, layer.bias.data = layer.weight[pairs_apart], layer.bias[pairs_apart]
            # Memories have few channels, so it is cheaper to project the values after attending.
            cross.o_proj.bias.data = cross.o_proj(cross.v_proj.bias)
            cross.o_proj.weight.data = cross.o_proj.weight @ cross.v_proj.weight

    def forward(self, image: Tensor, fine: Tensor, finest: Tensor, memories: Tensor) -> list[Tensor]:
        x, keys, values = image + self.places, (memories + self.codes).flatten(1, 2), memories.flatten(1, 2)
        for index in range(_LAYERS):
            layer = self.attention.layers[index]
            own, cross, normal = layer.self_attn, layer.cross_attn_image, layer.layer_norm1.normalise(x)
            q, k = self.own_turn(own.q_proj(normal)), self.own_turn(own.k_proj(normal))
            x = x + own.o_proj(attend(q, k, own.v_proj(normal), 1))
            q, k = self.own_turn(cross.q_proj(layer.layer_norm2.normalise(x))), self.memory_turn(cross.k_proj(keys))
            x = x + cross.o_proj(attend(q, k, values, 1))
            x = x + layer.linear2(layer.linear1(layer.layer_norm3.normalise(x)).relu())
        no_prompt = self.decoder.no_point.expand(len(x), -1, -1)
        return self.decoder(self.attention.layer_norm.normalise(x), fine, finest, no_prompt)


class Turn(nn.Module):
    """Rotary positions, for tokens whose channel pairs lie half of the channels apart."""

    def __init__(self, angles: Tensor) -> None:
        super().__init__()
        self.cosines = nn.Buffer(angles.cos().tile(2))
        self.sines = nn.Buffer(torch.cat([-angles.sin(), angles.sin()], 1))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.cosines + torch.cat(x.chunk(2, -1)[::-1], -1) * self.sines


def build(model: str, path: Path, cells: int, slots: int) -> nn.Module:
    return Conditioned(Weights.read(path), cells, slots)
