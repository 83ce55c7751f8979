"""Result files, written row by row so that they are valid whenever a run stops."""

import io
import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from PIL import Image

from da_tracker.errors import TrackerError
from da_tracker.files import replacing
from da_tracker.geometry import Array
from da_tracker.tracker import Result

RowFormat = Callable[[int, float, int, Result], str]


class Writer(Protocol):
    def write(self, number: int, frame: Array, results: Mapping[int, Result], time: float) -> None: ...

    def close(self) -> None: ...


def _box(result: Result) -> str:
    return ",".join(f"{value:.2f}" for value in result.box)


def _csv_row(number: int, time: float, target: int, result: Result) -> str:
    return f"{number},{target},{_box(result)},{result.score:.3f},{result.found:d},{time:.3f}\n"


def _json_row(number: int, time: float, target: int, result: Result) -> str:
    box, score = [round(value, 2) for value in result.box], round(result.score, 3)
    row = {"frame": number, "id": target, "box": box, "score": score, "found": result.found, "time": round(time, 3)}
    return json.dumps(row) + "\n"


def _mot_row(number: int, time: float, target: int, result: Result) -> str:
    return f"{number},{target},{_box(result)},{result.score:.3f},-1,-1,-1\n" if result.found else ""


ROW_FORMATS: dict[str, RowFormat] = {
    "txt": lambda number, time, target, result: f"{_box(result)}\n",
    "csv": _csv_row,
    "jsonl": _json_row,
    "mot": _mot_row,
}
_HEADERS = {"csv": "frame,id,x,y,w,h,score,found,time\n"}


class RowWriter:
    """Rows of every target, or of `only` one, to a file or to standard output."""

    def __init__(self, path: Path | None, form: str, only: int | None = None) -> None:
        self._file = io.FileIO(path, "w") if path else None
        self._row, self._only = ROW_FORMATS[form], only
        self._every_frame, self._last = form == "txt", (0, "")
        self._append(_HEADERS.get(form, ""))

    def write(self, number: int, frame: Array, results: Mapping[int, Result], time: float) -> None:
        rows = "".join(self._row(number, time, *item) for item in results.items() if self._only in (None, item[0]))
        last_number, last_rows = self._last
        # Plain boxes are numbered by their lines, so a frame that was skipped repeats the line before it.
        skipped = number - last_number - 1 if self._every_frame and rows else 0
        self._append(last_rows * skipped + rows)
        self._last = number, rows

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _append(self, text: str) -> None:
        if not self._file:
            print(text, end="", file=sys.stdout, flush=True)
            return
        data = text.encode()
        if (written := self._file.write(data)) < len(data):  # the disk filled up within a row
            self._file.truncate(self._file.tell() - written)
            raise TrackerError(f"cannot write {self._file.name}: no space left on device")


class MaskWriter:
    """One black and white PNG per target and frame: FOLDER/<id>/<frame>.png."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def write(self, number: int, frame: Array, results: Mapping[int, Result], time: float) -> None:
        for target, result in results.items():
            assert result.mask is not None
            with replacing(self._folder / str(target) / f"{number:06}.png") as scratch:
                Image.fromarray(result.mask).save(scratch, "PNG", compress_level=1)

    def close(self) -> None:
        pass
