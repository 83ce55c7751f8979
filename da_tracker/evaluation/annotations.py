"""Ground-truth and result files: one region per line."""

import re
from pathlib import Path

import numpy as np

from da_tracker.errors import TrackerError
from da_tracker.geometry import Array, polygon_bounds

ABSENT = np.full(4, np.nan)
_COLUMNS = [("x", "left"), ("y", "top"), ("w", "width"), ("h", "height")]


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that hold something, with their numbers."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise TrackerError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip(' \t,;"|\x1a\xa0')]


def read_regions(path: Path) -> list[Array | str]:
    """Per frame: x, y, w, h, or a polygon's corners, or a VOT mask's text, or ABSENT. Titles and a header may lead."""
    regions: list[Array | str] = []
    order = [0, 1, 2, 3]
    for number, line in read_lines(path):
        if re.fullmatch(r"m-?\d+,-?\d+(,\d+){2,}", line):
            regions.append(line)
            continue
        fields = _fields(line)
        values = [_number(field) for field in fields]
        if not regions and values[0] is None and sum(value is not None for value in values) < 3:
            order = _column_order(fields, f"{path}, line {number}") or order
        elif None in values or not (len(values) in (1, 4) or (len(values) >= 6 and len(values) % 2 == 0)):
            raise TrackerError(f"{path}, line {number}: {line[:60]!r} is not x,y,w,h, a polygon or a mask")
        elif len(values) == 1 and values[0] not in (0, 1, 2) and values[0] == values[0]:
            raise TrackerError(f"{path}, line {number}: {line[:60]!r} is one number, not x,y,w,h")
        else:
            region = np.array(values, dtype=float)
            regions.append(ABSENT if len(region) == 1 else region[order] if len(region) == 4 else region)
    return regions


def read_boxes(path: Path) -> Array:
    """Boxes (N, 4), with NaN where the target is absent. Polygons and masks give their bounds."""
    boxes = np.array([_bounds(region) for region in read_regions(path)]).reshape(-1, 4)
    boxes[~(np.isfinite(boxes).all(1) & (boxes[:, 2:] > 0).all(1))] = np.nan
    return boxes


def read_flags(path: Path) -> Array:
    """All the whole numbers in a file of labels."""
    return np.array([int(flag) for _, line in read_lines(path) for flag in re.findall(r"\d+", line)], dtype=int)


def _fields(line: str) -> list[str]:
    line = re.sub(r"[\"'()\[\]]", "", line).strip(" \t,;|").replace("\N{MINUS SIGN}", "-")
    spaced = re.split(r"\s*[;|]\s*|\s+", line)
    if len(spaced) >= 4 and all(re.fullmatch(r"-?\d+(,\d+)?|nan", field, re.IGNORECASE) for field in spaced):
        return [field.replace(",", ".") for field in spaced]  # decimal commas
    return re.split(r"\s*[,;|]\s*|\s+", line)


def _number(field: str) -> float | None:
    try:
        return float(field)
    except ValueError:
        return np.nan if field.upper() in ("NA", "N/A", "#N/A", "NULL", "NONE") else None


def _column_order(fields: list[str], where: str) -> list[int] | None:
    """Where x, y, w and h are, if this line is a header."""
    names = [field.lower() for field in fields]
    order = [index for spellings in _COLUMNS for index, name in enumerate(names) if name in spellings]
    if len(names) == 4 and {"x2", "xmax", "x_max", "right"} & set(names):
        raise TrackerError(f"{where}: the columns are corners, but x,y,w,h is needed")
    return order if len(order) == len(names) == 4 else None


def _bounds(region: Array | str) -> Array:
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
