"""One frame iterator for video files, image folders, cameras and streams."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import count, groupby
from pathlib import Path
from urllib.parse import unquote

import cv2

from da_tracker.errors import TrackerError, without_secrets
from da_tracker.geometry import Array
from da_tracker.images import pages_of, read_pages
from da_tracker.inputs import as_frame
from da_tracker.levels import Levels
from da_tracker.video.decoding import of_video
from da_tracker.video.frames import DEFAULT_RATE, Frame, Frames, Moment, Skips, Source, compare, resized

STACK_SUFFIXES = {".tif", ".tiff"}
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".ppm", ".pgm", *STACK_SUFFIXES}
CAMERA_PATIENCE = 0.1
"""Seconds that a tracker may lag: someone is probably watching."""

# FFmpeg's other protocols, such as cache: and concat:, would read local files that an output could then replace.
_NETWORK_URL = re.compile(r"(https?|rtsps?|rtmp[est]{0,2}|s?rtp|srt|rist|tcp|tls|udp|udplite|mms[ht]|s?ftp)://", re.I)
_DECIMAL = r"(?<![\d.])\d+\.\d+(?!\.?\d)"


def open_source(name: str | os.PathLike[str]) -> Source:
    path, text = Path(name), os.fspath(name).strip()
    if not os.path.exists(path) and (local := re.match(r"file:(?://(?:localhost)?(?=/))?(.+)", text, re.I)):
        path = Path(local[1] if os.path.exists(local[1]) else unquote(local[1], errors="surrogateescape"))
    if os.path.isdir(path):
        return of_images(images_in(path))
    if os.path.exists(path):
        return of_images([path]) if path.suffix.lower() in STACK_SUFFIXES else of_video(path)
    if re.fullmatch(r"\d{1,9}", text):
        return _of_camera(int(text))
    if scheme := _NETWORK_URL.match(text):
        return of_video(scheme[0].lower() + text[scheme.end() :])
    raise TrackerError(
        f"{without_secrets(text)} does not exist: give a video file, an image folder, a camera index or a stream URL"
    )


def natural_order(path: Path, decimals: bool = False) -> list[str | Decimal]:
    """Sorts frame2 before Frame10, and with `decimals` t0.25 before t0.5."""
    parts = re.split(rf"({_DECIMAL}|\d+)" if decimals else r"(\d+)", str(path).casefold())
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)]


def files_in(folder: Path, suffixes: set[str]) -> list[Path]:
    """The visible files with one of these suffixes, in natural order."""
    files = [path for path in folder.iterdir() if path.suffix.lower() in suffixes and not path.name.startswith(".")]
    # Nobody writes the fraction .10 beside .9: there, what follows the point is a counter.
    tails = {number.partition(".")[2] for path in files for number in re.findall(_DECIMAL, path.stem)[-1:]}
    counters = len(set(map(len, tails))) > 1 and any(len(tail) > 1 and tail.endswith("0") for tail in tails)
    return sorted(files, key=lambda path: natural_order(Path(path.name), decimals=not counters))


def images_in(folder: Path) -> list[Path]:
    """The frames in a folder, or in a subfolder that data sets use. Beside numbered images, others are strays."""
    for candidate in (folder / "img", folder / "imgs", folder / "color", folder):
        if candidate.is_dir() and (images := files_in(candidate, IMAGE_SUFFIXES)):
            numbered = [image for image in images if re.search(r"\d", image.stem)]
            return numbered if 2 * len(numbered) > len(images) else images
    return []


def of_images(files: Sequence[Path]) -> Source:
    """Every page of a TIFF is a frame."""
    if not files:
        raise TrackerError(f"the folder holds no images ({' '.join(sorted(IMAGE_SUFFIXES))})")
    pages = [
        (path, page) for path in files for page in (pages_of(path) if path.suffix.lower() in STACK_SUFFIXES else [0])
    ]
    skips, shape = Skips(), list[int]()

    def pictures(first: int) -> Iterator[tuple[int, Array]]:
        for path, group in groupby(enumerate(pages[first - 1 :], first), key=lambda item: item[1][0]):
            waiting = {number: page for number, (_, page) in group}
            try:
                for number, pixels in zip(list(waiting), read_pages(path, list(waiting.values())), strict=True):
                    del waiting[number]
                    yield number, pixels
            except TrackerError as error:
                if 1 in waiting or len(pages) in waiting:
                    raise
                skips.report(min(waiting), max(waiting), str(error))

    def frames(start: Moment) -> Frames:
        levels = Levels()
        first = next((n for n in range(1, len(pages) + 1) if compare(n, _time_of(n), start) >= 0), len(pages) + 1)
        if first > 1 and not shape:
            next(frames(1))
        for number, pixels in pictures(first):
            shape[:] = shape or pixels.shape
            yield Frame(number, _time_of(number), resized(as_frame(pixels, levels), shape))

    return Source(frames, length=len(pages), files=files, count=lambda: len(pages))


def _time_of(image_number: int) -> float:
    return (image_number - 1) / float(DEFAULT_RATE)


def _of_camera(index: int) -> Source:
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # silent; the function moved after OpenCV 4.12
    camera = cv2.VideoCapture(index)
    if not camera.isOpened():
        raise TrackerError(f"camera {index} cannot be opened: check that it is connected and not in use")

    def frames(start: Moment) -> Frames:
        try:
            for number in count(1):
                if (pixels := camera.read()[1]) is None:
                    raise TrackerError(f"camera {index} stopped after {number - 1} frames")
                now = time.monotonic()
                if number == 1:
                    began, shape = now, pixels.shape
                if compare(number, now - began, start) >= 0:
                    yield Frame(number, now - began, resized(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), shape))
        finally:
            camera.release()

    rate = Fraction(max(camera.get(cv2.CAP_PROP_FPS), 0)).limit_denominator(1001) or DEFAULT_RATE
    return Source(frames, rate, patience=CAMERA_PATIENCE)
