"""A torch module as an ONNX graph."""

import logging
import tempfile
import warnings
from pathlib import Path

import torch
from onnxruntime.quantization import quantize_dynamic


def to_onnx(module: torch.nn.Module, pixels: int, int8: bool) -> bytes:
    example = torch.zeros(1, pixels, pixels, 3, dtype=torch.uint8)
    free_axes = {"patches": {0: "batch", 1: "height", 2: "width"}}
    quiet = logging.NullHandler()  # the quantiser logs advice to the root logger, which would then configure itself
    logging.root.addHandler(quiet)
    try:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            path = Path(folder, "network.onnx")
            torch.onnx.export(
                module,
                (example,),
                path,
                input_names=["patches"],
                dynamic_axes=free_axes,
                opset_version=20,
                dynamo=False,
            )
            if int8:  # 7-bit weights, because AVX2's 8-bit products saturate
                quantize_dynamic(path, path, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
            return path.read_bytes()
    finally:
        logging.root.removeHandler(quiet)
