"""Other people's trackers behind `Tracker`'s `init` and `step`, with their published settings.

The networks are not part of this project. Put these files in one folder:

    lightfc       lightfc_w8a8_{backbone,tracking}_opset12.onnx   EDOGing/LightFC_Deploy, LightFC_web/quantized
    nanotrack-v3  nanotrack_{backbone,head}.onnx                  HonglinChu/SiamTrackers, NanoTrack/models
    nanotrack-v2  nanotrack_{backbone,head}_sim.onnx              the same
"""

import math
import os
from pathlib import Path

import cv2
import numpy as np

from da_tracker import Result, TrackerError
from da_tracker.geometry import Array, box_around, box_between, centre_of, edges_of, mean_side, size_of


def model_file(models: Path | None, name: str) -> str:
    if models is None or not (models / name).is_file():
        raise TrackerError(f"--models must name a folder with {name}: {Path(__file__).name} says where it is from")
    return str(models / name)


def session(model: str | bytes, threads: int):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def square(frame: Array, corner: Array, side: float, pixels: int, fill: tuple[float, ...]) -> Array:
    """A square of the frame, padded and resized in one pass."""
    step = side / pixels
    to_frame = np.c_[step * np.eye(2), corner + (step - 1) / 2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(frame, to_frame, (pixels, pixels), flags=flags, borderValue=fill)


def planes(patch: Array) -> Array:
    """(1, 3, H, W) floats."""
    return np.array([cv2.split(patch)], dtype=np.float32)


def result(box: Array, score: float) -> Result:
    return Result(tuple(box.tolist()), float(score), bool(score > 0.5), None)


class Peer:
    bgr = False
    """Whether it takes BGR frames. The caller converts them, outside the timing."""
    opencv_threads = 1
    """Beside ONNX Runtime's threads, OpenCV's own only get in the way."""


class LightFC(Peer):
    """Li et al., Lightweight Full-Convolutional Siamese Tracker (2024), with 8-bit convolutions."""

    TEMPLATE, SEARCH = (2.0, 128), (4.0, 256)  # box sides, pixels
    CELLS, LEAST_SIDE = 16, 2
    WINDOW = np.outer(*[np.hanning(CELLS + 2)[1:-1]] * 2)
    MEAN, SPREAD = 255 * np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]

    def __init__(self, models: Path | None, threads: int) -> None:
        self.backbone, self.head = (
            session(model_file(models, f"lightfc_w8a8_{part}_opset12.onnx"), threads)
            for part in ("backbone", "tracking")
        )

    def init(self, frame: Array, box: Array) -> Result:
        self.box = np.array(box, dtype=float)
        (self.template,) = self.backbone.run(None, {"template": self._view(frame, *self.TEMPLATE)[0]})
        return result(self.box, 1)

    def step(self, frame: Array) -> Result:
        view, side = self._view(frame, *self.SEARCH)
        scores, sizes, offsets = self.head.run(None, {"template_features": self.template, "search": view})
        row, column = divmod(int((scores * self.WINDOW).argmax()), self.CELLS)
        shift = (offsets[0, :, row, column] + (column, row)) / self.CELLS - 0.5
        edges = edges_of(box_around(centre_of(self.box) + side * shift, side * sizes[0, :, row, column]))
        start = edges[:2].clip(0, size_of(frame) - self.LEAST_SIDE)
        self.box = box_between(np.concatenate([start, edges[2:].clip(start + self.LEAST_SIDE, size_of(frame))]))
        return result(self.box, scores[0, 0, row, column])

    def _view(self, frame: Array, sides: float, pixels: int) -> tuple[Array, int]:
        side = math.ceil(sides * mean_side(self.box[2:]))
        view = planes(square(frame, np.round(centre_of(self.box) - side / 2), side, pixels, (0, 0, 0)))
        view -= self.MEAN
        view /= self.SPREAD
        return view, side


