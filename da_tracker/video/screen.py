"""The window in which a user draws boxes and watches."""

import os
import subprocess
import sys
from collections.abc import Mapping

import cv2

from da_tracker.errors import TrackerError
from da_tracker.geometry import Array, Box
from da_tracker.tracker import Result
from da_tracker.video.frames import shrunk
from da_tracker.video.overlay import draw

_TITLE = "da-tracker"
_LONGEST_SIDE = 1280
_ESCAPE = 27


def has_screen() -> bool:
    """On Linux, OpenCV's windows need X11, and abort the process without it. So another process tries first."""
    if sys.platform != "linux":
        return True
    if not os.environ.get("DISPLAY"):
        return False
    if os.environ.get("QT_QPA_PLATFORM", "").startswith("wayland"):
        os.environ["QT_QPA_PLATFORM"] = "xcb"  # through XWayland
    trial = subprocess.run([sys.executable, "-c", "import cv2; cv2.namedWindow('trial')"], capture_output=True)
    return trial.returncode == 0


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

    def write(self, number: int, frame: Array, results: Mapping[int, Result], time: float) -> None:
        cv2.imshow(_TITLE, _fitted(draw(frame, results))[0])
        if cv2.waitKey(1) in (ord("q"), _ESCAPE):
            raise KeyboardInterrupt

    def close(self) -> None:
        cv2.destroyAllWindows()


def _fitted(frame: Array) -> tuple[Array, float]:
    picture = shrunk(frame, _LONGEST_SIDE)
    return cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), max(picture.shape[:2]) / max(frame.shape[:2])
