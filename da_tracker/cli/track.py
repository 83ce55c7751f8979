"""`da-tracker track`."""

import sys
from collections.abc import Collection
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Any

from tqdm import tqdm

from da_tracker.annotating.exports import EXPORTS
from da_tracker.annotating.filling import Steps, Tracks
from da_tracker.annotating.keyframe_files import read_keyframes
from da_tracker.annotating.keyframes import checked_label
from da_tracker.cli.targets import Wanted, follow, parse_target, precedes
from da_tracker.errors import TrackerError, unknown
from da_tracker.files import check_outputs
from da_tracker.group import TrackerGroup, check_target_count
from da_tracker.inputs import as_point, as_region
from da_tracker.video import screen
from da_tracker.video.frames import Moment, Source, parse_moment
from da_tracker.video.outputs import ROW_FORMATS, MaskWriter, RowWriter, Writer
from da_tracker.video.overlay import OverlayWriter, check_video_name
from da_tracker.video.sources import open_source
from da_tracker.video.threads import ahead, keeping_up


def run(
    arguments: dict[str, Any],
    source: str,
    boxes: tuple[str, ...],
    points: tuple[str, ...],
    names: tuple[str, ...],
    keyframes: Path | None,
    out: Path | None,
    form: str | None,
    video: Path | None,
    masks: Path | None,
    exports: tuple[str, ...],
    start: str,
    end: str | None,
    show: bool,
) -> None:
    check_target_count(len(boxes) + len(points))
    first, last = parse_moment(start), None if end is None else parse_moment(end)
    if precedes(last, first):
        raise TrackerError(f"--end {end} comes before --start {start}")
    texts = [*(("box", text) for text in boxes), *(("point", text) for text in points)]
    wanted = [parse_target(option, text, first, last) for option, text in texts]
    if keyframes and (wanted or names):
        raise TrackerError("--keyframes names every target: leave out --box, --point and --label")
    data_sets = [_parse_export(text) for text in exports]
    clip = open_source(source)
    tracks = Tracks(clip, read_keyframes(keyframes)) if keyframes else None
    labels = tracks.labels if tracks else _labels(names, max(len(wanted), 1))
    if not labels:
        raise TrackerError(f"{keyframes} holds no keyframes: add a row of frame,id,x,y,w,h")
    drawing = not (wanted or tracks)
    if (show or drawing) and not screen.has_screen():
        fix = "pass --box x,y,w,h, or use da-tracker annotate" if drawing else "leave out --show"
        raise TrackerError(f"there is no screen (on Linux, no X11 or XWayland display): {fix}")
    form, tables = _tables(out, form, labels)
    if video:
        check_video_name(video)
    folders = [folder for folder in (masks, *(folder for _, folder in data_sets)) if folder]
    inputs = [*clip.files, *(path for path in (keyframes, arguments.get("weights")) if path and path.exists())]
    check_outputs([path for path in (*tables.values(), video) if path], inputs, clip.remote_size, folders)
    arguments = {**arguments, "masks": masks is not None}

    with ExitStack() as stack:

        def opened(writer: Writer) -> Writer:
            return stack.enter_context(closing(writer))

        quiet = True if out is None and sys.stdout.isatty() else None  # rows on the terminal show the progress
        bar = stack.enter_context(tqdm(total=None, unit="frame", disable=True if drawing else quiet, leave=False))
        if tracks:
            steps = tracks.steps(arguments, first, last, progress=lambda _: bar.update())
            bar.total = tracks.work(first, last)
        else:
            steps = _followed(clip, TrackerGroup(**arguments), wanted, first, last)
        stack.enter_context(closing(steps))
        if (opening := next(steps, None)) is None:  # earlier outputs stay whole until tracking has really begun
            raise TrackerError(f"--start {start} is past the end of the source, or after --end")
        bar.leave = True
        if not tracks:
            final = last if isinstance(last, int) else None if last else clip.length
            bar.reset(final and min(final, clip.length or final) - opening[0].number + 1)
        writers = [opened(RowWriter(path, form, only)) for only, path in tables.items()]
        writers += [opened(OverlayWriter(video, clip.rate, clip.pixel_aspect()))] if video else []
        writers += [opened(MaskWriter(masks))] if masks else []
        writers += [opened(EXPORTS[name](folder, labels, clip.rate)) for name, folder in data_sets]
        writers += [opened(screen.Viewer())] if show or drawing else []
        for frame, results in chain([opening], steps):
            for writer in writers:
                writer.write(frame.number, frame.pixels, results, frame.time)
            bar.update(not tracks)
    if out and len(tables) > 1:
        print(f"Wrote one file per target: {tables[min(labels)]} to {tables[max(labels)]}", file=sys.stderr)


def _followed(clip: Source, group: TrackerGroup, wanted: list[Wanted], first: Moment, last: Moment | None) -> Steps:
    with closing(ahead(clip.between(first, last))) as decoded:
        frames = decoded if clip.patience is None else keeping_up(decoded, clip.patience)
        if (opening := next(frames, None)) is None:
            return
        wanted = wanted or [Wanted(screen.ask_for_box(opening.pixels), first)]
        for target in wanted:
            if as_point(target.region, opening.pixels) is None:
                as_region(target.region, opening.pixels)
        yield from follow(group, wanted, chain([opening], frames))


def _labels(names: tuple[str, ...], targets: int) -> dict[int, str]:
    if len(names) not in (0, 1, targets):
        raise TrackerError(f"there are {len(names)} labels for {targets} targets: give one for all, or one each")
    return dict(enumerate(map(checked_label, names if len(names) > 1 else (names or ("",)) * targets), 1))


def _parse_export(text: str) -> tuple[str, Path]:
    name, _, folder = text.partition("=")
    if not folder:
        raise TrackerError(f"--export {text!r} is not FORMAT=FOLDER, with one of {', '.join(EXPORTS)}")
    if name.lower() not in EXPORTS:
        raise unknown("export", name, EXPORTS)
    return name.lower(), Path(folder).expanduser()


def _tables(out: Path | None, form: str | None, ids: Collection[int]) -> tuple[str, dict[int | None, Path | None]]:
    """The row format, and the files by the one target that each holds (None: all). Plain boxes carry no id."""
    form = form or (out.suffix.lower().lstrip(".") if out else "txt" if len(ids) == 1 else "csv")
    if form not in ROW_FORMATS:
        raise TrackerError(f"cannot tell the format of {out}: end it in .txt, .csv or .jsonl, or pass --format")
    if form != "txt" or len(ids) == 1:
        return form, {None: out}
    if out is None:
        raise TrackerError("plain boxes of several targets need a file each: pass --out, or another --format")
    return form, {target: out.with_stem(f"{out.stem}_{target}") for target in ids}
