"""One frame iterator for video files, image folders, cameras and streams."""

import re
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

from da_tracker.errors import TrackerError
from da_tracker.geometry import Array
from da_tracker.inputs import read_image

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}
DEFAULT_RATE = Fraction(30)
STREAM_TIMEOUT = 15
"""Seconds without data before a stream counts as broken."""

Frames = Generator[Array, None, None]


@dataclass(frozen=True)
class Source:
    read: Callable[[int], Frames]
    """RGB frames, after skipping as many as it is given."""
    rate: Fraction = DEFAULT_RATE
    length: int | None = None
    live: bool = False
    files: Sequence[Path] = ()


def open_source(name: str | Path) -> Source:
    path = Path(name)
    if path.is_dir():
        return of_images(images_in(path))
    if path.exists():
        return _of_video(str(path.absolute()), files=[path])
    if str(name).isdigit():
        return _of_camera(int(str(name)))
    if re.match(r"\w+://", str(name)):
        return _of_video(str(name), files=[])
    raise TrackerError(f"{name} does not exist: give a video file, an image folder, a camera index or a stream URL")


def natural_order(path: Path) -> list[str | int]:
    """Sorts frame2 before Frame10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(path).casefold()))]


def files_in(folder: Path, suffixes: set[str]) -> list[Path]:
    """The visible files with one of these suffixes, in natural order."""
    files = [path for path in folder.iterdir() if path.suffix.lower() in suffixes and not path.name.startswith(".")]
    return sorted(files, key=natural_order)


def images_in(folder: Path) -> list[Path]:
    """The frames in a folder, or in its `img` or `color` subfolder. Beside numbered images, others are strays."""
    for candidate in (folder / "img", folder / "color", folder):
        if candidate.is_dir() and (images := files_in(candidate, IMAGE_SUFFIXES)):
            numbered = [image for image in images if re.search(r"\d", image.stem)]
            return numbered if 2 * len(numbered) > len(images) else images
    return []


def of_images(files: Sequence[Path]) -> Source:
    if not files:
        raise TrackerError(f"the folder holds no images ({' '.join(sorted(IMAGE_SUFFIXES))})")
    return Source(lambda skip: (read_image(path) for path in files[skip:]), length=len(files), files=files)


def _of_camera(index: int) -> Source:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    camera = cv2.VideoCapture(index)
    if not camera.isOpened():
        raise TrackerError(f"camera {index} cannot be opened: check that it is connected and not in use")

    def read(skip: int) -> Frames:
        count = 0
        try:
            while (frame := camera.read()[1]) is not None:
                if (count := count + 1) > skip:
                    yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
        finally:
            camera.release()
        raise TrackerError(f"camera {index} stopped after {count} frames")

    return Source(read, Fraction(camera.get(cv2.CAP_PROP_FPS)).limit_denominator(1001) or DEFAULT_RATE, live=True)


def _of_video(location: str, files: list[Path]) -> Source:
    name = str(files[0]) if files else re.sub(r"(?<=://)[^/]*@|\?.*", "", location)  # no passwords in messages
    try:
        container = av.open(location, timeout=None if files else STREAM_TIMEOUT)
    except av.FFmpegError as error:
        cause = "it is empty, truncated or no video" if isinstance(error, ValueError | EOFError) else error.strerror
        raise TrackerError(f"cannot open {name}: {cause} (0 frames were read)") from error
    if not container.streams.video:
        raise TrackerError(f"{name} holds no video")
    stream = container.streams.video[0]
    stream.codec_context.thread_type = "AUTO"
    stated = (stream.average_rate if stream.frames else None) or stream.guessed_rate or DEFAULT_RATE
    rate = Fraction(stated.numerator, stated.denominator)
    live = not files and container.duration is None
    return Source(partial(_decode, container, name, rate), rate, stream.frames or None, live, files)


def _decode(container: av.container.InputContainer, name: str, rate: Fraction, skip: int) -> Frames:
    stream, converter = container.streams.video[0], av.video.reformatter.VideoReformatter()
    count, packets, reached = 0, 0, 0.0
    with container:
        try:
            for packet in container.demux():
                if packet.pts is not None and packet.time_base:
                    reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                if packet.stream_index != stream.index:
                    continue
                packets += bool(packet.size) and not packet.is_corrupt
                for frame in stream.decode(packet):
                    if (count := count + 1) > skip:
                        pixels = converter.reformat(frame, format="rgb24").to_ndarray()
                        yield np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))
        except av.FFmpegError as error:
            raise TrackerError(f"{name} is truncated or broken ({error.strerror}): {count} frames were read") from error
        # A cut file often just ends, so compare with what its header promised.
        if stream.frames:
            cut = packets < stream.frames and reached < (stream.frames - 0.5) / rate
        else:
            cut = reached < (container.duration or 0) / av.time_base - 0.25 - 1 / rate
    if cut or not count:
        raise TrackerError(f"{name} is truncated: {count} frames were read")


def numbered(source: Source, first: int = 1, last: int | None = None) -> Generator[tuple[int, Array], None, None]:
    """Frames `first` to `last` with their numbers, which count from 1."""
    yield from enumerate(islice(source.read(first - 1), None if last is None else last - first + 1), first)
