"""Results drawn on frames, and the H.264 video of them."""

from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np

from da_tracker.errors import TrackerError
from da_tracker.geometry import Array, edges_of
from da_tracker.tracker import Result
from da_tracker.video.frames import TIME_SLACK

_COLOURS = [(0, 230, 118), (255, 196, 0), (41, 182, 246), (255, 64, 129), (179, 136, 255), (255, 110, 64)]
_LOST = (160, 160, 160)
_CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
_TICKS_PER_FRAME = 1000


def check_video_name(path: Path) -> None:
    if path.suffix.lower() not in _CONTAINERS:
        raise TrackerError(f"cannot write H.264 to {path}: end the name in .mp4, .mov or .mkv")


def draw(frame: Array, results: Mapping[int, Result]) -> Array:
    picture = frame.copy()
    thickness = max(2, round(max(frame.shape) / 640))
    for target, result in results.items():
        colour = _COLOURS[(target - 1) % len(_COLOURS)] if result.found else _LOST
        if result.mask is not None:
            picture[result.mask] = picture[result.mask] // 2 + np.array(colour, np.uint8) // 2
        left, top, right, bottom = map(round, edges_of(np.array(result.box)))
        cv2.rectangle(picture, (left, top), (right, bottom), colour, thickness)
        label = f"{target}: {result.score:.2f}" if result.found else f"{target}: lost"
        corner = max(left, 0), max(top - 3 * thickness, 8 * thickness)
        cv2.putText(
            picture, label, corner, cv2.FONT_HERSHEY_SIMPLEX, thickness / 4, colour, thickness // 2, cv2.LINE_AA
        )
    return picture


class OverlayWriter:
    """Draws and encodes on a thread of its own. Frames keep their times, or else come at `rate`."""

    def __init__(self, path: Path, rate: Fraction, pixel_aspect: Fraction = Fraction(1)) -> None:
        self._file = path.open("wb", buffering=0)
        # Fragments keep the file playable even if the process is killed.
        fragments = {"movflags": "frag_keyframe+empty_moov+default_base_moof"} if path.suffix.lower() != ".mkv" else {}
        # PyAV would encode the file's name as UTF-8, which not every name is.
        nameless = SimpleNamespace(write=self._file.write, seek=self._file.seek, tell=self._file.tell)
        self._container = av.open(nameless, "w", _CONTAINERS[path.suffix.lower()], fragments)
        self._rate = rate.limit_denominator(1001)
        self._stream = self._container.add_stream(
            "libx264", self._rate, {"preset": "ultrafast", "crf": "21", "g": "60"}
        )
        self._stream.codec_context.pix_fmt = "yuv420p"
        self._stream.codec_context.colorspace = 6  # BT.601, which OpenCV's conversion uses
        self._stream.codec_context.sample_aspect_ratio = pixel_aspect
        self._stream.codec_context.time_base = self._tick = 1 / self._rate / _TICKS_PER_FRAME
        self._first: float | None = None
        self._pts = -1
        self._worker = ThreadPoolExecutor(1)
        self._pending: Future[None] | None = None

    def write(self, number: int, frame: Array, results: Mapping[int, Result], time: float | None = None) -> None:
        self._finish_pending()
        self._pending = self._worker.submit(
            self._encode, float(number / self._rate) if time is None else time, frame, results
        )

    def close(self) -> None:
        with self._file, self._container, self._worker:
            self._finish_pending()
            if self._first is not None:
                self._container.mux(self._stream.encode())

    def _finish_pending(self) -> None:
        """A failure is raised again on every call, because FFmpeg crashes if it is given more after one."""
        if self._pending:
            self._pending.result()

    def _encode(self, time: float, frame: Array, results: Mapping[int, Result]) -> None:
        picture = draw(frame, results)
        height, width = picture.shape[:2]
        if height % 2 or width % 2:  # browsers need 4:2:0, and that needs even sides
            picture = cv2.copyMakeBorder(picture, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        if self._first is None:
            self._first = time
            self._stream.codec_context.height, self._stream.codec_context.width = picture.shape[:2]
        planes: Array = cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420)
        encoded = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        time -= self._first
        steady = round(time * self._rate) / self._rate
        self._pts = max(round((steady if abs(time - steady) < TIME_SLACK else time) / self._tick), self._pts + 1)
        encoded.pts, encoded.time_base, encoded.duration = self._pts, self._tick, _TICKS_PER_FRAME
        self._container.mux(self._stream.encode(encoded))
