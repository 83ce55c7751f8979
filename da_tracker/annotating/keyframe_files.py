"""Keyframes in CSV, and in CVAT's video XML."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import ParseError

import cv2
import numpy as np
from defusedxml import ElementTree

from da_tracker.annotating.keyframes import Keyframe
from da_tracker.errors import TrackerError
from da_tracker.evaluation.annotations import COLUMNS, bounds, named_regions
from da_tracker.evaluation.tables import Table, read_table
from da_tracker.geometry import Array, Box, box_between, polygon_bounds

HEADER = "frame", "id", "x", "y", "w", "h", "label", "absent"

_HEADINGS = {**COLUMNS, "label": "label|name|class(name)?|category", "found": "found"}
_UNHEADED = "frame", "id", "x", "y", "width", "height", "label"
_FORMULA = r"'*[=+\-@]"


def read_keyframes(path: str | os.PathLike[str]) -> list[Keyframe]:
    """Each remembers its row, for the errors that only the video can reveal."""
    path = Path(path)
    return list(_of_cvat(path) if path.suffix.lower() == ".xml" else _of_table(path))


def as_csv(keyframes: Iterable[Keyframe]) -> str:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    rows.writerow(HEADER)
    for key in keyframes:
        label = f"'{key.label}" if re.match(_FORMULA, key.label) else key.label  # text, even to a spreadsheet
        box = [f"{value:.10g}" for value in key.box] if key.box else [""] * 4
        rows.writerow([key.frame, key.id, *box, label, int(key.box is None)])
    return text.getvalue()


def _of_table(path: Path) -> Iterator[Keyframe]:
    table = read_table(path, _HEADINGS)
    if not table.header:
        table = _unheaded(table)
    elif "frame" not in table.columns:
        raise table.error(table.header, "no column is called frame: use the header frame,id,x,y,w,h")
    if not table.rows:
        return
    labels = table.columns.pop("label", None)  # it holds no numbers, even where it seems to
    boxes, count = map(bounds, named_regions(table)), len(table.rows)
    ids, found = (table.column(name) if name in table.columns else [1.0] * count for name in ("id", "found"))
    for row, frame, target, box, there in zip(table.rows, table.column("frame"), ids, boxes, found, strict=True):
        present = there != 0 and not np.isnan(box).any()
        if not (frame.is_integer() and target.is_integer()):
            raise table.error(row, "the frame and the id must be whole numbers")
        label = "" if labels is None else re.sub(f"^'(?={_FORMULA})", "", row.cells[labels])
        yield Keyframe(int(frame), int(target), _box(box) if present else None, label, f"{path}, line {row.line}")


def _unheaded(table: Table) -> Table:
    for row in table.rows:
        labelled = len(row.cells) == len(_UNHEADED) and re.search(r"[^\d.,+-]", row.cells[-1])
        if len(row.cells) not in (2, 6) and not labelled:
            raise table.error(row, f"{row.text[:60]!r} is not frame,id,x,y,w,h: add a header that names the columns")
    rows = [row.padded(len(_UNHEADED)) for row in table.rows]
    return Table(table.path, None, {name: index for index, name in enumerate(_UNHEADED)}, rows)


def _of_cvat(path: Path) -> Iterator[Keyframe]:
    """CVAT counts frames and tracks from 0. The boxes that it interpolated are left out."""
    try:
        tracks = [track for track in ElementTree.parse(path).iter("track") if track.find("box") is not None]
    except (ParseError, ValueError, LookupError) as error:  # the last two for entities and encodings
        raise TrackerError(f"{path} is not XML that can be read: {error}") from None
    if not tracks:
        raise TrackerError(f'{path} holds no tracks of boxes: export it as "CVAT for video"')
    for track in tracks:
        for shape in track.iter("box"):
            if shape.get("keyframe", "1") != "1":
                continue
            origin = f"{path}, track {track.get('id')}, frame {shape.get('frame')}"
            try:
                frame, target = int(shape.attrib["frame"]) + 1, int(track.attrib["id"]) + 1
                box = box_between(np.array([float(shape.attrib[name]) for name in ("xtl", "ytl", "xbr", "ybr")]))
                if angle := float(shape.get("rotation", 0)):
                    x, y, w, h = box
                    box = polygon_bounds(cv2.boxPoints(((x + w / 2, y + h / 2), (w, h), angle)))
            except KeyError, ValueError:
                raise TrackerError(f"{origin}: a box needs the numbers frame, xtl, ytl, xbr and ybr") from None
            outside = shape.get("outside") == "1"
            yield Keyframe(frame, target, None if outside else _box(box), track.get("label", ""), origin)


def _box(values: Array) -> Box:
    x, y, w, h = (round(float(value), 6) for value in values)  # without the noise of subtracting edges
    return x, y, w, h
