"""The program that turns blueprints into ONNX graphs. `graphs.py` runs it in a process of its own."""

import pickle
import sys
from pathlib import Path

import torch
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_dynamic, quantize_static

from da_tracker.errors import TrackerError
from da_tracker.geometry import Array
from da_tracker.runtime.blueprint import Blueprint
from da_tracker.runtime.building import build

_OPSET = 23  # the first with attention as one operator
_ANY_PATCHES = 2, 224, 192, 3


class _Batch(CalibrationDataReader):
    """Convolutions are fast in 8 bits only with fixed ranges. This input sets them."""

    def __init__(self, inputs: dict[str, Array]) -> None:
        self.left = iter([inputs])

    def get_next(self) -> dict[str, Array] | None:
        return next(self.left, None)


def export(blueprint: Blueprint, weight_file: Path | None, path: Path) -> None:
    shapes = [(1, *shape) for shape in blueprint.inputs] or [_ANY_PATCHES]
    examples = tuple(torch.zeros(shape, dtype=torch.uint8 if shape[-1] == 3 else torch.float32) for shape in shapes)
    free_axes = None if blueprint.inputs else [dict.fromkeys(range(3), torch.export.Dim.DYNAMIC)]
    module = build(blueprint, weight_file)
    program = torch.onnx.export(module, examples, dynamo=True, dynamic_shapes=free_axes, opset_version=_OPSET)
    assert program is not None
    graph = program.model_proto
    del graph.graph.value_info[:]  # the quantiser transposes weights, and would trip over their old shapes
    for node in graph.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    # 7-bit weights, because AVX2's 8-bit products saturate
    if blueprint.int8 and callable(calibration := getattr(module, "calibration", None)):
        quantize_static(
            graph,
            path,
            _Batch({graph.graph.input[0].name: calibration()}),
            QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
            per_channel=True,
            reduce_range=True,
            activation_type=QuantType.QUInt8,
        )
    elif blueprint.int8:
        quantize_dynamic(graph, path, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
    else:
        path.write_bytes(graph.SerializeToString())


if __name__ == "__main__":
    try:
        for job in pickle.load(sys.stdin.buffer):
            export(*job)
    except TrackerError as error:
        sys.exit(str(error))
