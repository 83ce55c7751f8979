"""Any frame as a JPEG, quickly. Reaching one in a video can take hundreds of others, so small copies are made ahead."""

import tempfile
import threading
from contextlib import closing, suppress

import cv2

from da_tracker.errors import TrackerError
from da_tracker.video.frames import Frame, Frames, Source, shrunk

PREVIEW_SIDE, PREVIEW_QUALITY = 1280, 70
FULL_SIDE, FULL_QUALITY = 4096, 90
DISK_BYTES = 4 << 30
READ_ON = 30
"""Frames that are quicker to decode in passing than to seek over."""


class Previews:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives until `close`)
        self._places: list[tuple[int, int, float]] = []
        self._file_lock, self._reader_lock, self._closed = threading.Lock(), threading.Lock(), threading.Event()
        self._reader: tuple[Frames, Frame] | None = None
        self._maker = threading.Thread(target=self._make_all, daemon=True)
        self._maker.start()

    def jpeg(self, number: int, full: bool = False) -> tuple[bytes, float]:
        """The picture, and its time."""
        if not full and number <= len(self._places):
            offset, size, time = self._places[number - 1]
            with self._file_lock:
                self._file.seek(offset)
                return self._file.read(size), time
        frame = self.frame(number)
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
        offset = 0
        with suppress(OSError, TrackerError), closing(self._source.unbroken()) as frames:  # the rest is merely slower
            for frame in frames:
                if self._closed.is_set() or offset > DISK_BYTES:
                    return
                data = _encoded(frame, PREVIEW_SIDE, PREVIEW_QUALITY)
                with self._file_lock:
                    self._file.seek(offset)
                    self._file.write(data)
                    self._file.flush()
                self._places.append((offset, len(data), frame.time))
                offset += len(data)


def _encoded(frame: Frame, side: int, quality: int) -> bytes:
    picture = cv2.cvtColor(shrunk(frame.pixels, side), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
