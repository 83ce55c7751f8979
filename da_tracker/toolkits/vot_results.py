"""Keeps a workspace's results from outliving what produced them. vot-toolkit knows them by the identifier alone."""

import itertools
import json
import shutil
from pathlib import Path

from da_tracker.files import write_text
from da_tracker.provenance import origin
from da_tracker.toolkits.vot_registry import ORIGINS, Options, registered

EARLIER = "earlier"
"""Results that were set aside. Under `results`, the toolkit would analyse them even if they are incomplete."""


def set_stale_aside(workspace: Path, running: Options | None = None) -> list[Path]:
    """Move the results that today's trackers would not repeat, and return where to. `running` is about to add some."""
    moved = []
    for identifier, options in registered(workspace).items():
        results, record = workspace / "results" / identifier, workspace / ORIGINS / f"{identifier}.json"
        if not (options == running if running else results.is_dir()):
            continue
        now = json.dumps({**origin(**options.arguments()), "absent": options.absent}, indent=1, sort_keys=True)
        if record.is_file() and record.read_text(encoding="utf-8", errors="replace") == now:
            continue
        if results.is_dir():
            # The toolkit's analyses are cached by the identifier too.
            shutil.rmtree(workspace / "cache" / "analysis", ignore_errors=True)
            places = (workspace / EARLIER / f"{identifier}@{number}" for number in itertools.count(1))
            moved.append(place := next(place for place in places if not place.exists()))
            place.parent.mkdir(exist_ok=True)
            shutil.move(results, place)
            if record.is_file():
                shutil.copyfile(record, place / "origin.json")
        write_text(record, now)
    return moved


def passed_over_sequences(workspace: Path, frame: Path) -> bool:
    """Whether the toolkit, which begins at this frame, has taken the results of earlier sequences for done."""
    listing = workspace / "sequences" / "list.txt"
    later = listing.read_text(encoding="utf-8").splitlines()[1:] if listing.is_file() else []
    return any(listing.parent / name.strip() in frame.parents for name in later if name.strip())


def describe(moved: list[Path]) -> str:
    return f"results of other code, weights or settings were moved to {', '.join(map(str, moved))}"
