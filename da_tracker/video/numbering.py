"""Gives decoded pictures their true numbers and times, across damage, and after a seek."""

from bisect import bisect_left
from dataclasses import dataclass
from math import inf
from typing import Any

import av
from av.container import InputContainer

DOUBT = 48
"""Pictures after a sign of damage in which a gap counts as a loss: more than a decoder holds back."""
REORDERING = 8
"""Packets within which pictures are usually stored out of order."""
PROGRAM_STREAM = "mpeg"
HOLE = {"matroska,webm": 512, "flv": 512, "avi": 512, PROGRAM_STREAM: 4096}
"""By container, the bytes between two packets that no header explains."""
LEAP = 1.75
"""Frames' durations. Film in 3:2 pulldown takes steps of up to 1.5, with nothing missing."""
PROGRESSIVE = 1
SPLICE = 10
"""Seconds. As in ffmpeg, a longer jump in a broadcast format's timestamps is a splice, not a pause."""


@dataclass(frozen=True)
class Entry:
    """A picture at which decoding can begin."""

    number: int = 1
    time: float = 0.0
    pts: int | None = None


class Holes:
    """Notices that the demuxer passed over data. It does so without an error."""

    def __init__(self, container: InputContainer) -> None:
        self._least = HOLE.get(container.format.name, inf)
        self._padded = container.format.name == PROGRAM_STREAM
        self._end = 0
        self._due: dict[int, float] = {}

    def before(self, packet: av.Packet[Any]) -> bool:
        unexplained = (packet.pos or 0) - self._end if self._end else 0
        self._end = max(packet.pos or 0, self._end) + packet.size
        on_time = (packet.dts or 0) < self._due.get(packet.stream_index, inf)
        if packet.dts is not None and packet.duration:
            self._due[packet.stream_index] = packet.dts + LEAP * packet.duration
        return packet.is_corrupt or (unexplained > self._least and not (self._padded and on_time))


