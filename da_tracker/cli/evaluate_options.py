"""The options of `da-tracker evaluate`. No numerical library is imported until it runs."""

from typing import Any

import click

from da_tracker import presets
from da_tracker.cli.options import COUNT, NAMES, PATH, tracker_options

TRACKERS = f"Repeatable: {NAMES}; module:Class or file.py:Class in got10k's style; opencv-NAME, such as opencv-mil."


@click.command()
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
