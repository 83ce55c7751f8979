"""Ground-truth and result files: which region each frame has."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from da_tracker.errors import TrackerError
from da_tracker.evaluation.tables import Table, read_lines, read_table
from da_tracker.geometry import Array, polygon_bounds

ABSENT = np.full(4, np.nan)
MAX_FRAME_NUMBER = 10_000_000
MAX_CORNERS = 9
"""In a header. Without one, a polygon may have any number."""


def _along(axis: str, low: str, high: str, size: str) -> dict[str, str]:
    names = {
        axis: f"{axis}|{low}|{axis}(min|tl|{low})|(min|tl|topleft){axis}",
        high: f"{high}|{axis}(max|br|{high})|(max|br|bottomright){axis}",
        f"centre {axis}": f"(c|center|centre|mid){axis}|{axis}(c|center|centre|mid)",
        size: f"{size}|{size[0]}",
        **{f"{axis}{corner}": f"{axis}{corner}" for corner in range(MAX_CORNERS + 1)},
    }
    return {name: f"(bb|b?box)?({pattern})" for name, pattern in names.items()}


_AXES = ("x", "left", "right", "width"), ("y", "top", "bottom", "height")
COLUMNS = {
    **_along(*_AXES[0]),
    **_along(*_AXES[1]),
    "frame": "frame(id|no|nr|num|number|idx|index)?",
    "id": "(track|target|object)?id",
    "score": "score|conf(idence)?",
    "lost": "(is)?(lost|absent)|outside|outofview",
}
"""The headings that `read_table` needs for `named_regions`."""
_TLP = "frame", "x", "y", "width", "height", "lost"
_MOT = "frame", "id", "x", "y", "width", "height", "score"
_MOT_WIDTHS = range(7, 11)


@dataclass(frozen=True)
class Track:
    regions: list[Array | str]
    """Per frame: x, y, w, h, or a polygon's corners, or a VOT mask's text, or ABSENT."""
    scores: Array | None = None
    open_ended: bool = False
    """Frames without the target have no row, as in MOT's files, so the clip may go on."""

    def boxes(self, length: int = 0) -> Array:
        """(N, 4), with NaN where the target is absent. An open-ended track is filled up to `length`."""
        regions = self.regions + [ABSENT] * (length - len(self.regions)) * self.open_ended
        boxes = np.array([bounds(region) for region in regions]).reshape(-1, 4)
        boxes[~(np.isfinite(boxes).all(1) & (boxes[:, 2:] > 0).all(1))] = np.nan
        return boxes


def read_track(path: Path) -> Track:
    table = read_table(path, COLUMNS)
    if not table.header:
        regions = _plain_regions(table)
        if not (layout := _numbered_layout(table, regions)):
            return _in_pixels(Track(regions), path)
        table = Table(path, None, {name: index for index, name in enumerate(layout)}, table.rows)
    regions = list(named_regions(table))
    scores = np.array(table.column("score")) if "score" in table.columns else None
    if "frame" not in table.columns or not regions:
        return _in_pixels(Track(regions, scores), path)
    rows = _row_of_each_frame(table)
    regions = [ABSENT if row < 0 else regions[row] for row in rows]
    scores = None if scores is None else np.where(rows < 0, np.nan, scores[rows])
    return _in_pixels(Track(regions, scores, not table.header and "id" in table.columns), path)


def read_boxes(path: Path) -> Array:
    """Polygons and masks give their bounds."""
    return read_track(path).boxes()


def read_flags(path: Path) -> Array:
    """All the whole numbers in a file of labels."""
    return np.array([int(flag) for _, line in read_lines(path) for flag in re.findall(r"\d+", line)], dtype=int)


def named_regions(table: Table) -> Array:
    """A row's x, y, w, h from edges, centres or sizes in any order, or its polygon from three or more corners."""
    xs, ys = ([name for name in sorted(table.columns) if re.fullmatch(rf"{axis}\d", name)] for axis in "xy")
    if len(xs) == len(ys) > 2:
        regions = np.array([table.column(name) for corner in zip(xs, ys, strict=True) for name in corner]).T
    else:
        (x, width), (y, height) = _extent(table, xs, *_AXES[0]), _extent(table, ys, *_AXES[1])
        regions = np.c_[x, y, width, height]
    if (partial := np.isnan(regions).any(1) & np.nan_to_num(regions).any(1)).any():
        row = table.rows[partial.argmax()]
        raise table.error(row, f"{row.text[:60]!r} has only part of a box")
    if "lost" in table.columns:
        regions[np.array(table.column("lost")) > 0] = np.nan
    return regions


