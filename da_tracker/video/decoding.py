"""Video files and streams, as a player shows them."""

import os
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from da_tracker.errors import TrackerError, without_secrets
from da_tracker.geometry import Array
from da_tracker.inputs import as_frame
from da_tracker.levels import Levels
from da_tracker.video.frames import DEFAULT_RATE, Frame, Frames, Moment, Skips, Source, compare, resized
from da_tracker.video.numbering import Clock, Entry, Holes, entries_of

STREAM_TIMEOUT = 15
"""Seconds without data before a stream counts as broken."""
STREAM_PATIENCE = 2.0
"""Seconds that a tracker may lag. Streams are buffered anyway, and a pause this short is soon made up."""
PLAYLISTS = ("hls", "dash", "concat")

Pictures = Generator[tuple[int, float, av.VideoFrame]]


def of_video(location: Path | str) -> Source:
    """A path is a local file, and text is a URL."""
    return _Video(location).source


class _Video:
    def __init__(self, location: Path | str) -> None:
        self._location, self._skips = location, Skips()
        self._name = str(location) if isinstance(location, Path) else without_secrets(location)
        self._shape: tuple[int, ...] | None = None
        self._opened = [self._open()]  # kept for the first reading: a stream may not answer twice
        container, stream = self._opened[0]
        averaged = stream.frames and container.format.name != "avi"  # AVI counts empty frames too
        stated = (stream.average_rate if averaged else None) or stream.guessed_rate or DEFAULT_RATE
        self._rate = Fraction(stated.numerator, stated.denominator)
        aspect = stream.sample_aspect_ratio or Fraction(1)
        self._aspect = Fraction(aspect.numerator, aspect.denominator)
        self._seekable = isinstance(location, Path) and location.is_file()
        playlist = container.format.name in PLAYLISTS
        size = None if isinstance(location, Path) or playlist or (container.size or 0) <= 0 else container.size
        live = isinstance(location, str) and container.duration is None and not size
        self.source = Source(
            self._frames,
            self._rate,
            stream.frames or None,
            STREAM_PATIENCE if live else None,
            [location, *(_listed_in(location) if playlist else [])] if isinstance(location, Path) else [],
            lambda: self._aspect,
            self._count if self._seekable else None,
            size,
        )

    def _open(self) -> tuple[InputContainer, av.VideoStream]:
        try:
            if isinstance(self._location, Path):
                container = av.open(str(self._location.absolute()), "r")
            else:
                container = av.open(self._location, "r", timeout=STREAM_TIMEOUT)
        except av.FFmpegError as error:  # not chained, because it holds the whole URL
            cause = "it is empty, truncated or no video" if isinstance(error, ValueError | EOFError) else error.strerror
            raise TrackerError(f"cannot open {self._name}: {cause} (0 frames were read)") from None
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise TrackerError(f"{self._name} holds no video that can be decoded")
        stream.codec_context.thread_type = "AUTO"
        return container, stream

    def _frames(self, start: Moment) -> Frames:
        converter, levels = VideoReformatter(), Levels()
        if self._shape is None and self._seekable and start != 1:
            next(self._frames(1))
        with closing(self._pictures(self._entries_before(start))) as pictures:
            for number, time, picture in pictures:
                wanted = compare(number, time, start) >= 0
                if wanted or self._shape is None:
                    pixels = converter.reformat(picture, format=_format_for(picture)).to_ndarray()
                    pixels, turned = _upright(pixels, picture)
                    if self._shape is None:
                        self._shape, self._aspect = pixels.shape, 1 / self._aspect if turned else self._aspect
                    if wanted:
                        yield Frame(number, time, resized(as_frame(pixels, levels), self._shape))

    def _count(self) -> int:
        """Of a file that was cut short, the frames that it has."""
        last = 0
        try:
            for number, _, _ in self._pictures(self._entries):
                last = number
        except TrackerError as error:
            self._skips.say(str(error))
        return last

    @cached_property
    def _entries(self) -> list[Entry]:
        container, stream = self._open()
        with container:
            return entries_of(container, stream)

    def _entries_before(self, start: Moment) -> list[Entry]:
        if start == 1 or not self._seekable:
            return []
        return [entry for entry in self._entries if compare(entry.number, entry.time, start) <= 0]

    def _pictures(self, entries: list[Entry]) -> Pictures:
        """From the last of `entries`. Some formats' seeks overshoot, so the one before it is aimed at next."""
        aims = [entry.pts for entry in reversed(entries[-3:])]
        for aim in aims:
            try:
                yield from self._decode(entries[-1], aim)
                return
            except _Missed:
                continue
        yield from self._decode(Entry(), None)

    def _decode(self, entry: Entry, aim: int | None) -> Pictures:
        container, stream = self._opened.pop() if self._opened else self._open()
        clock, holes = Clock(container, stream, float(self._rate), entry), Holes(container)
        packets, reached, awaited = entry.number - 1, 0.0, entry.pts
        with container:
            try:
                for packet in _packets(container, stream, entry.pts, aim):
                    if packet.pts is not None and packet.time_base:
                        reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                    if holes.before(packet):
                        clock.note_hole()
                    if packet.stream_index != stream.index:
                        continue
                    packets += bool(packet.size) and not packet.is_corrupt
                    for picture in _decoded(stream, packet, clock):
                        if awaited is not None and picture.pts != awaited:
                            continue
                        awaited = None
                        if (lost := clock.advance(picture)) is None:
                            continue
                        if lost:
                            self._skips.report(clock.number - lost, clock.number - 1, f"{self._name} is damaged there")
                        if picture.decode_error_flags and not self._skips.said:
                            shift = "; it has no timestamps, so frames may be missing" * (picture.pts is None)
                            self._skips.say(f"{self._name} is damaged near frame {clock.number}{shift}")
                        yield clock.number, clock.time, picture
            except av.FFmpegError as error:
                cause = f"is truncated or broken ({error.strerror})"
                raise TrackerError(f"{self._name} {cause}: {clock.number} frames were read") from None
            if awaited is not None:
                raise _Missed
            if not clock.number or self._ends_early(container, stream, packets, reached):
                raise TrackerError(f"{self._name} is truncated: {clock.number} frames were read")
            if clock.awaits_more:
                self._skips.say(f"skipped what follows frame {clock.number}: {self._name} is damaged there")

    def _ends_early(self, container: InputContainer, stream: av.VideoStream, packets: int, reached: float) -> bool:
        """A cut file often just ends, so compare with what its header promised."""
        if container.format.name == "avi" and self._seekable:
            with open(self._location, "rb") as file:
                if int.from_bytes(file.read(8)[4:], "little") + 8 == file.seek(0, os.SEEK_END):
                    return False
        if stream.frames:
            edited = stream.duration and container.format.name != "avi"  # a cut AVI's duration is only estimated
            seconds = (stream.duration or 0) * stream.time_base if edited else stream.frames / self._rate
            return packets < stream.frames and reached < seconds - 0.5 / self._rate
        promised = container.duration_estimation_method == "stream" and container.duration
        return reached < (promised or 0) / av.time_base - 0.25 - 1 / self._rate


