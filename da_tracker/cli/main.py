"""The command's options. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from da_tracker import __version__, presets
from da_tracker.cli.evaluate_options import evaluate
from da_tracker.cli.options import NAMES, PATH, tracker_arguments, tracker_options
from da_tracker.errors import TrackerError, without_secrets

_NO_MEMORY = re.compile("bad_alloc|Failed to allocate|can't allocate memory|can't start new thread")
"""How ONNX Runtime, OpenCV, torch and threading say it."""


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="da-tracker")
def command() -> None:
    """Follow an object through a video, from one box."""


command.add_command(evaluate)


@command.command()
@click.option("--tracker", default=presets.DEFAULT, show_default=True, help=NAMES)
@click.option("--video", "--out", type=PATH, default="demo.mp4", show_default=True, help="The video to write.")
@click.option("--masks", is_flag=True, help="Draw the target's mask too.")
@tracker_options
def demo(tracker: str, video: Path, masks: bool, **options: Any) -> None:
    """Track a built-in clip, write a video, and print accuracy and speed."""
    from da_tracker.cli.demo import run

    run(tracker_arguments(tracker, masks=masks, **options), video)


@command.command()
@click.argument("source")
@click.option("--box", "boxes", multiple=True, metavar="X,Y,W,H[@FIRST[-LAST]]", help="A target. Repeat for more.")
@click.option("--point", "points", multiple=True, metavar="X,Y[@FIRST[-LAST]]", help="A target, by a point on it.")
@click.option("--label", "names", multiple=True, metavar="NAME", help="For exports: one for all targets, or one each.")
@click.option("--keyframes", type=PATH, help="Boxes to track between, both ways: frame,id,x,y,w,h or CVAT's XML.")
@click.option("--tracker", default=presets.DEFAULT, show_default=True, help=NAMES)
@click.option("--out", type=PATH, help="A .txt, .csv or .jsonl file.  [default: standard output]")
@click.option("--format", "form", type=click.Choice(["txt", "csv", "jsonl", "mot"], case_sensitive=False))
@click.option("--video", type=PATH, help="Write the frames with the results drawn on them (.mp4).")
@click.option("--masks", type=PATH, help="A folder for masks as PNG files. They are drawn in --video too.")
@click.option("--export", "exports", multiple=True, metavar="FORMAT=FOLDER", help="A data set: cvat, coco, yolo, mot.")
@click.option("--start", default="1", metavar="WHEN", help="The first frame, from 1, or a time: 12.5s, 1:30.")
@click.option("--end", metavar="WHEN", help="The last frame, or a time.")
@click.option("--show", is_flag=True, help="Watch in a window. Q stops.")
@tracker_options
def track(
    tracker: str, assignments: tuple[str, ...], seed: int, device: str, weights: Path | None, **options: Any
) -> None:
    """Follow targets through SOURCE: a video file, an image folder, a camera index or a stream URL.

    Without --box, --point or --keyframes, draw the box in a window.
    """
    from da_tracker.cli.track import run

    run(tracker_arguments(tracker, assignments, seed=seed, device=device, weights=weights), **options)


@command.command()
@click.argument("source")
@click.option("--keyframes", type=PATH, help="The file to go on from and save to.  [default: SOURCE.keyframes.csv]")
@click.option("--tracker", default=presets.DEFAULT, show_default=True, help=NAMES)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port on 127.0.0.1.  [default: a free one]")
@click.option("--browser/--no-browser", default=True, help="Open the page, if there is a desktop.")
@tracker_options
def annotate(
    tracker: str, assignments: tuple[str, ...], seed: int, device: str, weights: Path | None, **options: Any
) -> None:
    """Label SOURCE, a video file or an image folder, in the browser: click, watch, mend and export."""
    from da_tracker.cli.annotate import run

    run(tracker_arguments(tracker, assignments, seed=seed, device=device, weights=weights), **options)


@command.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--tracker", default=presets.DEFAULT, show_default=True, help="fast, balanced or accurate.")
@click.option("--masks", is_flag=True, help="Include what masks and clicks need.")
@tracker_options
def bundle(folder: Path, tracker: str, masks: bool, **options: Any) -> None:
    """Write a tracker's exported networks to DIR. With that as its weights, it runs without torch or the hub."""
    from da_tracker.cli.bundle import run

    run(tracker_arguments(tracker, masks=masks, **options), folder)


@command.command("vot-workspace")
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--sequences", type=PATH, help="Your own sequences, in any layout that evaluate reads.")
@click.option("--stack", help="An official stack, such as vots2023 or vot2022/shorttermbox.")
def vot_workspace(folder: Path, sequences: Path | None, stack: str | None) -> None:
    """Write a vot-toolkit workspace with every tracker registered. Run it again to set stale results aside."""
    from da_tracker.toolkits.vot_workspace import create

    click.echo(create(folder, sequences, stack))


def main() -> None:
    try:
        with _ending_as_on_ctrl_c():
            command.main(prog_name="da-tracker", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _fail(error.format_message(), 2)
    except click.Abort:
        _fail("stopped", 130)
    except TrackerError as error:
        _fail(str(error), 1)
    except OSError as error:
        _fail(f"{error.filename or 'cannot write the output'}: {error.strerror or error}", 1)
    except Exception as error:
        if not (isinstance(error, MemoryError) or _NO_MEMORY.search(str(error))):
            raise
        _fail("out of memory: track fewer targets at a time, or allow the process more", 1)


@contextmanager
def _ending_as_on_ctrl_c() -> Iterator[None]:
    """When the process is told to end, or its terminal closes. Under nohup the latter stays ignored."""

    def stop(*_: object) -> None:
        for number in endings:  # a second signal must not break off the closing of files
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    endings = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL
    ]
    for number in endings:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in endings:
            signal.signal(number, signal.SIG_DFL)


def _fail(message: str, status: int) -> None:
    for argument in sorted(sys.argv[1:], key=len, reverse=True):  # a URL may have been typed in any place
        value = argument.partition("=")[2] if argument.startswith("--") else argument.strip()
        if (shown := without_secrets(value)) != value:
            for spelling in value, repr(value)[1:-1], str(Path(value)):
                message = message.replace(spelling, shown)
    with suppress(OSError):  # the terminal may be gone
        click.echo(f"da-tracker: {message}", err=True)
    sys.exit(status)
