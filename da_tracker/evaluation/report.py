"""A comparison as a text table, as JSON and as one self-contained HTML page."""

import base64
import io
import json
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from da_tracker.evaluation import metrics
from da_tracker.evaluation.comparison import Comparison
from da_tracker.files import write_text
from da_tracker.geometry import Array

_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#555555"]
_COLUMNS = {
    "auc": ("AUC", ".3f"),
    "precision": ("Precision", ".3f"),
    "ao": ("AO", ".3f"),
    "sr": ("SR", ".3f"),
    "mean_overlap": ("Mean overlap", ".3f"),
    "centre_error": ("Centre error", ".1f"),
    "fps": ("fps", ".1f"),
}
_TIMELINE_POINTS = 400


def write_report(comparison: Comparison, folder: Path) -> str:
    """Writes report.json and report.html, and returns the table."""
    summary = comparison.summary()
    trackers = summary["trackers"]
    write_text(folder / "report.json", json.dumps(summary, indent=1) + "\n")
    rows = _rows(trackers)
    colours = {name: _COLOURS[index % len(_COLOURS)] for index, name in enumerate(trackers)}
    template = (files(__package__) / "report.html.jinja").read_text(encoding="utf-8")
    page = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(template)
    context = {"comparison": comparison, "trackers": trackers, "rows": rows, "colours": colours, "timeline": _timeline}
    write_text(folder / "report.html", page.render(plots=_plots(trackers, colours), **context))
    width = max(len(row[0]) for row in rows)
    lines = [row[0].ljust(width) + "".join(cell.rjust(14) for cell in row[1:]) for row in rows if trackers]
    return "\n".join([comparison.title, *lines])


def _rows(trackers: dict[str, Any]) -> list[list[str]]:
    keys = [key for key in _COLUMNS if all(key in figures for figures in trackers.values())]
    return [["Tracker", *(_COLUMNS[key][0] for key in keys)]] + [
        [name, *("-" if figures[key] is None else format(figures[key], _COLUMNS[key][1]) for key in keys)]
        for name, figures in trackers.items()
    ]


def _plots(trackers: dict[str, Any], colours: dict[str, str]) -> str:
    """The success and precision plots as a base64 SVG."""
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    panels = [
        ("Success", "Overlap threshold", metrics.OVERLAP_THRESHOLDS, "success_curve", "auc"),
        ("Precision", "Centre error threshold (px)", metrics.ERROR_THRESHOLDS, "precision_curve", "precision"),
    ]
    for position, (title, label, thresholds, curve, headline) in enumerate(panels, 1):
        axes = figure.add_subplot(1, 2, position, title=title, xlabel=label, ylabel="Share of frames", ylim=(0, 1.01))
        axes.set_xlim(0, thresholds[-1])
        axes.grid(alpha=0.3)
        for name, figures in trackers.items():
            axes.plot(thresholds, figures[curve], color=colours[name], label=f"[{figures[headline]:.3f}] {name}")
        for text in axes.legend().get_texts() if trackers else []:
            text.set_parse_math(False)
    picture = io.BytesIO()
    figure.savefig(picture, format="svg")
    return base64.b64encode(picture.getvalue()).decode()


def _timeline(overlaps: Array) -> str:
    """An SVG path of overlap (0 to 100, downwards) against frame, broken where the target is absent."""
    commands, pen = [], "M"
    for frames in np.array_split(np.arange(len(overlaps)), min(len(overlaps), _TIMELINE_POINTS)):
        worst = np.fmin.reduce(overlaps[frames])
        if not np.isnan(worst):
            commands.append(f"{pen}{frames[0] + 0.5},{100 - 100 * worst:.0f}")
        pen = "M" if np.isnan(worst) else "L"
    return "".join(commands)
