"""`da-tracker bundle`."""

from pathlib import Path
from typing import Any

import click

from da_tracker import clicks
from da_tracker.runtime.graphs import write_bundle
from da_tracker.tracker import Tracker


def run(arguments: dict[str, Any], folder: Path) -> None:
    tracker = Tracker(**arguments)
    wanted = [*tracker.config.networks(tracker.masks), *(clicks.NETWORKS if tracker.masks else ())]
    paths = set(write_bundle(wanted, tracker.runtime.weights, folder))
    click.echo(f"{len(paths)} networks, {sum(path.stat().st_size for path in paths) / 1e6:.0f} MB, in {folder}")
