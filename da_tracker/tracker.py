"""`Tracker`: the one place where input is checked and a name becomes an algorithm."""

import numbers
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from da_tracker import presets
from da_tracker.algorithms.contract import FOUND_ABOVE, Config, Start, Target
from da_tracker.errors import TrackerError
from da_tracker.geometry import Array, Box, bounds_of, filled
from da_tracker.inputs import ImageLike, as_frame, as_pixels, as_point, as_region
from da_tracker.levels import Levels
from da_tracker.provenance import result_name
from da_tracker.runtime import blas, devices
from da_tracker.runtime.loading import Runtime
from da_tracker.settings import changed


@dataclass(frozen=True)
class Result:
    box: Box
    """x, y, w, h. While the target is not found, this is the best guess."""
    score: float
    """How sure it is that the target is there, from 0 to 1."""
    found: bool
    mask: Array | None
    """With `masks=True`, a boolean array of the frame's size; empty while the target is not found."""


class Tracker:
    """Follows one object. It is a got10k tracker as it stands.

    `name` is one of fast, balanced, accurate, da, cavt and cnn-svm. `device` is auto, cpu, cuda or cuda:N.
    `weights` is a weight file, a folder or a bundle. Any other keyword changes one of the algorithm's settings.
    An image is an RGB array, a PIL image or a path.
    """

    is_deterministic = True

    def __init__(
        self,
        name: str = presets.DEFAULT,
        seed: int = 0,
        device: str = "auto",
        masks: bool = False,
        weights: str | os.PathLike[str] | None = None,
        **settings: object,
    ) -> None:
        if not isinstance(seed, numbers.Integral) or seed < 0:
            raise TrackerError(f"the seed must be a whole number from 0 up, not {seed!r}")
        self.config: Config = changed(presets.config_of(name), settings)
        self.seed: int = seed
        self.masks: bool = masks
        self.runtime: Runtime = Runtime(devices.resolve(str(device)), None if weights is None else os.fspath(weights))
        self.runtime.prepare(self.config.networks(masks))
        self.name = result_name(name, seed, device, masks, weights, **settings)
        self._target: Target | None = None
        self._shape: tuple[int, ...] = ()
        self._levels: Levels = Levels()

    @blas.one_thread()
    def init(self, image: ImageLike, box: Any) -> Result:
        """Start anew from x, y, w, h, a point x, y, a polygon's corners or a mask. Returns this frame's result."""
        frame = as_frame(image, levels := Levels())
        bounds, mask = self._region(box, frame)
        start = Start(frame, bounds, mask, self.masks, np.random.default_rng(self.seed))
        self._target = self.config.start(self.runtime, start)
        self._shape, self._levels = frame.shape[:2], levels
        return self._result(self._target, frame, bounds, 1.0, mask)

    @blas.one_thread()
    def step(self, image: ImageLike) -> Result:
        target, frame = self._next(image)
        estimate = target.step(frame)
        return self._result(target, frame, estimate.box, estimate.score)

    @blas.one_thread()
    def correct(self, image: ImageLike, box: Any) -> Result:
        """Move to a box that is known to be right, such as a detector's, and learn from it without forgetting."""
        target, frame = self._next(image)
        bounds, mask = self._region(box, frame)
        target.correct(frame, bounds, mask)
        return self._result(target, frame, bounds, 1.0, mask)

    @blas.one_thread()
    def outline(self, image: ImageLike, box: Any) -> Result:
        """The result for a known box, for the sake of its mask. Unlike `correct`, it leaves the track as it is."""
        target, frame = self._next(image)
        return self._result(target, frame, as_region(box, frame)[0], 1.0)

    def update(self, image: ImageLike) -> Box:
        """got10k's form of `step`."""
        return self.step(image).box

    def track(self, img_files: Iterable[ImageLike], box: Any, visualize: bool = False) -> tuple[Array, Array]:
        """got10k's whole run: boxes (N, 4) and the seconds (N,) that each frame took, decoding excluded."""
        boxes: list[Box] = []
        seconds = []
        for frame in map(as_pixels, img_files):
            began = time.perf_counter()
            boxes.append((self.step(frame) if boxes else self.init(frame, box)).box)
            seconds.append(time.perf_counter() - began)
            if visualize:
                from got10k.utils.viz import show_frame
                from PIL import Image

                show_frame(Image.fromarray(as_frame(frame)), np.array(boxes[-1]))
        return np.array(boxes), np.array(seconds)

    def _next(self, image: ImageLike) -> tuple[Target, Array]:
        if self._target is None:
            raise TrackerError("there is no target yet: call init(image, box) first")
        pixels = as_pixels(image)
        if pixels.shape[:2] != self._shape:
            now, before = (f"{shape[1]}x{shape[0]}" for shape in (pixels.shape, self._shape))
            raise TrackerError(f"the frame size changed from {before} to {now}: resize the frame, or start again")
        return self._target, as_frame(pixels, self._levels)

    def _region(self, region: Any, frame: Array) -> tuple[Array, Array | None]:
        if (point := as_point(region, frame)) is None:
            return as_region(region, frame)
        from da_tracker.clicks import mask_at

        if not (mask := mask_at(self.runtime, frame, point)).any():
            raise TrackerError(f"no object was found at {point[0]:g},{point[1]:g}: try another point, or give a box")
        return bounds_of(mask), mask

    def _result(self, target: Target, frame: Array, box: Array, score: float, mask: Array | None = None) -> Result:
        found = bool(score > FOUND_ABOVE)
        if not self.masks:
            mask = None
        elif not found:
            mask = np.zeros(frame.shape[:2], dtype=bool)
        elif mask is None:
            mask = target.mask(frame, box)
            mask = mask if mask.any() else filled(box, frame.shape)
        x, y, w, h = map(float, box)
        return Result((x, y, w, h), float(score), found, mask)
