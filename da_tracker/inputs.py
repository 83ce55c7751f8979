"""Images and regions as callers give them, checked and brought to one form."""

import os
from typing import Any

import cv2
import numpy as np
from PIL import Image

from da_tracker.errors import TrackerError
from da_tracker.geometry import Array, bounds_of, intersection, polygon_bounds, size_of
from da_tracker.images import check_size, pixels_of, read_pages
from da_tracker.levels import Levels

MAX_BOX_OVERHANG = 10
"""A box may be this many times as wide or as tall as the frame."""

ImageLike = Array | Image.Image | str | os.PathLike[str]


def as_frame(image: ImageLike, levels: Levels | None = None) -> Array:
    """A contiguous RGB uint8 array (H, W, 3). It may share the caller's memory, so nothing may write to it.

    Deep frames are stretched. Those of one clip share `levels`, which keeps their brightness steady.
    """
    pixels = np.atleast_3d(as_pixels(image))
    if pixels.dtype.kind == "f":
        pixels = np.rint(pixels * 255).astype(np.uint8)
    elif pixels.dtype != np.uint8:
        pixels = (levels or Levels()).stretch(pixels[..., : 1 if pixels.shape[2] < 3 else 3])
    if pixels.shape[2] < 3:
        return cv2.cvtColor(np.ascontiguousarray(pixels[..., 0]), cv2.COLOR_GRAY2RGB)
    pixels = np.ascontiguousarray(pixels)
    return pixels if pixels.shape[2] == 3 else cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)


def as_pixels(image: ImageLike) -> Array:
    """A checked array, with the depth and the channels that it came with."""
    if isinstance(image, str | os.PathLike):
        (image,) = read_pages(image, [0])
    if isinstance(image, Image.Image):
        image = pixels_of(image)
    if not isinstance(image, np.ndarray):
        raise TrackerError(f"an image must be an RGB array, a PIL image or a path, not {type(image).__name__}")
    if image.ndim not in (2, 3) or image.size == 0 or (image.ndim == 3 and image.shape[2] > 4):
        raise TrackerError(f"an image must have the shape (height, width) or (height, width, 3), not {image.shape}")
    check_size(*image.shape[1::-1])
    deep = image.dtype.kind in "iu" and image.dtype.itemsize in (2, 4)
    if image.dtype == np.uint8 or deep or (image.dtype.kind == "f" and image.min() >= 0 and image.max() <= 1):
        return image
    raise TrackerError(
        f"an image must be uint8, 16- or 32-bit integers or floats from 0 to 1; this one is {image.dtype}: convert it"
    )


def as_point(region: Any, frame: Array) -> Array | None:
    """x, y within the frame, or None for a region of any other form."""
    try:
        point = np.array(region, dtype=float) if len(region) == 2 else None
    except TypeError, ValueError:
        return None
    if point is None or point.shape != (2,):
        return None
    if not ((point >= 0) & (point < size_of(frame))).all():
        raise TrackerError(
            f"the point {point[0]:g},{point[1]:g} is outside the {frame.shape[1]}x{frame.shape[0]} frame"
        )
    return point


def as_region(region: Any, frame: Array) -> tuple[Array, Array | None]:
    """The box, and the mask if there is one, of x, y, w, h, of a polygon's corners or of a frame-sized mask."""
    try:
        values = np.array(region, dtype=float)
    except TypeError, ValueError:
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
    if (box[2:] < 1).all() or ((box <= 1).all() and (box % 1).any()):
        raise TrackerError(
            f"the box {text} is under a pixel: give pixels, not fractions of the {size[0]:.0f}x{size[1]:.0f} frame"
        )
    if intersection(box, np.r_[0, 0, size]) <= 0:
        raise TrackerError(f"the box {text} lies wholly outside the {size[0]:.0f}x{size[1]:.0f} frame")
    if (box[2:] > MAX_BOX_OVERHANG * size).any():
        raise TrackerError(f"the box {text} is over {MAX_BOX_OVERHANG} times the {size[0]:.0f}x{size[1]:.0f} frame")
    return box


def _brief(value: object) -> str:
    return " ".join(repr(value).split())[:80]