def _extent(table: Table, corners: list[str], axis: str, _: str, high: str, size: str) -> tuple[Array, Array]:
    """The start and the length along one axis."""
    names = {role: role for role in (axis, high, f"centre {axis}", size) if role in table.columns}
    names |= zip([role for role in (axis, high) if role not in names], corners, strict=False)  # x0,x1 or x1,x2 or x,x2
    match [np.array(table.column(names[role])) if role in names else None for role in (axis, high, size)]:
        case [np.ndarray() as start, _, np.ndarray() as length]:
            return start, length
        case [np.ndarray() as start, np.ndarray() as end, None]:
            if (end < start).any():
                raise table.error(table.rows[(end < start).argmax()], f"{names[high]} is less than {names[axis]}")
            return start, end - start
        case [None, _, np.ndarray() as length] if f"centre {axis}" in names:
            return np.array(table.column(f"centre {axis}")) - length / 2, length
    header = table.header or table.rows[0]
    raise table.error(header, f"the header {header.text[:60]!r} names no box: use x,y,w,h or x1,y1,x2,y2 or cx,cy,w,h")


def _plain_regions(table: Table) -> list[Array | str]:
    regions: list[Array | str] = []
    for row in table.rows:
        if re.fullmatch(r"m-?\d+,-?\d+(,\d+){2,}", row.text):
            regions.append(row.text)
            continue
        if "" in row.cells:
            raise table.error(row, f"{row.text[:60]!r} has an empty cell")
        values = np.array([table.number(row, cell) for cell in row.cells])
        if len(values) == 1 and values[0] not in (0, 1, 2) and not np.isnan(values[0]):  # VOT's codes
            raise table.error(row, f"{row.text[:60]!r} is one number, not x,y,w,h")
        if len(values) in (2, 3):
            raise table.error(row, f"{row.text[:60]!r} has only part of a box")
        regions.append(ABSENT if len(values) == 1 else values)
    return regions


def _numbered_layout(table: Table, regions: list[Array | str]) -> tuple[str, ...] | None:
    """TLP's or MOT's columns, or None for boxes and polygons. What could be either, or is neither, is refused."""
    widths = [4 if isinstance(region, str) else len(region) for region in regions]
    unclear = [width != 4 and (width < 6 or width % 2 == 1) for width in widths]
    if len(set(widths)) == 1 and (width := widths[0]) >= len(_TLP):
        values = np.array(regions)
        counts = values[0, 0] in (0, 1) and (np.diff(values[:, 0]) == 1).all()
        if width == len(_TLP) and counts and np.isin(values[:, 5], (0, 1)).all():
            return _TLP
        flagged = (abs(values[:, -2:]) <= 1).all()  # as a polygon's last corner, this would never leave the origin
        scored = width != 8 and (abs(values[:, 6:7]) <= 1).all()  # eight numbers are VOT's, unless flagged
        numbered = (values[:, :2] % 1 == 0).all() and (values[:, 4:6] > 0).any(0).all()
        if width in _MOT_WIDTHS and numbered and (flagged or scored):
            return _MOT
        unclear[0] |= bool(width == len(_TLP) or flagged or (counts and len(values) > 2))
    if any(unclear):
        row = table.rows[unclear.index(True)]
        cause = f"cannot tell which of the {len(row.cells)} numbers in {row.text[:60]!r} are the box"
        raise table.error(row, f"{cause}: write x,y,w,h, or add a header such as frame,x,y,w,h,score")
    return None


def _row_of_each_frame(table: Table) -> Array:
    """-1 for a frame without one. Frames count from 1, unless there is a frame 0."""
    frames = table.column("frame")
    rows: dict[int, int] = {}
    for index, (row, frame) in enumerate(zip(table.rows, frames, strict=True)):
        if not (0 <= frame <= MAX_FRAME_NUMBER and frame.is_integer()):
            raise table.error(row, f"the frame must be a whole number up to {MAX_FRAME_NUMBER}, not {frame:g}")
        if rows.setdefault(int(frame), index) != index:
            raise table.error(row, f"frame {frame:g} comes twice: keep one target in each file")
    if "id" in table.columns and not table.header and len(set(table.column("id"))) > 1:
        raise TrackerError(f"{table.path} holds several targets: keep one in each file")
    order = np.full(max(rows) + 1, -1)
    order[list(rows)] = list(rows.values())
    return order[0 not in rows :]


def _in_pixels(track: Track, path: Path) -> Track:
    drawn = (region for region in track.regions if not isinstance(region, str) and (region[2:] > 0).any())
    fractions = (region.max() <= 1 and region[2:].min() < 1 for region in drawn)
    if next(fractions, False) and all(fractions):
        raise TrackerError(f"{path} holds fractions of the frame, not pixels: multiply them by its width and height")
    return track


def bounds(region: Array | str) -> Array:
    """Of a box, a polygon or a VOT mask."""
    if not isinstance(region, str):
        return region if len(region) == 4 else polygon_bounds(region.reshape(-1, 2))
    x, y, width, _, *runs = map(int, region[1:].split(","))
    ends = np.cumsum(runs, dtype=int)
    first, last = ends[:-1:2], ends[1::2] - 1  # of each run of ones, in row-major order
    first, last = first[last >= first], last[last >= first]
    if not len(first) or not width:
        return ABSENT
    wraps = (first // width != last // width).any()
    left, right = (0, width) if wraps else ((first % width).min(), (last % width).max() + 1)
    return np.array([x + left, y + first[0] // width, right - left, last[-1] // width - first[0] // width + 1], float)
