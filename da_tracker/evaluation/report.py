"""Writes a comparison: JSON, one self-contained HTML page, figures as PDF, and tables as CSV and LaTeX."""

import base64
import json
from importlib.resources import files
from pathlib import Path

import jinja2
import numpy as np

from da_tracker.errors import legible
from da_tracker.evaluation import failures, metrics, plots, sheets
from da_tracker.evaluation.comparison import Comparison
from da_tracker.evaluation.measures import MEASURES, summarise
from da_tracker.files import write_bytes, write_text


def write_report(comparison: Comparison, folder: Path) -> str:
    """Returns the table for a terminal."""
    summary = summarise(comparison)
    write_text(folder / "report.json", json.dumps(summary, indent=1) + "\n")
    for name, text in (sheets.as_csv(summary) | sheets.as_latex(summary)).items():
        write_text(folder / "tables" / name, legible(text))
    pictures = {}
    for plot in plots.PLOTS:
        path = folder / "figures" / f"{plot}.pdf"
        if drawn := plots.draw(summary, plot, ("pdf", "svg")):
            document, pictures[plot] = drawn
            write_bytes(path, document)
        else:
            path.unlink(missing_ok=True)  # an earlier report's
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"base64": lambda data: base64.b64encode(data).decode(), "gap": np.isnan}
    page = environment.from_string((files(__package__) / "report.html.jinja").read_text(encoding="utf-8")).render(
        comparison=comparison,
        summary=summary,
        pictures=pictures,
        failed=failures.illustrate(comparison),
        failures=failures,
        stretches=metrics.stretches,
        sheets=sheets,
        measures=MEASURES,
    )
    write_text(folder / "report.html", legible(page))
    return "\n".join([f"{comparison.title} (da_tracker {summary['version']})", *sheets.as_text(summary)])
