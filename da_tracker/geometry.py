"""Boxes, and crops that map back to the frame.

Coordinates are continuous: pixel (0, 0) covers the square from (0, 0) to (1, 1).
A box is x, y, w, h; an array of boxes has those four on its last axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Box = tuple[float, float, float, float]

MIN_SIDE = 3.0
"""No estimate shrinks below this many pixels, unless the first box was thinner."""
_SPECK = 0.05
"""A piece of a mask is a speck if it has less than this share of the largest one's area."""
_BILINEAR_LOOKUP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_SERIAL_PIXELS = 20_000
"""OpenCV warps more than this on several threads, which then spin and slow the networks' passes by a tenth."""


def centre_of(boxes: Array) -> Array:
    return boxes[..., :2] + boxes[..., 2:] / 2


def box_around(centre: Array, size: Array) -> Array:
    return np.concatenate([centre - size / 2, size], axis=-1)


def scaled(box: Array, zoom: float) -> Array:
    """About its centre."""
    return box_around(centre_of(box), zoom * box[2:])


def edges_of(boxes: Array) -> Array:
    """Left, top, right, bottom."""
    return np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 2:]], axis=-1)


def box_between(edges: Array) -> Array:
    return np.concatenate([edges[:2], edges[2:] - edges[:2]])


def shift_between(box: Array, other: Array) -> Array:
    """How far each edge of `other` lies from the box's, in the box's sides."""
    return (edges_of(other) - edges_of(box)) / box[[2, 3, 2, 3]]


def shifted(box: Array, shift: Array) -> Array:
    """The inverse of `shift_between`."""
    return box_between(edges_of(box) + shift * box[[2, 3, 2, 3]])


def mean_side(size: Array) -> float:
    """The side of the square with the same area."""
    return float(np.sqrt(size[0] * size[1]))


def size_of(image: Array) -> Array:
    """Width and height."""
    return np.array(image.shape[1::-1], dtype=float)


def intersection(a: Array, b: Array) -> Array:
    low = np.maximum(a[..., :2], b[..., :2])
    high = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    return (high - low).clip(0).prod(-1)


def overlap(a: Array, b: Array) -> Array:
    """Intersection over union, broadcast over the leading axes."""
    shared = intersection(a, b)
    return shared / np.maximum(a[..., 2:].prod(-1) + b[..., 2:].prod(-1) - shared, 1e-12)


def confine(box: Array, frame_size: Array, first_size: Array) -> Array:
    """Keep the centre inside the frame, and each side between MIN_SIDE and the frame's (or the first box's)."""
    size = box[2:].clip(np.minimum(first_size, MIN_SIDE), np.maximum(first_size, frame_size))
    return box_around(centre_of(box).clip(0, frame_size), size)


def clipped(box: Array, frame_size: Array, first_size: Array, allowed: Array | None = None) -> Array:
    """The part of a box that lies in the frame, or no further out than the `allowed` box does."""
    limits = np.concatenate([np.zeros(2), frame_size])
    if allowed is not None:
        limits = np.concatenate([np.minimum(allowed[:2], 0), np.maximum(edges_of(allowed)[2:], frame_size)])
    least, edges = np.minimum(np.minimum(first_size, MIN_SIDE), frame_size), edges_of(box)
    low = np.minimum(np.maximum(edges[:2], limits[:2]), limits[2:] - least)
    return np.concatenate([low, np.maximum(np.minimum(edges[2:], limits[2:]) - low, least)])


def bounds_of(mask: Array) -> Array:
    """The tightest box around a boolean mask; all zeros if it is empty."""
    return np.array(cv2.boundingRect(mask.astype(np.uint8)), dtype=float)


def without_specks(mask: Array) -> Array:
    outlines = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if len(outlines) < 2:
        return mask
    areas = [cv2.contourArea(outline) + cv2.arcLength(outline, True) / 2 + 1 for outline in outlines]  # Pick's theorem
    specks = [outline for outline, area in zip(outlines, areas, strict=True) if area < _SPECK * max(areas)]
    return cv2.drawContours(mask.astype(np.uint8), specks, -1, (0,), cv2.FILLED).view(bool)


