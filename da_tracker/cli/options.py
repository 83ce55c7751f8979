"""The command's options. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from da_tracker import __version__, presets, settings

PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)
NAMES = ", ".join(presets.NAMES)
TRACKERS = f"Repeatable: {NAMES}; module:Class or file.py:Class in got10k's style; opencv-NAME, such as opencv-mil."


def tracker_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option("--set", "assignments", multiple=True, metavar="NAME=VALUE", help="Change a tracker setting."),
        click.option("--seed", type=int, default=0, help="Seed of the tracker's random numbers."),
        click.option("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N."),
        click.option("--weights", type=PATH, help="A local weight file or folder, instead of the hub."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _arguments(spec: str, options: dict[str, Any]) -> dict[str, Any]:
    """`Tracker`'s. They are taken out of `options`."""
    arguments = settings.parse_tracker(spec, options.pop("assignments"))
    return arguments | {name: options.pop(name) for name in ("seed", "device", "weights")}


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="da-tracker")
def command() -> None:
    """Follow an object through a video, from one box."""


@command.command()
@click.option("--tracker", default=presets.DEFAULT, show_default=True, help=NAMES)
@click.option("--video", "--out", type=PATH, default="demo.mp4", show_default=True, help="The video to write.")
@click.option("--masks", is_flag=True, help="Draw the target's mask too.")
@tracker_options
def demo(tracker: str, video: Path, masks: bool, **options: Any) -> None:
    """Track a built-in clip, write a video, and print accuracy and speed."""
    from da_tracker.cli.demo import run

    run(_arguments(tracker, options) | {"masks": masks}, video)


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
def track(tracker: str, **options: Any) -> None:
    """Follow targets through SOURCE: a video file, an image folder, a camera index or a stream URL.

    Without --box, --point or --keyframes, draw the box in a window.
    """
    from da_tracker.cli.track import run

    arguments = _arguments(tracker, options)
    run(arguments, **options)


@command.command()
@click.argument("source")
@click.option("--keyframes", type=PATH, help="The file to go on from and save to.  [default: SOURCE.keyframes.csv]")
@click.option("--tracker", default=presets.DEFAULT, show_default=True, help=NAMES)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port on 127.0.0.1.  [default: a free one]")
@click.option("--browser/--no-browser", default=True, help="Open the page, if there is a desktop.")
@tracker_options
def annotate(tracker: str, **options: Any) -> None:
    """Label SOURCE, a video file or an image folder, in the browser: click, watch, mend and export."""
    from da_tracker.cli.annotate import run

    arguments = _arguments(tracker, options)
    run(arguments, **options)


@command.command()
@click.argument("data", type=PATH)
@click.option("--tracker", "trackers", multiple=True, metavar="NAME[,SETTING=VALUE...]", help=TRACKERS)
@click.option("--results", multiple=True, type=PATH, help="A folder of another tracker's boxes. Repeatable.")
@click.option("--out", type=PATH, required=True, help="The folder for results and the report.")
@click.option("--subset", help="2013, 2015 or tb50 (OTB); UAV20L (UAV123); val or test (GOT-10k); test (LaSOT).")
@click.option("--sequence", "patterns", multiple=True, metavar="PATTERN", help="Only these sequences. Repeatable.")
@click.option("--repetitions", type=COUNT, default=1, help="Seeds to average, for trackers that draw random numbers.")
@click.option("--masks", is_flag=True, help="Start from the first true mask, and score masks too (J and F).")
@click.option("--jobs", type=COUNT, default=1, help="Processes on this machine.")
@click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler to run on instead.")
@tracker_options
def evaluate(trackers: tuple[str, ...], **options: Any) -> None:
    """Run trackers on the data set DATA and compare them. Run it again to resume."""
    from da_tracker.cli.evaluate import run

    run(trackers or (() if options["results"] else (presets.DEFAULT,)), **options)


@command.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--tracker", default=presets.DEFAULT, show_default=True, help="fast, balanced or accurate.")
@click.option("--masks", is_flag=True, help="Include what masks and clicks need.")
@tracker_options
def bundle(folder: Path, tracker: str, masks: bool, **options: Any) -> None:
    """Write a tracker's exported networks to DIR. With that as its weights, it runs without torch or the hub."""
    from da_tracker.cli.bundle import run

    run(_arguments(tracker, options) | {"masks": masks}, folder)


@command.command("vot-workspace")
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--sequences", type=PATH, help="Your own sequences, in any layout that evaluate reads.")
@click.option("--stack", help="An official stack, such as vots2023 or vot2022/shorttermbox.")
def vot_workspace(folder: Path, sequences: Path | None, stack: str | None) -> None:
    """Write a vot-toolkit workspace with every tracker registered. Run it again to set stale results aside."""
    from da_tracker.toolkits.vot_workspace import create

    click.echo(create(folder, sequences, stack))
