"""Tables of numbers as people and spreadsheets save them: any separator, titles, a header, empty rows."""

import csv
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from da_tracker.errors import TrackerError

MIN_CELLS = 4
"""A table of boxes is at least this wide, which tells its separator from a decimal comma."""
_MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none"}
_NUMBER = re.compile(r"[+-]?(?:(?:\d{1,3}(?:[., ]\d{3})+|\d+)(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?|[+-]?inf", re.I)
_EITHER_WAY = re.compile(r"[+-]?[1-9][.,]\d{3}")  # 1.202 is a likely coordinate as a fraction and as 1202
_PLAIN = str.maketrans("\N{MINUS SIGN}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}", "-  ", "'\"()[]")
_SEPARATORS = ";|\t,"


@dataclass(frozen=True)
class Row:
    line: int
    text: str
    cells: list[str]
    """As they were typed, so a number may still have brackets around it."""
    separator: str | None

    def padded(self, width: int) -> Row:
        return replace(self, cells=self.cells + [""] * (width - len(self.cells)))


@dataclass(frozen=True)
class Table:
    path: Path
    header: Row | None
    columns: dict[str, int]
    """Where the header has each name that was asked for."""
    rows: list[Row]

    def error(self, row: Row, cause: str) -> TrackerError:
        return TrackerError(f"{self.path}, line {row.line}: {cause}")

    def column(self, name: str) -> list[float]:
        return [self.number(row, row.cells[self.columns[name]]) for row in self.rows]

    def number(self, row: Row, cell: str) -> float:
        """NaN for an empty cell."""
        continental = row.separator == ";"
        if self._decimal_mark != "," and not continental and cell.removeprefix("-").replace(".", "", 1).isdecimal():
            return float(cell)  # the usual case, which large data sets have millions of
        if cell.startswith("(") and cell.endswith(")"):
            raise self.error(row, f"{cell[:40]} may be a negative number: write it with its sign, or without brackets")
        if (cell := _plain(cell)).lower() in _MISSING:
            return math.nan
        if cell.lower() in ("true", "false"):
            return float(cell.lower() == "true")
        if not _NUMBER.fullmatch(cell):
            raise self.error(row, f"{cell[:40]!r} is not a number")
        point = self._decimal_mark
        if not point and _EITHER_WAY.fullmatch(cell) and ("," in cell or continental):
            raise self.error(row, f"{cell} may be a fraction or {re.sub('[.,]', '', cell)}: write it another way")
        group = "." if point == "," else ","
        if group in cell and not re.fullmatch(rf"[+-]?\d{{1,3}}([{group}]\d{{3}})+([^{group}\d]\d*)?", cell):
            raise self.error(row, f"{cell} has another decimal mark than the numbers above it: use one throughout")
        try:
            return float(cell.replace(group, "").replace(" ", "").replace(",", "."))
        except ValueError:
            raise self.error(row, f"{cell[:40]!r} is not a number") from None

    @cached_property
    def _decimal_mark(self) -> str | None:
        """That of the first number that leaves no doubt."""
        cells = (row.cells[i] for row in self.rows for i in self.columns.values() or range(len(row.cells)))
        for cell in (_plain(cell) for cell in cells if "." in cell or "," in cell):
            if _NUMBER.fullmatch(cell) and not _EITHER_WAY.fullmatch(cell):
                return max(".,", key=cell.rfind)
        return None


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that hold something, with their numbers."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise TrackerError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    return [(number, line) for number, line in enumerate(lines, 1) if line.strip(' \t,;"|\x1a\xa0')]


def read_table(path: Path, names: Mapping[str, str]) -> Table:
    """`names` gives each column a regular expression for its heading, in lower case and without punctuation."""
    lines = read_lines(path)
    rows = [_row(*line) for line in lines]
    start = next((index for index, row in enumerate(rows) if _is_data(row)), len(rows))
    leading, rows = rows[:start], rows[start:]
    header = max(reversed(leading), key=lambda row: len(_headings(row, names)), default=None)
    if header and len(_headings(header, names)) < 2:  # a title, unless it is laid out like the rows
        header = leading[-1]
        if not rows or len(_filled(header)) != len(_filled(rows[0])) or not re.search(r"[,;|\t]", header.text):
            header = None
    if not header or len(header.cells) < MIN_CELLS:
        return Table(path, None, {}, [Row(row.line, row.text, _filled(row), row.separator) for row in rows])
    # What follows the header is split as it is, whatever a label holds. There, one number makes a row data.
    first = rows[0].line if rows else math.inf
    rows = [_row(number, line, header.separator) for number, line in lines if number > header.line]
    rows = [r for r in rows if r.line >= first or (len(r.cells) >= MIN_CELLS and any(map(_is_number, r.cells)))]
    width, columns = len(header.cells), dict[str, int]()
    table = Table(path, header, columns, [row.padded(width) for row in rows])
    for name, index in _headings(header, names):
        if columns.setdefault(name, index) != index:
            raise table.error(header, f"{header.cells[columns[name]]} and {header.cells[index]} both mean {name}")
    for row in rows:
        if any(row.cells[width:]):
            raise table.error(row, f"{row.text[:60]!r} has more cells than the header's {width}")
    return table


def _row(number: int, line: str, expected: str | None = None) -> Row:
    if separator := expected if expected and line.count(expected) >= MIN_CELLS - 1 else _separator(line):
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    elif not _are_spaced_numbers(cells := _plain(line).lstrip("#% ").split()):
        cells = re.findall(r"[^\s,;|]+", " ".join(cells))
    return Row(number, line.strip(), cells, separator)


def _separator(line: str) -> str | None:
    """None for spaces, and for a short row."""
    separator = next((mark for mark in _SEPARATORS if line.count(mark) >= MIN_CELLS - 1), None)
    return None if separator == "," and " " in line and _are_spaced_numbers(_plain(line).split()) else separator


def _are_spaced_numbers(words: list[str]) -> bool:
    """Any comma among them is a decimal one."""
    return len(words) >= MIN_CELLS and all(_is_number(word) and word[-1] != "," for word in words)


def _plain(text: str) -> str:
    return text.translate(_PLAIN).strip()


def _filled(row: Row) -> list[str]:
    """Without the empty columns around the table, or the extra tabs that line it up."""
    used = [index for index, cell in enumerate(row.cells) if cell]
    return [cell for cell in row.cells[used[0] : used[-1] + 1] if cell or "\t" not in row.text] if used else []


def _is_number(cell: str) -> bool:
    return bool((cell := _plain(cell)) and (cell.lower() in _MISSING or _NUMBER.fullmatch(cell)))


def _is_data(row: Row) -> bool:
    count = sum(map(_is_number, row.cells))
    return count >= MIN_CELLS - 1 or 0 < count == len(_filled(row))


def _headings(row: Row, names: Mapping[str, str]) -> list[tuple[str, int]]:
    plain = [re.sub(r"[\W_]|(px|pixels?)$", "", _plain(cell).lower()) for cell in row.cells]
    return [(name, i) for i, cell in enumerate(plain) for name, pattern in names.items() if re.fullmatch(pattern, cell)]
