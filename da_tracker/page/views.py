"""What the page is told of a project."""

from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from da_tracker.algorithms.contract import FOUND_ABOVE
from da_tracker.geometry import Array
from da_tracker.page.project import Project

TIMELINE_CELLS = 800
DOUBT_SPAN = 9
"""Frames over which certainty is averaged, so that the least certain place is a stretch and not a blip."""
ABSENT = -1


def overview(project: Project) -> dict[str, Any]:
    waiting, tracks = project.waiting(), project.tracks
    targets = []
    for target, stretches in tracks.stretches.items():
        certainty = np.full(tracks.length, np.nan)
        doubts = []
        for stretch in stretches:
            if (rows := project.rows.get(stretch)) is not None:
                certainty[stretch.first - 1 : stretch.last] = rows[:, 5] if stretch.anchor else ABSENT
                if stretch.anchor and stretch in project.done and len(stretch) > bool(stretch.before):
                    smooth = uniform_filter1d(rows[:, 5], DOUBT_SPAN)[bool(stretch.before) :]
                    doubts.append((smooth.min(), stretch.first + bool(stretch.before) + int(smooth.argmin())))
        starts = np.linspace(0, tracks.length, min(tracks.length, TIMELINE_CELLS), endpoint=False).astype(int)
        targets.append(
            {
                "id": target,
                "label": tracks.labels[target],
                "keyframes": [[key.frame, key.box is not None] for key in tracks.keyframes if key.id == target],
                "certainty": _listed(np.minimum.reduceat(certainty, starts)),
                "doubts": [frame for _, frame in sorted(doubts)],
            }
        )
    return {
        "length": tracks.length,
        "size": tracks.picture.shape[1::-1],
        "rate": float(tracks.source.rate),
        "file": str(project.path),
        "targets": targets,
        "waiting": [[stretch.id, stretch.first, stretch.last] for stretch in waiting],
        "undoable": bool(project.history),
        "failure": project.failure,
    }


def boxes_in(project: Project, number: int) -> list[dict[str, Any]]:
    boxes = []
    for target, stretches in project.tracks.stretches.items():
        stretch = next(stretch for stretch in stretches if stretch.last >= number)
        if stretch.before and stretch.before.frame == number:
            if stretch.before.box:
                boxes.append({"id": target, "box": stretch.before.box, "found": True})
        elif (rows := project.rows.get(stretch)) is not None and not np.isnan((row := rows[number - stretch.first])[0]):
            boxes.append({"id": target, "box": row[:4].tolist(), "found": bool(row[4] > FOUND_ABOVE)})
    return boxes


def _listed(values: Array) -> list[float | None]:
    return [None if np.isnan(value) else round(value, 2) for value in values.tolist()]
