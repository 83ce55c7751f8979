"""The targets of `--box` and `--point`, followed forwards."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from da_tracker.annotating.filling import Steps
from da_tracker.errors import TrackerError
from da_tracker.group import TrackerGroup
from da_tracker.video.frames import Frame, Moment, compare, parse_moment

_FORMS = {"box": "x,y,w,h", "point": "x,y"}


@dataclass(frozen=True)
class Wanted:
    """A target, and the frames in which to follow it."""

    region: tuple[float, ...]
    first: Moment
    last: Moment | None = None


def parse_target(option: str, text: str, start: Moment, end: Moment | None) -> Wanted:
    numbers, at, span = text.partition("@")
    form = _FORMS[option]
    try:
        values = re.split(r"\s*[,;]\s*|\s+", numbers.strip(" ()[]"))
        region = tuple(float(value) for value, _ in zip(values, form.split(","), strict=True))
        first, _, last = span.partition("-")
        target = Wanted(region, parse_moment(first) if at else start, parse_moment(last) if last else None)
    except ValueError:
        raise TrackerError(f"--{option} {text!r} is not {form} or {form}@FIRST-LAST") from None
    if precedes(target.first, start) or precedes(target.last, target.first) or (at and precedes(end, target.first)):
        raise TrackerError(f"--{option} {text!r} names frames outside the run's, or in the wrong order")
    return target


def precedes(one: Any, other: Any) -> bool:
    """False for a frame number and a time, which cannot be compared before the video is read."""
    return type(one) is type(other) and one < other


def follow(group: TrackerGroup, wanted: list[Wanted], frames: Iterable[Frame]) -> Steps:
    """Each frame with its results. Targets are numbered from 1 in the order of `wanted`."""
    waiting = dict(enumerate(wanted, 1))
    active: dict[int, int] = {}
    for frame in frames:
        for label in list(active):
            if (last := wanted[label - 1].last) is not None and compare(frame.number, frame.time, last) > 0:
                group.remove(active.pop(label))
        group.step(frame.pixels)
        for label, target in list(waiting.items()):
            if compare(frame.number, frame.time, target.first) >= 0:
                active[label] = group.add(frame.pixels, waiting.pop(label).region)
        yield frame, {label: group.results[active[label]] for label in sorted(active)}
    for label, target in waiting.items():
        when = f"frame {target.first}" if isinstance(target.first, int) else target.first
        raise TrackerError(f"target {label} starts at {when}, past the end of the source")
