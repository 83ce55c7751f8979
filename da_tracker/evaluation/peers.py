"""Other people's trackers as entrants: any class in got10k's style, and OpenCV's. And what `--tracker` names."""

import ast
import os
import pkgutil
import random
import re
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from da_tracker import provenance
from da_tracker.errors import TrackerError, unknown
from da_tracker.evaluation.annotations import ABSENT
from da_tracker.evaluation.entrants import Entrant, Preset, timed
from da_tracker.evaluation.results import Run
from da_tracker.evaluation.sequences import Sequence
from da_tracker.geometry import Array
from da_tracker.settings import parse_tracker

OPENCV_PREFIX = "opencv-"
_RANDOM_IN_OPENCV = "mil", "boosting", "tld"


def parse_entrant(
    spec: str, seed: int = 0, masks: bool = False, assignments: Iterable[str] = (), **options: Any
) -> Entrant:
    """From a preset's name, MODULE:CLASS, FILE.py:CLASS or opencv-NAME, each with any ,KEYWORD=VALUE.

    All but the seed is for presets alone.
    """
    name, *keywords = (part.strip() for part in re.split(r",(?![^(\[]*[)\]])", spec))
    if ":" not in name and not name.lower().startswith(OPENCV_PREFIX):
        settings = parse_tracker(spec, assignments) | options
        return Preset(settings.pop("name"), settings, seed, masks)
    settings = dict(map(_keyword, keywords))
    if ":" not in name:
        return OpenCVPeer(name.lower(), settings, seed)
    module, _, attribute = name.rpartition(":")
    file = Path(module).expanduser().absolute()
    module, folder = (file.stem, file.parent) if module.endswith(".py") else (module, Path.cwd())
    if not re.fullmatch(r"[\w.]+:[\w.]+", f"{module}:{attribute}"):
        raise TrackerError(f"{name!r} names no tracker: write module:Class, or file.py:Class")
    return ClassPeer(f"{module}.{attribute}", settings, seed, module, attribute, folder)


@dataclass(frozen=True)
class ClassPeer(Entrant):
    """It has `init(image, box)` and `update(image)` for PIL images, or a `track(files, box)` of its own."""

    module: str
    attribute: str
    folder: Path
    """Searched for the module first."""

    def origin(self) -> dict[str, Any]:
        self._factory()
        top = sys.modules[self.module.partition(".")[0]]
        if hasattr(top, "__path__"):
            sources = [path for folder in top.__path__ for path in Path(folder).rglob("*.py")]
        else:  # a lone module imports from those beside it
            sources = list(Path(top.__file__ or self.folder).parent.glob("*.py"))
        return _origin(self, getattr(top, "__version__", ""), self.settings) | {"code": provenance.code_digest(sources)}

    def is_random(self) -> bool:
        return not getattr(self._build(), "is_deterministic", False)

    def run(self, sequence: Sequence, box: Array) -> Run:
        tracker = self._build()
        if hasattr(tracker, "track") and getattr(tracker.track, "__module__", None) != "got10k.trackers":
            with tempfile.TemporaryDirectory() as scratch:  # got10k calls it too; `init` may not take PIL images
                boxes, seconds = tracker.track(_image_files(sequence, Path(scratch)), box.copy())
            return Run(np.array([self._checked(answer) for answer in boxes]), np.asarray(seconds, dtype=float))

        def start(image: Image.Image) -> Array:
            tracker.init(image, box.copy())
            return box

        answers = timed(map(Image.fromarray, sequence.frames()), start, tracker.update)
        table = np.array([(*self._checked(answer), seconds) for answer, seconds in answers])
        return Run(table[:, :4], table[:, 4])

    def _factory(self) -> Any:
        if str(self.folder) not in sys.path:
            sys.path.insert(0, str(self.folder))
        try:
            factory = pkgutil.resolve_name(f"{self.module}:{self.attribute}")
        except (ImportError, AttributeError) as error:
            raise TrackerError(f"cannot import {self.attribute} from {self.module}: {error}") from error
        meant, found = self.folder / f"{self.module}.py", sys.modules[self.module].__file__
        if meant.is_file() and not (found and meant.samefile(found)):
            raise TrackerError(f"another module is named {self.module} too ({found}): rename {meant}")
        return factory

    def _build(self) -> Any:
        factory = self._factory()
        _seed_everything(self.seed)
        tracker = factory(**self.settings)
        if not (hasattr(tracker, "init") and hasattr(tracker, "update")):
            raise TrackerError("it is no got10k tracker: it needs init(image, box) and update(image)")
        return tracker

    def _checked(self, answer: Any) -> Array:
        try:
            box = ABSENT if answer is None else np.array([float(value) for value in answer]).reshape(4)
        except TypeError, ValueError:
            raise TrackerError(f"update must return x, y, w, h or None, not {str(answer)[:60]!r}") from None
        return box if np.isfinite(box).all() else ABSENT