class Clock:
    """A gap in the timestamps is a variable frame rate, unless there was a sign of damage just before it."""

    def __init__(self, container: InputContainer, stream: av.VideoStream, rate: float, entry: Entry) -> None:
        self.number, self.time = entry.number - 1, entry.time
        self._tick, self._step = float(stream.time_base), 1 / rate
        self._by_dts = container.format.name == "avi"  # it stores no presentation times
        self._splices = bool(container.format.flags & av.format.Flags.ts_discont.value)
        self._stamp: int | None = None
        self._started = False
        self._fed: set[int] = set()
        self._given_up: list[int] = []
        self._estimated: list[range] = []
        """The stamps in gaps whose frames were counted as lost by the time that they span."""
        self._exact = _one_frame_a_packet(stream) and container.format.name not in ("avi", PROGRAM_STREAM)  # guessed
        self._unchecked = container.format.name == PROGRAM_STREAM  # only the decoder notices a small hole in one
        self._failures = self._doubt = self._shift = 0
        self._stream = stream
        self._after_hole: list[int] | None = None
        """The first stamps after packets went missing. Up to them, losses can only be estimated from the times."""

    def feed(self, packet: av.Packet[Any]) -> None:
        if (stamp := packet.dts if self._by_dts else packet.pts) is None or packet.is_discard:
            return
        if self._by_dts:
            if self._after_hole is not None:
                self._consult_index(packet.pos or 0, stamp)
            stamp = packet.dts = stamp + self._shift
        elif self._after_hole is not None and len(self._after_hole) < REORDERING:
            self._after_hole.append(stamp)
        if self._doubt and self._given_up and min(self._given_up) < stamp < (self._stamp or 0):
            self._given_up.append(stamp)  # its place was passed before it came
            self.number += self._after_hole is None  # or the times have counted it already
        self._fed.add(stamp)

    def note_failure(self) -> None:
        self._failures, self._doubt = self._failures + 1, DOUBT

    def note_hole(self) -> None:
        self._after_hole, self._doubt = [], DOUBT

    @property
    def awaits_more(self) -> bool:
        """Whether the decoder was given frames after the last one that came out of it."""
        return bool(self._failures) or (self._exact and any(fed > (self._stamp or 0) for fed in self._fed))

    def _consult_index(self, position: int, stamp: int) -> None:
        """AVI's demuxer stamps packets by counting them, so only the index knows which went missing."""
        stamps = [entry.timestamp for entry in self._stream.index_entries if entry.pos <= position]
        if stamps and stamps[-1] > stamp + self._shift:
            last = max(self._fed, default=0)
            self._fed.update(missing for missing in stamps[:-1] if missing > last)
            self._shift = stamps[-1] - stamp
        self._after_hole = None

    def advance(self, picture: av.VideoFrame) -> int | None:
        """Move to this picture. Returns how many were lost before it, or None if damage has made it come too late."""
        last, stamp = self._stamp, picture.dts if self._by_dts else picture.pts
        if self._unchecked and picture.decode_error_flags:
            self.note_hole()
        if self._doubt and stamp is not None and any(stamp in gap for gap in self._estimated):
            return None
        if self._doubt and stamp in self._given_up:
            self._given_up.remove(stamp)
            return None
        if self._after_hole and len(self._after_hole) == REORDERING and (last or 0) >= max(self._after_hole):
            self._after_hole = None
        lost, gap = self._failures, self._step * (1 + self._failures)
        if last is not None and stamp is not None:
            lost, gap = 0, self._step
            if last < stamp and not (self._splices and (stamp - last) * self._tick > SPLICE):
                gap = (stamp - last) * self._tick
                if (self._exact or self._doubt) and (unseen := [fed for fed in self._fed if last < fed < stamp]):
                    lost, self._given_up = len(unseen), unseen
                if self._after_hole is not None:
                    lost = max(lost, int(gap / self._step + 1 - LEAP))
                    self._estimated += [range(last + 1, stamp)] if lost else []
                else:  # averaged where it is steady, because timestamps are rounded
                    step = gap / (1 + lost)
                    self._step += (step - self._step) * (0.02 if abs(step / self._step - 1) < 0.1 else 1)
        if stamp is not None:
            self._fed = {fed for fed in self._fed if fed != stamp and not (last is not None and last <= fed < stamp)}
        if not self._started:
            lost, gap, self._started = 0, 0, True
        self.number, self.time, self._stamp = self.number + 1 + lost, self.time + gap, stamp
        self._failures, self._doubt = 0, max(self._doubt - 1, 0)
        if not self._doubt:
            self._estimated.clear()
        return lost


def _one_frame_a_packet(stream: av.VideoStream) -> bool:
    """Interlaced H.264 may have a packet for each field, and VP8 has packets that are never shown."""
    codec = stream.codec_context
    return codec.name != "vp8" and not (codec.name == "h264" and codec.field_order > PROGRESSIVE)


def entries_of(container: InputContainer, stream: av.VideoStream) -> list[Entry]:
    """Found without decoding. They stop where counting packets no longer counts frames: at damage, or at a splice."""
    if not _one_frame_a_packet(stream):
        return []
    holes, stamps, keys, last = Holes(container), list[int](), list[int](), None
    try:
        for packet in container.demux():
            if holes.before(packet):
                break
            if packet.stream_index != stream.index or not packet.size:
                continue
            if packet.pts is None or not (keys or packet.is_keyframe):
                break
            if last is not None and packet.dts is not None and not 0 < (packet.dts - last) * stream.time_base < SPLICE:
                break
            last = packet.dts
            keys += [packet.pts] * packet.is_keyframe
            stamps += [packet.pts] * (not packet.is_discard and packet.pts >= keys[0])
        else:
            keys.append(0)
    except av.FFmpegError:
        pass
    stamps.sort()
    # After a break, pictures that are shown before the last key picture may not have been counted yet.
    later = [key for key in keys[:-1] if stamps and key > stamps[0]]
    return [Entry(bisect_left(stamps, key) + 1, float((key - stamps[0]) * stream.time_base), key) for key in later]
