"""The window in which a user draws boxes and watches."""

import os
import sys
from collections.abc import Mapping

import cv2

from da_tracker.errors import TrackerError
from da_tracker.geometry import Array, Box
from da_tracker.tracker import Result
from da_tracker.video.overlay import draw

_TITLE = "da-tracker"
_LONGEST_SIDE = 1280
_ESCAPE = 27


def has_screen() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def ask_for_box(frame: Array) -> Box:
    print("Drag a box around the target, then press Enter.", file=sys.stderr)
    picture, zoom = _fitted(frame)
    cv2.namedWindow(_TITLE, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
    x, y, w, h = (value / zoom for value in cv2.selectROI(_TITLE, picture, printNotice=False))
    cv2.destroyWindow(_TITLE)
    if not w or not h:
        raise TrackerError("no box was drawn: drag one and press Enter, or pass --box x,y,w,h")
    return x, y, w, h


class Viewer:
    """Shows each frame. Q or Escape stops the run as Ctrl-C does."""

    def write(self, number: int, frame: Array, results: Mapping[int, Result]) -> None:
        cv2.imshow(_TITLE, _fitted(draw(frame, results))[0])
        if cv2.waitKey(1) in (ord("q"), _ESCAPE):
            raise KeyboardInterrupt

    def close(self) -> None:
        cv2.destroyAllWindows()


def _fitted(frame: Array) -> tuple[Array, float]:
    zoom = min(1.0, _LONGEST_SIDE / max(frame.shape))
    return cv2.cvtColor(cv2.resize(frame, None, fx=zoom, fy=zoom), cv2.COLOR_RGB2BGR), zoom