@dataclass(frozen=True)
class OpenCVPeer(Entrant):
    """Its settings are the fields of the tracker's `Params`, such as the paths of its networks."""

    def origin(self) -> dict[str, Any]:
        parameters = self._parameters()
        return _origin(self, cv2.__version__, {name: getattr(parameters, name) for name in _fields(parameters)})

    def is_random(self) -> bool:
        self._build()
        return self.name.removeprefix(OPENCV_PREFIX) in _RANDOM_IN_OPENCV

    def run(self, sequence: Sequence, box: Array) -> Run:
        tracker = self._build()

        def start(frame: Array) -> tuple[bool, Array]:
            tracker.init(frame, tuple(np.maximum(box.round(), (-np.inf, -np.inf, 1, 1)).astype(int).tolist()))
            return True, box

        frames = (cv2.cvtColor(frame, cv2.COLOR_RGB2BGR) for frame in sequence.frames())
        score = getattr(tracker, "getTrackingScore", lambda: -1)
        answers = timed(frames, start, tracker.update)
        table = np.array([(*(found if ok else ABSENT), seconds, score()) for (ok, found), seconds in answers])
        table[0, 5] = 1
        return Run(table[:, :4], table[:, 4], table[:, 5] if (table[1:, 5] >= 0).any() else None)

    def _home(self) -> tuple[Any, str]:
        """The module that has it, and its class's name there."""
        homes = {
            OPENCV_PREFIX + match[2].lower(): (module, match[1])
            for module in (getattr(cv2, "legacy", None), cv2)
            for name in dir(module)
            if (match := re.fullmatch(r"(Tracker(\w+))_create", name))
        }
        if self.name not in homes:
            raise TrackerError(
                f"this OpenCV has only {', '.join(sorted(homes))}. CSRT, KCF and MOSSE are in opencv-contrib-python"
            )
        return homes[self.name]

    def _parameters(self) -> Any:
        module, name = self._home()
        parameters = getattr(module, f"{name}_Params", lambda: None)()
        known = {field.lower(): field for field in _fields(parameters)}
        for key, value in self.settings.items():
            if key.lower() not in known:
                raise unknown("setting", key, known.values()) if known else TrackerError("it has no settings")
            setattr(parameters, known[key.lower()], value)
        return parameters

    def _build(self) -> Any:
        (module, name), parameters = self._home(), self._parameters()
        for field in _fields(parameters):
            if isinstance(path := getattr(parameters, field), str) and path.endswith(".onnx") and not _is_file(path):
                raise TrackerError(f"its network {path} is missing: give the file as {self.name},{field}=PATH")
        _seed_everything(self.seed)
        return getattr(module, f"{name}_create")(*[parameters] if parameters else [])


def _keyword(assignment: str) -> tuple[str, Any]:
    key, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise TrackerError(f"setting {assignment!r} has no value: write name=value")
    try:
        return key, ast.literal_eval(text.capitalize() if text.lower() in ("true", "false") else text)
    except ValueError, SyntaxError:
        return key, os.path.abspath(path) if os.path.isfile(path := os.path.expanduser(text)) else text


def _origin(peer: Entrant, version: object, settings: dict[str, Any]) -> dict[str, Any]:
    return {
        "tracker": peer.name,
        "version": str(version),
        "weights": {key: provenance.file_digest(Path(value)) for key, value in settings.items() if _is_file(value)},
        "seed": peer.seed,
        "settings": {key: repr(value) for key, value in settings.items()},
    }


def _is_file(value: object) -> bool:
    return isinstance(value, str) and os.path.isfile(value)


def _fields(parameters: object) -> list[str]:
    return [name for name in dir(parameters) if not name.startswith("_")]


def _seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (it is the global generator that other trackers draw from)
    cv2.setRNGSeed(seed + 1)  # 0 stands for OpenCV's default
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def _image_files(sequence: Sequence, scratch: Path) -> list[str]:
    """A video's frames are written out without loss."""
    if not (files := sequence.images()):
        for number, frame in enumerate(sequence.frames(), 1):
            files.append(scratch / f"{number:08}.png")
            Image.fromarray(frame).save(files[-1], compress_level=1)
    return [str(path) for path in files]
