"""Image files, as a viewer shows them and at their full depth."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext

import cv2
import numpy as np
from PIL import Image, ImageFile, ImageOps, ImageSequence, UnidentifiedImageError

from da_tracker.errors import TrackerError
from da_tracker.geometry import Array

MAX_FRAME_SIDE = 16384

_SUBFILE_TYPE, _THUMBNAIL = 254, 1
_limit_lock = threading.Lock()


def check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_FRAME_SIDE:
        raise TrackerError(f"the frame is {width}x{height}, past the limit of {MAX_FRAME_SIDE} a side: scale it down")


def pixels_of(image: Image.Image) -> Array:
    check_size(*image.size)
    try:
        return np.asarray(image if image.mode in ("RGB", "L", "F") or image.mode[0] == "I" else image.convert("RGB"))
    except (OSError, SyntaxError) as error:
        raise TrackerError(f"the image cannot be decoded: {error}") from error


def pages_of(path: str | os.PathLike[str]) -> list[int]:
    """A TIFF's pages, without its thumbnails. A page that is damaged ends the list: reading it will tell why."""
    pages, page = [], 0
    try:
        with _opened(path) as image:
            for view in ImageSequence.Iterator(image):
                pages += [page] * (not view.getexif().get(_SUBFILE_TYPE, 0) & _THUMBNAIL)
                page += 1
    except TrackerError:
        pages.append(page)
    return pages or [0]


def read_pages(path: str | os.PathLike[str], pages: Iterable[int]) -> Iterator[Array]:
    with _opened(path) as image:
        for page in pages:
            image.seek(page)
            check_size(*image.size)
            if image.mode.startswith("RGB") and ";16" in str(image.tile[:1]):  # Pillow would keep the top bytes
                yield _deep_colour(path, page)
                continue
            with _our_limit() if image.width * image.height > (Image.MAX_IMAGE_PIXELS or np.inf) else nullcontext():
                image.load()
            ImageOps.exif_transpose(image, in_place=True)
            yield pixels_of(image)


def _deep_colour(path: str | os.PathLike[str], page: int) -> Array:
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
    _, pictures = cv2.imdecodemulti(np.memmap(path, mode="r"), flags, range=(page, page + 1))
    if not pictures:
        raise TrackerError("it is damaged")
    return pictures[0][..., ::-1]


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[ImageFile.ImageFile]:
    try:
        with _our_limit():
            image = Image.open(path)
        with image:
            yield image
    except (UnidentifiedImageError, Image.DecompressionBombError) as error:
        raise TrackerError(f"cannot read the image {path}: it is damaged, too large or no image") from error
    except (OSError, SyntaxError, EOFError, ValueError, TypeError) as error:  # Pillow raises all of these on damage
        raise TrackerError(f"cannot read the image {path}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def _our_limit() -> Iterator[None]:
    """Pillow's guard against huge images is a global, and lower than our limit. It is raised only for a moment."""
    with _limit_lock:
        before = Image.MAX_IMAGE_PIXELS
        Image.MAX_IMAGE_PIXELS = before and max(before, MAX_FRAME_SIDE**2)
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = before
