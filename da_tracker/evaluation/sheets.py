"""A comparison's summary as tables: for the terminal, for spreadsheets and for LaTeX."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

from da_tracker.errors import legible
from da_tracker.evaluation.measures import MEASURES

Summary = dict[str, Any]
_DETAIL = {"tracking_precision", "tracking_recall"}
"""Left to the files, so that a screen holds the rest."""
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " ",
    "\N{REPLACEMENT CHARACTER}": "?",
}  # fmt: skip


def shown(summary: Summary, detail: bool = True) -> list[str]:
    """The measures that some tracker has, the ranking one first."""
    keys = [key for key in MEASURES if any(figures.get(key) is not None for figures in summary["trackers"].values())]
    return sorted((key for key in keys if detail or key not in _DETAIL), key=lambda key: key != summary["ranked_by"])


def number(value: float | None, key: str, sign: str = "") -> str:
    return "-" if value is None else format(value, f"{sign}z{MEASURES[key].form}")


def span(interval: list[float] | None, key: str, sign: str = "") -> str:
    return "[{}, {}]".format(*(number(end, key, sign) for end in interval)) if interval else ""


def as_text(summary: Summary) -> list[str]:
    """The figures, then the ranking one's interval and its difference from the leader's."""
    keys, rank = shown(summary, detail=False), summary["ranked_by"]
    figures = [["Tracker", *(MEASURES[key].title for key in keys)]]
    spreads = [["Tracker", f"{MEASURES[rank].title}, 95% interval", "Minus the leader's"]]
    for name, own in summary["trackers"].items():
        gap = own["differences"].get(rank)
        behind = f"{number(gap['mean'], rank, '+')} {span(gap['interval'], rank, '+')}" if gap else ""
        figures.append([name, *(number(own.get(key), key) for key in keys)])
        spreads.append([name, f"{number(own[rank], rank)} {span(own['intervals'].get(rank), rank)}", behind])
    if len(spreads) == 2:
        spreads = [row[:2] for row in spreads]
    return (_aligned(figures) if keys else []) + (["", *_aligned(spreads)] if summary["sequences_scored"] > 1 else [])


def as_csv(summary: Summary) -> dict[str, str]:
    """By file name."""
    keys, trackers = shown(summary), summary["trackers"]
    parts = "", "_low", "_high", "_difference", "_difference_low", "_difference_high"
    table: list[list[Any]] = [["tracker", "repetitions", *(key + part for key in keys for part in parts)]]
    for name, own in trackers.items():
        table.append([name, own["repetitions"]])
        for key in keys:
            gap, blank = own["differences"].get(key, {}), [None, None]
            table[-1] += [own.get(key), *own["intervals"].get(key, blank)]
            table[-1] += [gap.get("mean"), *(gap.get("interval") or blank)]
    sheets = {"trackers.csv": table}
    for group in "sequence", "attribute":
        rows = [(name, part, row) for name, own in trackers.items() for part, row in own[f"{group}s"].items()]
        used = [key for key in ("sequences", *keys) if any(row.get(key) is not None for *_, row in rows)]
        sheets[f"{group}s.csv"] = [["tracker", group, *used], *([*names, *map(row.get, used)] for *names, row in rows)]
    return {name: _csv_text(rows) for name, rows in sheets.items()}


def as_latex(summary: Summary) -> dict[str, str]:
    """By file name: `tabular`s for the booktabs package. The best figure of each column is bold."""
    keys, trackers = shown(summary), summary["trackers"]
    best = {k: MEASURES[k].best(own[k] for own in trackers.values() if own.get(k) is not None) for k in keys}
    figures, intervals, differences = [], [], []
    for name, own in trackers.items():
        cells = [(r"\textbf{%s}" if own.get(k) == best[k] else "%s") % number(own.get(k), k) for k in keys]
        figures.append([_escaped(name), *cells])
        intervals += [figures[-1], ["", *(_small(span(own["intervals"].get(k), k)) for k in keys)]]
        if gaps := own["differences"]:
            differences.append([_escaped(name), *(f"${number(gaps.get(k, {}).get('mean'), k, '+')}$" for k in keys)])
            differences.append(["", *(_small(span(gaps.get(k, {}).get("interval"), k, "+")) for k in keys)])
    head = ["Tracker", *(_escaped(MEASURES[key].title) for key in keys)]
    tables = {"trackers.tex": figures, "intervals.tex": intervals, "differences.tex": differences}
    return {name: _tabular(head, rows) for name, rows in tables.items()}


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)] for row in rows)
    return ["  ".join(row).rstrip() for row in cells]


def _csv_text(rows: Iterable[list[Any]]) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, str) and re.match(r"\s*[=+@-]", value):
            return "'" + value  # or a spreadsheet would run it as a formula
        return f"{value:z.6f}" if isinstance(value, float) else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return text.getvalue()


def _escaped(text: str) -> str:
    return legible(text).translate(str.maketrans(_LATEX))


def _small(interval: str) -> str:
    return rf"{{\scriptsize ${interval}$}}" if interval else ""


def _tabular(head: list[str], rows: list[list[str]]) -> str:
    header, *body = (" & ".join(row) + r" \\" for row in [head, *rows])
    opening = rf"\begin{{tabular}}{{l{'c' * (len(head) - 1)}}}"
    return "\n".join([opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])
