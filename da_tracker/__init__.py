"""A single-object visual tracker on frozen image networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from da_tracker.annotating.filling import track_keyframes
    from da_tracker.annotating.keyframes import Keyframe
    from da_tracker.detections import to_supervision
    from da_tracker.errors import TrackerError
    from da_tracker.group import TrackerGroup
    from da_tracker.toolkits.opencv import OpenCVTracker
    from da_tracker.tracker import Result, Tracker

__version__ = "0.3.0"
__all__ = [
    "Keyframe",
    "OpenCVTracker",
    "Result",
    "Tracker",
    "TrackerError",
    "TrackerGroup",
    "to_supervision",
    "track_keyframes",
]

_HOMES = {
    "Keyframe": "annotating.keyframes",
    "OpenCVTracker": "toolkits.opencv",
    "Result": "tracker",
    "Tracker": "tracker",
    "TrackerError": "errors",
    "TrackerGroup": "group",
    "to_supervision": "detections",
    "track_keyframes": "annotating.filling",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `da-tracker --help` loads no numerical library."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
