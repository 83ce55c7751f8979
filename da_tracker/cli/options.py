"""The options that several subcommands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from da_tracker import presets, settings

PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)
NAMES = ", ".join(presets.NAMES)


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


def tracker_arguments(spec: str, assignments: tuple[str, ...], **options: Any) -> dict[str, Any]:
    return {**settings.parse_tracker(spec, assignments), **options}
