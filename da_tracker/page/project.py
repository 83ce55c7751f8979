"""The keyframes that are being edited, their file, and the tracking that follows each edit."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from da_tracker.annotating.filling import Tracks
from da_tracker.annotating.keyframe_files import HEADER, as_csv, read_keyframes
from da_tracker.annotating.keyframes import Keyframe
from da_tracker.annotating.stretches import Filler, Stretch
from da_tracker.errors import TrackerError
from da_tracker.evaluation.tables import read_lines
from da_tracker.files import check_outputs, write_text
from da_tracker.geometry import Array, Box
from da_tracker.page.previews import Previews
from da_tracker.tracker import Tracker
from da_tracker.video.frames import Source

UNDO_STEPS = 200


class Project:
    """`rows` has what is known of each stretch so far, and `done` those that are finished."""

    def __init__(self, source: Source, path: Path, arguments: dict[str, Any]) -> None:
        # Saving would drop whatever else another tool's file holds, so that file is only read.
        self.path = path if _is_ours(path) else path.with_name(f"{path.stem}.edited.csv")
        start = next((file for file in (self.path, path) if file.exists()), None)
        self.tracks = Tracks(source, read_keyframes(start) if start else [])
        check_outputs([self.path], source.files)
        self.arguments = arguments
        self._filler = Filler(source, Tracker(**arguments))
        self._clicker, self._clicking = Tracker(**arguments), threading.Lock()
        self._saved = self._on_disk()
        self.rows: dict[Stretch, Array] = {}
        self.done: set[Stretch] = set()
        self.history: deque[Tracks] = deque(maxlen=UNDO_STEPS)
        self.failure = ""
        self._focus, self._closed, self._changed = 1, False, threading.Condition()
        self.previews = Previews(source, self.tracks.length)
        self._worker = threading.Thread(target=self._work, daemon=True)
        self._worker.start()

    def edit(self, change: Callable[[list[Keyframe]], Iterable[Keyframe]], frame: int) -> None:
        """The stretches nearest to `frame` are tracked first."""
        with self._changed:
            before, self._focus = self.tracks, frame
            self._adopt(before.changed(change(before.keyframes)))
            self.history.append(before)
            recent = {stretch for tracks in (*self.history, self.tracks) for stretch in _all_of(tracks)}
            self.rows = {stretch: rows for stretch, rows in self.rows.items() if stretch in recent}
            self.done &= recent

    def box_at(self, number: int, point: Any) -> Box:
        with self._clicking:
            return self._clicker.init(self.previews.frame(number).pixels, point).box

    def undo(self) -> None:
        with self._changed:
            if self.history:
                self._adopt(self.history[-1])
                self.history.pop()

    def waiting(self) -> list[Stretch]:
        return [stretch for stretch in _all_of(self.tracks) if stretch not in self.done]

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._worker.join()
        self.previews.close()

    def _adopt(self, tracks: Tracks) -> None:
        if self._on_disk() != self._saved:
            raise TrackerError(f"another program has changed {self.path}: start annotate again to go on from it")
        write_text(self.path.resolve(), as_csv(tracks.keyframes))
        self.tracks, self._saved, self.failure = tracks, self._on_disk(), ""
        self._changed.notify()

    def _on_disk(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or (self.waiting() and not self.failure))
                if self._closed:
                    return
                stretch = min(self.waiting(), key=lambda one: (one.distance(self._focus), len(one)))
            try:
                self._fill(stretch)
            except _Unwanted:
                pass
            except Exception as error:  # the page shows it, and the next edit tries again
                self.failure = str(error) or type(error).__name__

    def _fill(self, stretch: Stretch) -> None:
        def show(rows: Array) -> None:
            with self._changed:
                if self._closed or stretch not in self.tracks.stretches.get(stretch.id, ()):
                    raise _Unwanted
                self.rows[stretch] = rows

        rows = self._filler.fill(stretch, self.tracks.keyframes, show)
        with self._changed:
            self.rows[stretch] = rows
            self.done.add(stretch)


class _Unwanted(Exception):
    """An edit has replaced the stretch that is being tracked."""


def _all_of(tracks: Tracks) -> list[Stretch]:
    return [stretch for stretches in tracks.stretches.values() for stretch in stretches]


def _is_ours(path: Path) -> bool:
    if path.suffix.lower() == ".xml":
        return False
    return not path.exists() or all(set(text.split(",")) <= set(HEADER) for _, text in read_lines(path)[:1])
