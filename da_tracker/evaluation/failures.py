"""Pictures of why a tracker failed: frames around each failure, and lines of overlap and score over time."""

import io
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import cv2
import numpy as np
from matplotlib.ticker import MaxNLocator
from PIL import Image

from da_tracker.errors import TrackerError
from da_tracker.evaluation.comparison import Comparison, Entry
from da_tracker.evaluation.sequences import Sequence
from da_tracker.geometry import Array, Crop, edges_of, filled, size_of

MAX_STRIPS = 200
"""For each tracker. The longest failures get them, so that a page of thousands still opens."""
TRUE_COLOUR, TRACKER_COLOUR = (0, 230, 255), (255, 120, 0)
TILE_PIXELS = 200
TILE_CONTEXT = 1.6
"""A tile's side, over that of the square that holds both boxes."""
MIN_TILE_SIDE = 96
LEAD_FRAMES = 10
TIMELINE_POINTS = 500


@dataclass
class Tile:
    number: int
    overlap: float
    score: float
    boxes: Array
    """The true one and the tracker's."""
    jpeg: bytes = b""


@dataclass(frozen=True)
class Failure:
    first: int
    last: int
    tiles: list[Tile] = field(default_factory=list)


def illustrate(comparison: Comparison) -> dict[str, dict[str, list[Failure]]]:
    """The failures of each tracker's first repetition, by sequence. Each clip is read once."""
    failures, wanted = {}, defaultdict[str, list[Tile]](list)
    for tracker, entries in comparison.entries.items():
        failures[tracker] = own = {
            name: [Failure(*span) for span in runs[0].failures] for name, runs in entries.items()
        }
        every = [(name, failure) for name in own for failure in own[name]]
        for name, failure in sorted(every, key=lambda item: item[1].first - item[1].last)[:MAX_STRIPS]:
            failure.tiles.extend(_tiles(entries[name][0], failure))
            wanted[name] += failure.tiles
    for sequence in comparison.sequences:
        with suppress(TrackerError, OSError):  # results can be compared without the footage
            for number, frame in _frames(sequence, {tile.number for tile in wanted[sequence.name]}):
                for tile in (tile for tile in wanted[sequence.name] if tile.number == number):
                    tile.jpeg = _picture(frame, tile.boxes)
    return failures


def timeline(values: Array, first: int) -> str:
    """An SVG path of values from 0 to 1 against frame number, broken at NaN. Each point is its stretch's lowest."""
    commands, pen = [], "M"
    for frames in np.array_split(np.arange(len(values)), min(len(values), TIMELINE_POINTS)):
        lowest = np.fmin.reduce(values[frames])
        if not np.isnan(lowest):
            commands.append(f"{pen}{frames[0] + first},{100 - 100 * np.clip(lowest, 0, 1):.0f}" + "h0" * (pen == "M"))
        pen = "M" if np.isnan(lowest) else "L"
    return "".join(commands)


def frame_ticks(last: int) -> list[int]:
    return [int(tick) for tick in MaxNLocator(8, integer=True).tick_values(1, last) if 1 <= tick <= last]


def _tiles(entry: Entry, failure: Failure) -> list[Tile]:
    """Some time before, the frame before, and the failure's start, middle and end."""
    first, last, scores = failure.first, failure.last, entry.run.scores
    numbers = first - LEAD_FRAMES, first - 1, first, (first + last) // 2, last
    indices = sorted({max(number - entry.first, 0) for number in numbers})
    boxes = np.stack([entry.truth[indices], entry.run.boxes[indices]], axis=1)
    return [
        Tile(index + entry.first, entry.overlaps[index], np.nan if scores is None else scores[index], pair)
        for index, pair in zip(indices, boxes, strict=True)
    ]


def _frames(sequence: Sequence, numbers: set[int]) -> Iterator[tuple[int, Array]]:
    if not numbers:
        return
    source = sequence.source()
    if sequence.images():
        yield from ((number, source.picture(number)) for number in sorted(numbers))
    else:
        yield from ((f.number, f.pixels) for f in source.unbroken(1, max(numbers)) if f.number in numbers)


def _picture(frame: Array, boxes: Array) -> bytes:
    """The part of the frame that shows both boxes."""
    size, drawn = size_of(frame), np.isfinite(boxes).all(1)
    corners = edges_of(boxes[drawn]).reshape(-1, 2).clip(0, size) if drawn.any() else np.array([(0, 0), size])
    side = np.clip(np.ptp(corners, axis=0).max() * TILE_CONTEXT, min(MIN_TILE_SIDE, size.max()), size.max())
    half = np.minimum(side, size) / 2
    crop = Crop(((corners.min(0) + corners.max(0)) / 2).clip(half, size - half), np.array([side, side]), TILE_PIXELS)
    tile = crop.cut(frame)
    tile[~filled(crop.to_patch(np.r_[0, 0, size]), tile.shape)] = 0
    for box, colour in zip(boxes[drawn], np.array([TRUE_COLOUR, TRACKER_COLOUR])[drawn], strict=True):
        left, top, right, bottom = edges_of(crop.to_patch(box)).clip(-TILE_PIXELS, 2 * TILE_PIXELS).astype(int).tolist()
        cv2.rectangle(tile, (left, top), (right, bottom), colour.tolist(), 2)
    file = io.BytesIO()
    Image.fromarray(tile).save(file, "JPEG", subsampling=0)
    return file.getvalue()
