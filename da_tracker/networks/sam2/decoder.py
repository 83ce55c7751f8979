"""The mask decoder, prompted by a box or a click."""

import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from da_tracker.networks.layers import Weights, attend
from da_tracker.networks.sam2.grid import TRAINED_CELLS, nested, places

_HEADS = 8
_MASKS = 4
_KINDS = {"click": [1], "box": [2, 3]}


class Decoder(nn.Module):
    """The encoder's tokens and a prompt's (N, P, 256) to four readings of the object.

    They are masks as log-odds (N, 4, 4 * cells, 4 * cells), their predicted IoU (N, 4), their object pointers
    (N, 4, 256), and the log-odds (N, 1) that the object is there at all.
    """

    def __init__(self, sam: Any, cells: int) -> None:
        super().__init__()
        self.cells, self.decoder, self.to_pointer = cells, sam.mask_decoder, sam.object_pointer_proj
        self.basis, self.no_mask = sam.shared_image_embedding.positional_embedding, sam.prompt_encoder.no_mask_embed
        self.no_point = sam.prompt_encoder.not_a_point_embed.weight
        asked = self.decoder.obj_score_token, self.decoder.iou_token, self.decoder.mask_tokens
        self.questions = nn.Buffer(torch.cat([token.weight for token in asked]))
        self.places = nn.Buffer(self.encoded((places(cells) + 0.5) / TRAINED_CELLS - 0.5))
        self.rows = nn.Buffer(nested(4 * cells, 3).argsort())
        for layer in self.decoder.upscale_conv1, self.decoder.upscale_conv2:  # each token becomes four
            layer.weight.data, layer.bias.data = layer.weight.permute(2, 3, 1, 0).flatten(0, 2), layer.bias.tile(4)

    def encoded(self, points: Tensor) -> Tensor:
        """Points are x, y from the trained image's centre, in shares of its side."""
        angles = 4 * math.pi * (points[..., None] * self.basis).sum(-2)
        return torch.cat([angles.sin(), angles.cos()], -1)

    def forward(self, image: Tensor, fine: Tensor, finest: Tensor, prompt: Tensor) -> list[Tensor]:
        decoder, count = self.decoder, len(image)
        prompt = torch.cat([self.questions.expand(count, -1, -1), prompt, self.no_point.expand(count, -1, -1)], 1)
        tokens, image = self._converse(prompt, image + self.no_mask.weight)
        x = decoder.upscale_layer_norm.normalise(decoder.upscale_conv1(image).reshape(fine.shape) + fine)
        x = functional.gelu(decoder.upscale_conv2(functional.gelu(x)).reshape(finest.shape) + finest)
        readers = [_head(decoder.output_hypernetworks_mlps[index], tokens[:, 2 + index]) for index in range(_MASKS)]
        masks = (torch.stack(readers, 1) @ x.mT).index_select(2, self.rows).unflatten(2, (4 * self.cells, -1))
        quality = _head(decoder.iou_prediction_head, tokens[:, 1]).sigmoid()
        pointers = _head(self.to_pointer, tokens[:, 2 : 2 + _MASKS])
        return [masks, quality, pointers, _head(decoder.pred_obj_score_head, tokens[:, 0])]

    def _converse(self, prompt: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
        """The prompt's tokens and the image's attend to each other by turns."""
        transformer, tokens = self.decoder.transformer, prompt
        for index in 0, 1:
            layer, asking, placed = transformer.layers[index], tokens + prompt if index else tokens, image + self.places
            heard = _attend(layer.self_attn, asking, asking, tokens)
            tokens = layer.layer_norm1.normalise(tokens + heard if index else heard)
            heard = _attend(layer.cross_attn_token_to_image, tokens + prompt, placed, image)
            tokens = layer.layer_norm2.normalise(tokens + heard)
            tokens = layer.layer_norm3.normalise(tokens + layer.mlp.proj_out(layer.mlp.proj_in(tokens).relu()))
            heard = _attend(layer.cross_attn_image_to_token, placed, tokens + prompt, tokens)
            image = layer.layer_norm4.normalise(image + heard)
        heard = _attend(transformer.final_attn_token_to_image, tokens + prompt, image + self.places, image)
        return transformer.layer_norm_final_attn.normalise(tokens + heard), image


class Prompted(nn.Module):
    """The decoder on a frame without memory. Points (N, P, 2) are x, y, with the patch spanning -0.5 to 0.5."""

    def __init__(self, sam: Any, cells: int, prompt: str) -> None:
        super().__init__()
        self.decoder, self.no_memory = Decoder(sam, cells), sam.no_memory_embedding
        self.kinds = nn.Buffer(sam.prompt_encoder.point_embed.weight[_KINDS[prompt]])

    def forward(self, image: Tensor, fine: Tensor, finest: Tensor, points: Tensor) -> list[Tensor]:
        prompt = self.decoder.encoded(points * (self.decoder.cells / TRAINED_CELLS)) + self.kinds
        return self.decoder(image + self.no_memory, fine, finest, prompt)


def _attend(attention: Any, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    return attention.o_proj(attend(attention.q_proj(queries), attention.k_proj(keys), attention.v_proj(values), _HEADS))


def _head(head: Any, x: Tensor) -> Tensor:
    return head.proj_out(head.layers[0](head.proj_in(x).relu()).relu())


def build(model: str, path: Path, cells: int, prompt: str) -> nn.Module:
    return Prompted(Weights.read(path), cells, prompt)
