"""vot-toolkit's trackers.ini. TraX drops arguments, so its keys configure the server through the environment:

DA_TRACKER         NAME[,SETTING=VALUE...]
DA_TRACKER_ABSENT  what to report for a target that is not found: `guess` (the default) or `empty`
DA_TRACKER_DEVICE  auto (the default), cpu or cuda
"""

import configparser
import os
import shlex
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from da_tracker import presets
from da_tracker.errors import TrackerError, unknown
from da_tracker.settings import parse_tracker

FILE = "trackers.ini"
ORIGINS = "origins"
"""A workspace's folder of records of what produced its results."""

_WINDOWS = sys.platform == "win32"
_LIBRARY_PATH = "PATH" if _WINDOWS else "LD_LIBRARY_PATH"  # the toolkit blanks it unless the registry sets it


@dataclass(frozen=True)
class Options:
    tracker: str
    absent: str
    device: str

    @classmethod
    def read(cls, environment: Mapping[str, str]) -> Options:
        return cls(
            environment.get("DA_TRACKER", presets.DEFAULT),
            environment.get("DA_TRACKER_ABSENT", "guess"),
            environment.get("DA_TRACKER_DEVICE", "auto"),
        )

    def arguments(self) -> dict[str, Any]:
        """`Tracker`'s."""
        if self.absent not in ("guess", "empty"):
            raise unknown("DA_TRACKER_ABSENT", self.absent, ["guess", "empty"])
        return {**parse_tracker(self.tracker), "device": self.device}


def quoted(text: str) -> str:
    """One word of a command line."""
    return subprocess.list2cmdline([text]) if _WINDOWS else shlex.quote(text)


def registry(python: str | None = None, absent: str = "guess") -> str:
    """The text with every tracker. With `python`, it is a workspace's own; without, the toolkit's Python runs them."""
    # The toolkit pastes `python` into a command line. It resolves `paths` from this file, wherever the workspace has
    # moved, and passes them on as PYTHONPATH: the server has no other way to learn whose results it makes.
    own = {"python": quoted(python).replace("%", "%%").replace("\n", "\n "), "paths": ORIGINS} if python else {}
    sections = []
    for name in presets.NAMES:
        keys = {
            "label": (identifier := presets.identifier(name)),
            "protocol": "traxpython",
            **own,
            "command": "da_tracker.toolkits.trax_server",
            "timeout": 300,
            "env_DA_TRACKER": name,
            "env_DA_TRACKER_ABSENT": absent,
            f"env_{_LIBRARY_PATH}": f"${_LIBRARY_PATH}",
        }
        sections.append(f"[{identifier}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items()))
    return "\n".join(sections)


def serving_workspace() -> Path | None:
    """The workspace whose registry started this process, if it keeps records."""
    paths = map(Path, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return next((path.parent for path in paths if path.name == ORIGINS and (path.parent / FILE).is_file()), None)


def registered(workspace: Path) -> dict[str, Options]:
    """By identifier, the workspace's trackers that this installation runs."""
    parser, trackers = configparser.ConfigParser(), {}
    try:
        parser.read(workspace / FILE)
        for identifier in parser.sections():
            keys = dict(parser[identifier])
            variables = {key[4:].upper(): os.path.expandvars(keys[key]) for key in keys if key.startswith("env_")}
            if "DA_TRACKER" in variables and _is_this_python(keys.get("python", "")):
                trackers[identifier] = Options.read(os.environ | variables)
    except (configparser.Error, ValueError) as error:
        raise TrackerError(f"cannot read {workspace / FILE}: {' '.join(str(error).split())}") from error
    return trackers


def _is_this_python(command: str) -> bool:
    """By its folder, in which it has several names."""
    words = shlex.split(command, posix=not _WINDOWS)
    return any(Path(word.strip('"')).parent == Path(sys.executable).parent for word in words[:1])