def filled(box: Array, frame_shape: tuple[int, ...]) -> Array:
    """A frame-sized mask of the pixels that the box touches."""
    mask = np.zeros(frame_shape[:2], dtype=bool)
    edges = edges_of(box).clip(0)
    mask[int(edges[1]) : int(np.ceil(edges[3])), int(edges[0]) : int(np.ceil(edges[2]))] = True
    return mask


def polygon_bounds(corners: Array) -> Array:
    """The tightest box around corners (N, 2)."""
    return box_between(np.concatenate([corners.min(0), corners.max(0)]))


def ramp(value: Any, low: float, high: float) -> Any:
    """0 up to `low`, and 1 from `high` on."""
    return np.minimum(np.maximum((value - low) / (high - low), 0), 1)


def cell_centres(count: int) -> Array:
    """Centres of `count` equal cells that span -0.5 to 0.5."""
    return (np.arange(count, dtype=np.float32) + 0.5) / count - 0.5


def resampled(image: Array, centre: Sequence[float], size: Sequence[float], pixels: tuple[int, int]) -> Array:
    """A rectangle of the image, sampled bilinearly at `pixels` across and down, with the border replicated."""
    (x, y), (width, height), (columns, rows) = centre, size, pixels
    across, down = width / columns, height / rows
    left, top = x - (width - across + 1) / 2, y - (height - down + 1) / 2
    patch, band = np.empty((rows, columns, *image.shape[2:]), image.dtype), max(_SERIAL_PIXELS // columns, 1)
    for row in range(0, rows, band):
        part, to_image = patch[row : row + band], np.array([[across, 0, left], [0, down, top + row * down]])
        cv2.warpAffine(image, to_image, part.shape[1::-1], part, _BILINEAR_LOOKUP, cv2.BORDER_REPLICATE)
    return patch


@dataclass(frozen=True)
class Crop:
    """A rectangle of the frame, seen as a square patch of `pixels` a side."""

    centre: Array
    size: Array
    pixels: int

    @property
    def box(self) -> Array:
        return box_around(self.centre, self.size)

    def cut(self, frame: Array) -> Array:
        """The patch, with the frame's border replicated. The cost does not depend on the frame's size."""
        # Bilinear sampling aliases when it shrinks a lot, so sample twice as finely and average.
        fine = 2 if self.size.max() > 1.5 * self.pixels else 1
        patch = resampled(frame, self.centre.tolist(), self.size.tolist(), (fine * self.pixels,) * 2)
        return patch if fine == 1 else cv2.resize(patch, (self.pixels,) * 2, interpolation=cv2.INTER_AREA)

    def to_patch(self, boxes: Array) -> Array:
        """Boxes in the frame, in the patch's pixels."""
        zoom = self.pixels / self.size
        return np.concatenate([(boxes[..., :2] - self.box[:2]) * zoom, boxes[..., 2:] * zoom], axis=-1)

    def to_frame(self, boxes: Array) -> Array:
        """Boxes in the patch's pixels, in the frame."""
        step = self.size / self.pixels
        return np.concatenate([boxes[..., :2] * step + self.box[:2], boxes[..., 2:] * step], axis=-1)

    def paste(self, values: Array, frame_shape: tuple[int, ...]) -> Array:
        """A frame-sized mask that is true where `values`, a map over this crop, exceeds one half."""
        mask = np.zeros(frame_shape[:2], dtype=bool)
        low = np.round(self.box[:2]).clip(0)
        high = np.minimum(np.round(self.box[:2] + self.size), frame_shape[1::-1])
        if (high > low).all():
            (left, top), (right, bottom), zoom = low.astype(int), high.astype(int), size_of(values) / self.size
            centre, size = ((low + high) / 2 - self.box[:2]) * zoom, (high - low) * zoom
            pasted = resampled(values.astype(np.float32), centre.tolist(), size.tolist(), (right - left, bottom - top))
            mask[top:bottom, left:right] = pasted > 0.5
        return mask
