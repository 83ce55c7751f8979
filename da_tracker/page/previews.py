"""Any frame as a JPEG, quickly. Reaching one in a video can take hundreds of others, so small copies are made ahead."""

import tempfile
import threading
from contextlib import closing, suppress
from itertools import chain

import cv2

from da_tracker.errors import TrackerError
from da_tracker.video.frames import Frame, Frames, Source, shrunk

PREVIEW_SIDE, PREVIEW_QUALITY = 1280, 70
FULL_SIDE, FULL_QUALITY = 4096, 90
DISK_BYTES = 4 << 30
READ_ON = 30
"""Frames that are quicker to decode in passing than to seek over."""
LOOK_BACK = 60
"""After a frame that had no copy, copying goes on from this far before it: its neighbours are wanted next."""


class Previews:
    def __init__(self, source: Source, length: int) -> None:
        self._source, self._length = source, length
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives until `close`)
        self._places: dict[int, tuple[int, int, float]] = {}
        self._wish, self._bytes = 1, 0
        self._file_lock, self._reader_lock, self._closed = threading.Lock(), threading.Lock(), threading.Event()
        self._reader: tuple[Frames, Frame] | None = None
        self._maker = threading.Thread(target=self._make_all, daemon=True)
        self._maker.start()

    def jpeg(self, number: int, full: bool = False) -> tuple[bytes, float]:
        """The picture, and its time."""
        if not full and number in self._places:
            offset, size, time = self._places[number]
            with self._file_lock:
                self._file.seek(offset)
                return self._file.read(size), time
        frame = self.frame(number)
        if number not in self._places and not 0 <= number - self._wish <= 4 * LOOK_BACK:
            self._wish = max(number - LOOK_BACK, 1)
        return _encoded(frame, FULL_SIDE, FULL_QUALITY), frame.time

    def frame(self, number: int) -> Frame:
        with self._reader_lock:
            reader, self._reader = self._reader, None
            if not reader or not 0 <= number - reader[1].number <= READ_ON:
                frames = self._source.unbroken(number)
                reader = frames, next(frames)
            frames, frame = reader
            while frame.number < number:
                frame = next(frames)
            self._reader = frames, frame
            return frame

    def close(self) -> None:
        self._closed.set()
        self._maker.join()
        self._file.close()

    def _make_all(self) -> None:
        with suppress(OSError, TrackerError):  # without a copy, a frame is merely slower
            while not self._closed.is_set() and self._bytes < DISK_BYTES and len(self._places) < self._length:
                wish = self._wish
                order = chain(range(wish, self._length + 1), range(1, wish))
                self._make_from(next(number for number in order if number not in self._places), wish)

    def _make_from(self, first: int, wish: int) -> None:
        with closing(self._source.unbroken(first, self._length)) as frames:
            for frame in frames:
                if (
                    self._closed.is_set()
                    or self._bytes >= DISK_BYTES
                    or self._wish != wish
                    or frame.number in self._places
                ):
                    return
                data = _encoded(frame, PREVIEW_SIDE, PREVIEW_QUALITY)
                with self._file_lock:
                    self._file.seek(self._bytes)
                    self._file.write(data)
                    self._file.flush()
                self._places[frame.number] = self._bytes, len(data), frame.time
                self._bytes += len(data)
        if first not in self._places:
            raise TrackerError(f"frame {first} cannot be read")


def _encoded(frame: Frame, side: int, quality: int) -> bytes:
    picture = cv2.cvtColor(shrunk(frame.pixels, side), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
