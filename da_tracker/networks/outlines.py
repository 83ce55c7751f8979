"""Segment Anything (Kirillov et al., 2023) on a small patch, always asked about the box in its middle.

The model was trained at 1024 pixels, where one pass takes seconds. It works on a few tokens too, if they are presented
as the middle of such an image: with those positions, in the encoder and in the prompt.
"""

import math
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from da_tracker.networks.pretrained import Standardise, reading

_TRAINED_CELLS = 64
_ENCODER_HEADS, _DECODER_HEADS = 12, 8


class Weights(nn.Module):
    """A checkpoint as a tree of modules. Calling a leaf applies it as a linear layer."""

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        super().__init__()
        for name in dict.fromkeys(key.partition(".")[0] for key in tensors):
            below = {key[len(name) + 1 :]: value for key, value in tensors.items() if key.startswith(f"{name}.")}
            setattr(self, name, Weights(below) if below else nn.Parameter(tensors[name], requires_grad=False))

    def __getitem__(self, index: int) -> Any:
        return self.get_submodule(str(index))

    def forward(self: Any, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight, getattr(self, "bias", None))

    def normalise(self: Any, x: Tensor) -> Tensor:
        return functional.layer_norm(x, self.weight.shape, self.weight, self.bias, 1e-6)


class Encoder(nn.Module):
    """Patches to tokens (N, cells * cells, 256), through the first `depth` blocks."""

    def __init__(self, encoder: Any, cells: int, depth: int) -> None:
        super().__init__()
        self.cells, self.standardise = cells, Standardise()
        self.embed, self.neck = encoder.patch_embed.projection, encoder.neck
        blocks = [encoder.layers[index] for index in range(depth)]
        self.blocks: Any = nn.ModuleList(blocks)
        for layer in self.embed, self.neck.conv1:  # as matrix products, which run in 8 bits
            layer.weight.data = layer.weight.flatten(1)
        middle = slice((_TRAINED_CELLS - cells) // 2, (_TRAINED_CELLS + cells) // 2)
        self.positions = nn.Buffer(encoder.pos_embed[:, middle, middle].flatten(1, 2))
        steps = torch.arange(cells)[:, None] - torch.arange(cells)
        for block in blocks:
            for table in block.attn.rel_pos_h, block.attn.rel_pos_w:
                table.data = table[steps + len(table) // 2]

    def forward(self, patches: Tensor) -> Tensor:
        cells, neck = self.cells, self.neck
        pixels = self.standardise(patches).reshape(-1, 3, cells, 16, cells, 16).permute(0, 2, 4, 1, 3, 5)
        x = self.embed(pixels.reshape(-1, cells**2, 768)) + self.positions
        for block in self.blocks:
            x = x + self._attend(block.attn, block.layer_norm1.normalise(x))
            x = x + block.mlp.lin2(functional.gelu(block.mlp.lin1(block.layer_norm2.normalise(x))))
        x = neck.layer_norm1.normalise(neck.conv1(x)).transpose(1, 2).reshape(-1, 256, cells, cells)
        return neck.layer_norm2.normalise(functional.conv2d(x, neck.conv2.weight, padding=1).flatten(2).transpose(1, 2))

    def _attend(self, attention: Any, x: Tensor) -> Tensor:
        """Self-attention, with a bias for how many rows and columns lie between two tokens."""
        cells = self.cells
        q, k, v = attention.qkv(x).reshape(-1, cells**2, 3, _ENCODER_HEADS, 64).permute(2, 0, 3, 1, 4)
        grid = q.reshape(-1, _ENCODER_HEADS, cells, cells, 64)
        down = (attention.rel_pos_h @ grid.transpose(3, 4)).transpose(3, 4)  # a left factor escapes quantisation
        across = (attention.rel_pos_w @ grid.permute(0, 1, 3, 4, 2)).permute(0, 1, 4, 2, 3)
        bias = (down[..., None] + across[..., None, :]).reshape(-1, _ENCODER_HEADS, cells**2, cells**2)
        return attention.proj(((q @ k.transpose(2, 3) / 8 + bias).softmax(-1) @ v).transpose(1, 2).flatten(2))


class Decoder(nn.Module):
    """Tokens to three masks as logits (N, 3, 4 * cells, 4 * cells)."""

    def __init__(self, sam: Any, cells: int, context: float) -> None:
        super().__init__()
        self.cells, self.decoder = cells, sam.mask_decoder

        def encoded(points: Tensor) -> Tensor:
            angles = 4 * math.pi * cells / _TRAINED_CELLS * points @ sam.shared_image_embedding.positional_embedding
            return torch.cat([angles.sin(), angles.cos()], -1)

        centres, kinds = (torch.arange(cells) + 0.5) / cells - 0.5, sam.prompt_encoder.point_embed
        corners = encoded(torch.tensor([[-0.5, -0.5], [0.5, 0.5]]) / context)
        box = corners + torch.cat([kinds[2].weight, kinds[3].weight])
        self.prompt = nn.Buffer(torch.cat([self.decoder.iou_token.weight, self.decoder.mask_tokens.weight, box]))
        self.places = nn.Buffer(encoded(torch.cartesian_prod(centres, centres).flip(1)))
        self.no_mask = sam.prompt_encoder.no_mask_embed.weight

    def forward(self, image: Tensor) -> list[Tensor]:
        decoder, cells = self.decoder, self.cells
        tokens, image = self._converse(image + self.no_mask)
        x = _doubled(decoder.upscale_conv1, image.transpose(1, 2).reshape(-1, 256, cells, cells))
        x = functional.gelu(decoder.upscale_layer_norm.normalise(x.permute(0, 2, 3, 1))).permute(0, 3, 1, 2)
        x = functional.gelu(_doubled(decoder.upscale_conv2, x))
        readers = torch.stack([_head(decoder.output_hypernetworks_mlps[i], tokens[:, 1 + i]) for i in (1, 2, 3)], 1)
        return [(readers @ x.flatten(2)).reshape(-1, 3, 4 * cells, 4 * cells)]

    def _converse(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """The prompt's tokens and the image's attend to each other by turns."""
        transformer, prompt, places = self.decoder.transformer, self.prompt, self.places
        tokens = prompt.expand(image.shape[0], -1, -1)
        for index in 0, 1:
            layer, placed = transformer.layers[index], tokens + prompt if index else tokens
            heard = _attend(layer.self_attn, placed, placed, tokens)
            tokens = layer.layer_norm1.normalise(tokens + heard if index else heard)
            heard = _attend(layer.cross_attn_token_to_image, tokens + prompt, image + places, image)
            tokens = layer.layer_norm2.normalise(tokens + heard)
            tokens = layer.layer_norm3.normalise(tokens + layer.mlp.lin2(layer.mlp.lin1(tokens).relu()))
            heard = _attend(layer.cross_attn_image_to_token, image + places, tokens + prompt, tokens)
            image = layer.layer_norm4.normalise(image + heard)
        heard = _attend(transformer.final_attn_token_to_image, tokens + prompt, image + places, image)
        return transformer.layer_norm_final_attn.normalise(tokens + heard), image


def _attend(attention: Any, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    projected = attention.q_proj(queries), attention.k_proj(keys), attention.v_proj(values)
    q, k, v = (x.reshape(x.shape[0], x.shape[1], _DECODER_HEADS, -1).transpose(1, 2) for x in projected)
    return attention.out_proj(functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))


def _doubled(layer: Any, x: Tensor) -> Tensor:
    return functional.conv_transpose2d(x, layer.weight, layer.bias, stride=2)


def _head(head: Any, x: Tensor) -> Tensor:
    return head.proj_out(head.layers[0](head.proj_in(x).relu()).relu())


def build(model: str, path: Path, cells: int, depth: int, context: float) -> nn.Module:
    with reading(model, path):
        sam = Weights(load_file(path))
        return nn.Sequential(Encoder(sam.vision_encoder, cells, depth), Decoder(sam, cells, context))