class _Missed(Exception):
    """A seek did not lead to the picture that it was meant to."""


def _packets(
    container: InputContainer, stream: av.VideoStream, first: int | None, aim: int | None
) -> Iterator[av.Packet[Any]]:
    if first is None or aim is None:
        yield from container.demux()
        return
    try:
        container.seek(aim, stream=stream)
    except av.FFmpegError:
        raise _Missed from None
    packets = container.demux()
    for packet in packets:
        if packet.stream_index == stream.index and packet.is_keyframe and (packet.pts or 0) >= first:
            if packet.pts != first:
                break
            yield packet
            yield from packets
            return
    raise _Missed


def _decoded(stream: av.VideoStream, packet: av.Packet[Any], clock: Clock) -> list[av.VideoFrame]:
    clock.feed(packet)
    try:
        return stream.decode(packet)
    except av.FFmpegError as error:
        if isinstance(error, BlockingIOError):  # a failure left part of a packet inside, and it would take no other
            stream.codec_context.flush_buffers()
        clock.note_failure()
        return []


def _format_for(picture: av.VideoFrame) -> str:
    """Deep grey and 16-bit colour come from instruments, and keep their depth. 10-bit colour is ordinary video."""
    components = [component for component in picture.format.components if not component.is_alpha]
    if len(components) == 1 and components[0].bits > 8:
        return "gray16le"
    return "rgb48le" if components[0].bits >= 16 else "rgb24"


def _upright(pixels: Array, picture: av.VideoFrame) -> tuple[Array, bool]:
    """Turned and mirrored as the display matrix says, and whether the axes were swapped."""
    if (matrix := picture.side_data.get("DISPLAYMATRIX")) is None:
        return pixels, False
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()  # (x, y) is shown at (ax + cy, bx + dy)
    if turned := abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1], turned


def _listed_in(playlist: Path) -> list[Path]:
    """The files that a playlist names, a line each or in quotes."""
    text = os.fsdecode(playlist.read_bytes())
    names = re.findall(r"^(?:file +)?(.+?)\s*$", text, re.MULTILINE) + re.findall(r'"(.+?)"', text)
    return [path for name in names if os.path.isfile(path := playlist.parent / name.strip("'"))]
