"""Images and regions as callers give them, checked and brought to one form."""

import os
from typing import Any

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from da_tracker.errors import TrackerError
from da_tracker.geometry import Array, bounds_of, intersection, polygon_bounds, size_of

MAX_FRAME_SIDE = 16384
MAX_BOX_OVERHANG = 10
"""A box may be this many times as wide or as tall as the frame."""

ImageLike = Array | Image.Image | str | os.PathLike[str]


def as_frame(image: ImageLike) -> Array:
    """A contiguous RGB uint8 array (H, W, 3). It may share the caller's memory, so nothing may write to it."""
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    if isinstance(image, Image.Image):
        image = _pixels_of(image)
    if not isinstance(image, np.ndarray):
        raise TrackerError(f"an image must be an RGB array, a PIL image or a path, not {type(image).__name__}")
    if image.ndim not in (2, 3) or image.size == 0 or (image.ndim == 3 and image.shape[2] > 4):
        raise TrackerError(f"an image must have the shape (height, width) or (height, width, 3), not {image.shape}")
    _check_size(*image.shape[1::-1])
    pixels = np.atleast_3d(_as_bytes(image))
    if pixels.shape[2] < 3:
        return cv2.cvtColor(np.ascontiguousarray(pixels[..., 0]), cv2.COLOR_GRAY2RGB)
    pixels = np.ascontiguousarray(pixels)
    return pixels if pixels.shape[2] == 3 else cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)


def read_image(path: str | os.PathLike[str]) -> Array:
    try:
        with Image.open(path) as image:
            return as_frame(image)
    except (UnidentifiedImageError, Image.DecompressionBombError) as error:
        raise TrackerError(f"cannot read the image {path}: it is damaged, too large or no image") from error
    except (OSError, TrackerError) as error:
        raise TrackerError(f"cannot read the image {path}: {getattr(error, 'strerror', None) or error}") from error


def as_region(region: Any, frame: Array) -> tuple[Array, Array | None]:
    """The box, and the mask if there is one, of x, y, w, h, of a polygon's corners or of a frame-sized mask."""
    try:
        values = np.array(region, dtype=float)
    except (TypeError, ValueError):
        raise TrackerError(f"the box must be four numbers x, y, w, h, not {_brief(region)}") from None
    if not np.isfinite(values).all():
        raise TrackerError(f"the box must be finite, not {_brief(values.tolist())}")
    if values.shape == frame.shape[:2] and values.shape != (1, 4):
        if not values.any():
            raise TrackerError("the mask is empty: mark the target's pixels")
        return bounds_of(values != 0), values != 0
    if values.shape in ((4,), (1, 4)):
        return _checked_box(values.ravel(), frame), None
    if values.size >= 6 and (values.shape[-1] == 2 or (values.ndim == 1 and values.size % 2 == 0)):
        corners = values.reshape(-1, 2)
        box = _checked_box(polygon_bounds(corners), frame)
        mask = cv2.fillPoly(np.zeros(frame.shape[:2], np.uint8), [np.round(corners - 0.5).astype(np.int32)], (1,)) > 0
        return box, mask if mask.any() else None
    raise TrackerError(
        f"a region of shape {values.shape} is neither x, y, w, h, nor a polygon's corners, "
        f"nor a mask of the frame's shape {frame.shape[:2]}"
    )


def _checked_box(box: Array, frame: Array) -> Array:
    size, text = size_of(frame), ",".join(f"{value:g}" for value in box)
    if (box[2:] < 0.01).any():
        raise TrackerError(f"the box {text} is empty: its width and height must be positive (the order is x,y,w,h)")
    if intersection(box, np.r_[0, 0, size]) <= 0:
        raise TrackerError(f"the box {text} lies wholly outside the {size[0]:.0f}x{size[1]:.0f} frame")
    if (box[2:] > MAX_BOX_OVERHANG * size).any():
        raise TrackerError(f"the box {text} is over {MAX_BOX_OVERHANG} times the {size[0]:.0f}x{size[1]:.0f} frame")
    return box


def _check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_FRAME_SIDE:
        raise TrackerError(f"the frame is {width}x{height}, past the limit of {MAX_FRAME_SIDE} a side: scale it down")


def _pixels_of(image: Image.Image) -> Array:
    _check_size(*image.size)
    try:
        if image.mode.startswith("I"):
            return np.asarray(image).clip(0, 65535).astype(np.uint16)
        return np.asarray(image if image.mode in ("RGB", "L", "F") else image.convert("RGB"))
    except (OSError, SyntaxError) as error:
        raise TrackerError(f"the image cannot be decoded: {error}") from error


def _as_bytes(image: Array) -> Array:
    if image.dtype == np.uint8:
        return image
    if image.dtype.kind == "u" and image.dtype.itemsize == 2:
        return (image >> 8).astype(np.uint8)
    if image.dtype.kind == "f" and image.min() >= 0 and image.max() <= 1:
        return np.rint(image * 255).astype(np.uint8)
    raise TrackerError(f"an image must be uint8, uint16 or floats from 0 to 1; this one is {image.dtype}: convert it")


def _brief(value: object) -> str:
    return " ".join(repr(value).split())[:80]