class NanoTrackV3(Peer):
    """Honglin Chu's NanoTrack, with the settings of its configv3.yaml."""

    bgr = True
    TEMPLATE, SEARCH, CELLS, STRIDE, LEAST_SIDE = 127, 255, 15, 16, 10
    WINDOW_WEIGHT, CHANGE_PENALTY, SIZE_RATE = 0.455, 0.138, 0.348
    WINDOW = np.outer(*[np.hanning(CELLS)] * 2).ravel()
    PLACES = STRIDE * (np.indices((CELLS, CELLS))[::-1].reshape(2, -1) - CELLS // 2)

    def __init__(self, models: Path | None, threads: int) -> None:
        import onnx

        backbone = model_file(models, "nanotrack_backbone.onnx")
        any_size = onnx.load(backbone)  # the file is fixed to the search crop, and the template is smaller
        for value in any_size.graph.input[0], any_size.graph.output[0]:
            for axis in 2, 3:
                value.type.tensor_type.shape.dim[axis].dim_param = f"{value.name}{axis}"
        self.template_backbone = session(any_size.SerializeToString(), 1)
        # One graph has one thread pool: two would spin against each other.
        head = onnx.compose.add_prefix(onnx.load(model_file(models, "nanotrack_head.onnx")), "head/")
        joined = onnx.compose.merge_models(onnx.load(backbone), head, [("output", "head/input2")])
        self.network = session(joined.SerializeToString(), threads)

    def init(self, frame: Array, box: Array) -> Result:
        box = np.array(box, dtype=float)
        self.centre, self.size, self.fill = centre_of(box) - 0.5, box[2:], cv2.mean(frame)
        (self.template,) = self.template_backbone.run(None, {"input": self._view(frame, self.TEMPLATE)})
        return result(box, 1)

    def step(self, frame: Array) -> Result:
        inputs = {"head/input1": self.template, "input": self._view(frame, self.SEARCH)}
        logits, reaches = self.network.run(None, inputs)
        scores = 1 / (1 + np.exp(logits[0, 0] - logits[0, 1]).ravel())
        before, after = reaches.reshape(2, 2, -1)  # from each place to the box's left and top, right and bottom
        sizes, step = before + after, self._with_context(self.size) / self.TEMPLATE
        ratios = [self._with_context(sizes) / self.TEMPLATE, sizes[0] / sizes[1] * self.size[1] / self.size[0]]
        change = np.exp(np.abs(np.log(ratios)).sum(0))
        steady = scores * np.exp(self.CHANGE_PENALTY * (1 - change))
        best = (steady + self.WINDOW_WEIGHT * (self.WINDOW - steady)).argmax()
        shift = self.PLACES[:, best] + (after[:, best] - before[:, best]) / 2
        size = self.size + self.SIZE_RATE * steady[best] * (step * sizes[:, best] - self.size)
        self.centre = (self.centre + step * shift).clip(0, size_of(frame))
        self.size = size.clip(self.LEAST_SIDE, size_of(frame))
        return result(box_around(self.centre, self.size), scores[best])

    def _view(self, frame: Array, pixels: int) -> Array:
        side = round(self._with_context(self.size) * pixels / self.TEMPLATE)
        return planes(square(frame, np.floor(self.centre - side / 2), side, pixels, self.fill))

    @staticmethod
    def _with_context(size: Array) -> Array:
        return np.sqrt((size + size.mean(0)).prod(0))


class NanoTrackV2(Peer):
    """OpenCV's TrackerNano, as it comes."""

    bgr = True

    def __init__(self, models: Path | None, threads: int) -> None:
        parameters = cv2.TrackerNano.Params()
        parameters.backbone = model_file(models, "nanotrack_backbone_sim.onnx")
        parameters.neckhead = model_file(models, "nanotrack_head_sim.onnx")
        self.tracker, self.opencv_threads = cv2.TrackerNano.create(parameters), threads

    def init(self, frame: Array, box: Array) -> Result:
        self.tracker.init(frame, [round(value) for value in box])
        return result(np.array(box, dtype=float), 1)

    def step(self, frame: Array) -> Result:
        box = self.tracker.update(frame)[1]
        return result(np.array(box, dtype=float), self.tracker.getTrackingScore())


PEERS = {"lightfc": LightFC, "nanotrack-v3": NanoTrackV3, "nanotrack-v2": NanoTrackV2}
