"""`da-tracker track`."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from tqdm import tqdm

from da_tracker.errors import TrackerError
from da_tracker.geometry import Box
from da_tracker.group import TrackerGroup, check_target_count
from da_tracker.inputs import as_region
from da_tracker.tracker import Result
from da_tracker.video import screen
from da_tracker.video.frames import Frame, Moment, compare, parse_moment
from da_tracker.video.outputs import ROW_FORMATS, MaskWriter, RowWriter, Writer, check_outputs
from da_tracker.video.overlay import OverlayWriter, check_video_name
from da_tracker.video.sources import open_source
from da_tracker.video.threads import ahead, keeping_up


@dataclass(frozen=True)
class Wanted:
    """A target, and the frames in which to follow it."""

    box: Box
    first: Moment
    last: Moment | None = None


def run(
    arguments: dict[str, Any],
    source: str,
    boxes: tuple[str, ...],
    out: Path | None,
    form: str | None,
    video: Path | None,
    masks: Path | None,
    start: str,
    end: str | None,
    show: bool,
) -> None:
    check_target_count(len(boxes))
    first, last = parse_moment(start), None if end is None else parse_moment(end)
    wanted = [_parse_box(text, first, last) for text in boxes]
    if _reversed(first, last):
        raise TrackerError(f"--end {end} comes before --start {start}")
    clip = open_source(source)
    if (show or not boxes) and not screen.has_screen():
        raise TrackerError(
            "there is no screen (on Linux, no X11 or XWayland display): "
            + ("leave out --show" if boxes else "pass --box x,y,w,h")
        )
    form, tables = _tables(out, form, max(len(boxes), 1))
    if video:
        check_video_name(video)
    if masks and masks.exists() and (not masks.is_dir() or any(masks.iterdir())):
        raise TrackerError(f"{masks} is not an empty folder: masks need a new one")
    check_outputs(
        [path for path in (*tables.values(), video, masks and masks / "1") if path], clip.files, clip.remote_size
    )
    group = TrackerGroup(**{**arguments, "masks": masks is not None})

    with ExitStack() as stack:
        frames = stack.enter_context(closing(ahead(clip.between(first, last))))
        frames = frames if clip.patience is None else keeping_up(frames, clip.patience)
        if (opening := next(frames, None)) is None:
            raise TrackerError(f"--start {start} is past the end of the source")
        wanted = wanted or [Wanted(screen.ask_for_box(opening.pixels), first)]
        for target in wanted:
            as_region(target.box, opening.pixels)
        steps = _follow(group, wanted, chain([opening], frames))
        first_step = next(steps)  # earlier outputs stay whole until tracking has really begun

        def opened(writer: Writer) -> Writer:
            return stack.enter_context(closing(writer))

        writers = [opened(RowWriter(path, form, only)) for only, path in tables.items()]
        writers += [opened(OverlayWriter(video, clip.rate, clip.pixel_aspect()))] if video else []
        writers += [opened(MaskWriter(masks))] if masks else []
        writers += [opened(screen.Viewer())] if show or not boxes else []
        total = clip.length and min(clip.length, last if isinstance(last, int) else clip.length) - opening.number + 1
        quiet = True if out is None and sys.stdout.isatty() else None  # rows on the terminal show the progress
        for frame, results in stack.enter_context(
            tqdm(chain([first_step], steps), total=total, unit="frame", disable=quiet)
        ):
            for writer in writers:
                writer.write(frame.number, frame.pixels, results, frame.time)
    if out and len(tables) > 1:
        print(f"Wrote one file per target: {tables[1]} to {tables[len(tables)]}", file=sys.stderr)


def _follow(
    group: TrackerGroup, wanted: list[Wanted], frames: Iterable[Frame]
) -> Iterator[tuple[Frame, dict[int, Result]]]:
    """Each frame with its results. Targets are numbered in the order of the command line."""
    waiting = dict(enumerate(wanted, 1))
    active: dict[int, int] = {}
    for frame in frames:
        for label in list(active):
            if (last := wanted[label - 1].last) is not None and compare(frame.number, frame.time, last) > 0:
                group.remove(active.pop(label))
        group.step(frame.pixels)
        for label, target in list(waiting.items()):
            if compare(frame.number, frame.time, target.first) >= 0:
                active[label] = group.add(frame.pixels, waiting.pop(label).box)
        yield frame, {label: group.results[active[label]] for label in sorted(active)}
    for label, target in waiting.items():
        raise TrackerError(f"target {label} starts at {target.first}, past the end of the source")


def _parse_box(text: str, start: Moment, end: Moment | None) -> Wanted:
    numbers, at, span = text.partition("@")
    try:
        x, y, w, h = map(float, re.split(r"\s*[,;]\s*|\s+", numbers.strip(" ()[]")))
        first, _, last = span.partition("-")
        target = Wanted((x, y, w, h), parse_moment(first) if at else start, parse_moment(last) if last else None)
    except ValueError:
        raise TrackerError(f"--box {text!r} is not x,y,w,h or x,y,w,h@FIRST-LAST") from None
    if _reversed(start, target.first) or _reversed(target.first, target.last) or (at and _reversed(target.first, end)):
        raise TrackerError(f"--box {text!r} names frames outside the run's, or in the wrong order")
    return target


def _reversed(first: Any, last: Any) -> bool:
    """A frame number and a time cannot be compared before the video is read."""
    return type(first) is type(last) and last < first


def _tables(out: Path | None, form: str | None, targets: int) -> tuple[str, dict[int | None, Path | None]]:
    """The row format, and the files by the one target that each holds (None: all). Plain boxes carry no id."""
    form = form or (out.suffix.lower().lstrip(".") if out else "txt" if targets == 1 else "csv")
    if form not in ROW_FORMATS:
        raise TrackerError(f"cannot tell the format of {out}: end it in .txt, .csv or .jsonl, or pass --format")
    if form != "txt" or targets == 1:
        return form, {None: out}
    if out is None:
        raise TrackerError("plain boxes of several targets need a file each: pass --out, or another --format")
    return form, {label: out.with_stem(f"{out.stem}_{label}") for label in range(1, targets + 1)}
