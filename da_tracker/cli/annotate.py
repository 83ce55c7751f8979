"""`da-tracker annotate`."""

import os
import sys
import webbrowser
from contextlib import closing
from pathlib import Path
from typing import Any

from da_tracker.page.project import Project
from da_tracker.page.server import create_server
from da_tracker.video.sources import open_source


def run(arguments: dict[str, Any], source: str, keyframes: Path | None, port: int, browser: bool) -> None:
    clip = open_source(source)
    place = Path(os.path.abspath(source if os.path.isdir(source) or not clip.files else clip.files[0]))
    with closing(Project(clip, keyframes or place.with_name(f"{place.name}.keyframes.csv"), arguments)) as project:
        server, url = create_server(project, place.name, port)
        print(url, flush=True)
        print(
            f"Open that address. Every edit is saved to {project.path}. Ctrl-C stops.\n"
            f"From another machine, first run: ssh -L {server.port}:127.0.0.1:{server.port} THIS-MACHINE",
            file=sys.stderr,
        )
        # Without a desktop, a text browser would take over the terminal.
        if browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)):
            webbrowser.open(url)
        server.serve_forever()
