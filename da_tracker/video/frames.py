"""What every source offers: frames with their true numbers and times."""

import logging
import re
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import timedelta
from fractions import Fraction
from pathlib import Path

import cv2

from da_tracker.errors import TrackerError
from da_tracker.geometry import Array

DEFAULT_RATE = Fraction(30)
TIME_SLACK = 0.001
"""Seconds within which two times are the same: result files and Matroska both round to this."""
REVERSAL_BYTES, REVERSAL_FRAMES = 128 << 20, 250
"""Video decodes forwards only, so going backwards holds a piece of it in memory: no more than these."""

Moment = int | timedelta
"""A frame's number, or a time since the first frame."""


@dataclass(frozen=True)
class Frame:
    number: int
    """From 1. A frame that is skipped keeps its number, so there may be gaps."""
    time: float
    """Seconds since the first frame."""
    pixels: Array
    """RGB uint8, upright, and of the first frame's size."""


Frames = Generator[Frame]


@dataclass(frozen=True)
class Source:
    frames: Callable[[Moment], Frames]
    """The frames from a moment on. Files can be read any number of times."""
    rate: Fraction = DEFAULT_RATE
    length: int | None = None
    """As its header states it, which may be wrong."""
    patience: float | None = None
    """For a live source, the seconds that a tracker may fall behind."""
    files: Sequence[Path] = ()
    pixel_aspect: Callable[[], Fraction] = lambda: Fraction(1)
    """A pixel's width over its height, once a frame has been read."""
    count: Callable[[], int] | None = None
    """Finds the true length. None if the source can be read only once."""
    remote_size: int | None = None

    def read(self, skip: int = 0) -> Generator[Array]:
        """One picture for every frame after the first `skip`, so that they line up with rows of ground truth."""
        for frame in self.unbroken(skip + 1):
            yield frame.pixels

    def picture(self, number: int = 1) -> Array:
        for pixels in self.read(number - 1):
            return pixels
        raise TrackerError(f"frame {number} is wanted, but the frames end before it")

    def between(self, start: Moment = 1, end: Moment | None = None) -> Frames:
        with closing(self.frames(start)) as frames:
            for frame in frames:
                if end is not None and compare(frame.number, frame.time, end) > 0:
                    return
                yield frame
                if frame.number == end:
                    return

    def unbroken(self, first: int = 1, last: int | None = None) -> Frames:
        """Every number from `first` to `last`. The next readable picture stands in for a skipped one."""
        with closing(self.frames(first)) as frames:
            for frame in frames:
                for number in range(first, min(frame.number, last or frame.number) + 1):
                    yield Frame(number, frame.time - float((frame.number - number) / self.rate), frame.pixels)
                if last and frame.number >= last:
                    return
                first = frame.number + 1

    def backwards(self, last: int, first: int, frame_bytes: int) -> Frames:
        """From `last` down to `first`."""
        piece = max(min(REVERSAL_FRAMES, REVERSAL_BYTES // frame_bytes), 1)
        for end in range(last, first - 1, -piece):
            held = list(self.unbroken(max(end - piece + 1, first), end))
            while held:
                yield held.pop()


@dataclass
class Skips:
    """Says once what was skipped, however often the source is read."""

    said: set[str] = field(default_factory=set)

    def report(self, first: int, last: int, cause: str) -> None:
        self.say(f"skipped {f'frame {first}' if first == last else f'frames {first} to {last}'}: {cause}")

    def say(self, message: str) -> None:
        if message not in self.said:
            self.said.add(message)
            logging.getLogger("da_tracker").warning(message)


def compare(number: int, time: float, moment: Moment) -> int:
    """-1, 0 or 1 as a frame comes before the moment, at it or after it."""
    ahead = time - moment.total_seconds() if isinstance(moment, timedelta) else number - moment
    return (ahead > TIME_SLACK) - (ahead < -TIME_SLACK)


def parse_moment(text: str) -> Moment:
    if re.fullmatch(r"\d+", text := text.strip()) and int(text) > 0:
        return int(text)
    if not re.fullmatch(r"(\d{1,6}:){1,2}\d\d?(\.\d+)?|(\d{1,9}(\.\d*)?|\.\d+) ?[sS]", text):
        raise TrackerError(f"{text!r} is neither a frame, counted from 1, nor a time such as 12.5s or 1:30")
    parts = reversed(text.rstrip("sS").split(":"))
    return timedelta(seconds=sum(float(part) * 60**power for power, part in enumerate(parts)))


def resized(pixels: Array, shape: Iterable[int]) -> Array:
    height, width, *_ = shape
    if pixels.shape[:2] == (height, width):
        return pixels
    aliasing = 2 * width < pixels.shape[1]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if aliasing else cv2.INTER_LINEAR)


def shrunk(pixels: Array, longest_side: int) -> Array:
    zoom = min(1.0, longest_side / max(pixels.shape))
    return resized(pixels, (max(1, round(side * zoom)) for side in pixels.shape))
