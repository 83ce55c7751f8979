"""The success, precision and long-term plots, each as a figure for one column of a paper."""

import io
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from da_tracker.errors import legible
from da_tracker.evaluation import metrics

COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195"  # told apart by the colour-blind
_DASHES = "-", "--", "-.", ":"
_INCHES = 4.2, 3.4
_STYLE: Any = {"pdf.fonttype": 42, "text.parse_math": False, "text.usetex": False}  # publishers refuse Type 3 fonts
_CURVES = {
    "success": ("Overlap threshold", metrics.OVERLAP_THRESHOLDS, "auc"),
    "precision": ("Centre error threshold (px)", metrics.ERROR_THRESHOLDS, "precision"),
    "normalised_precision": ("Normalised error threshold", metrics.NORMALISED_THRESHOLDS, "normalised_precision"),
}
PLOTS = *_CURVES, "long_term"


def draw(summary: dict[str, Any], plot: str, forms: tuple[str, ...]) -> list[bytes]:
    """One of PLOTS in each file format. Empty if the summary has no such curves."""
    trackers = summary["trackers"]
    if not trackers or not all(f"{plot}_curve" in figures for figures in trackers.values()):
        return []
    label, thresholds, key = _CURVES.get(plot, ("Tracking recall", (1,), "f_score"))
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=_INCHES, layout="constrained")
        axes = figure.add_subplot(xlabel=label, xlim=(0, thresholds[-1]), ylim=(0, 1.01))
        axes.set_ylabel("Share of frames" if plot in _CURVES else "Tracking precision")
        axes.set_title(legible(f"{plot.replace('_', ' ').capitalize()} on {summary['dataset']}"), fontsize="medium")
        axes.grid(alpha=0.3)
        for rank, (name, figures) in sorted(enumerate(trackers.items()), key=lambda item: -item[1][1][key]):
            curve = figures[f"{plot}_curve"]
            points = (thresholds, curve) if plot in _CURVES else (curve["recall"], curve["precision"])
            axes.plot(
                *points,
                color=COLOURS[rank % len(COLOURS)],
                linestyle=_DASHES[rank % len(_DASHES)],
                marker="" if plot in _CURVES else ".",  # without scores, the curve is one point
                label=legible(f"[{figures[key]:.3f}] {name}"),
            )
        axes.legend(fontsize="x-small").set_in_layout(False)
        files = [io.BytesIO() for _ in forms]
        for file, form in zip(files, forms, strict=True):
            figure.savefig(file, format=form)
    return [file.getvalue() for file in files]
