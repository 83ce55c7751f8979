"""The interface of pytracking's trackers. `integration/pytracking` has the files that register it."""

from typing import Any

from da_tracker import presets
from da_tracker.algorithms.contract import FOUND_ABOVE
from da_tracker.geometry import Array
from da_tracker.toolkits.opencv import from_bgr
from da_tracker.tracker import Result, Tracker


class Parameters:
    """`Tracker`'s arguments, in an object on which pytracking may set its own options."""

    def __init__(self, name: str = presets.DEFAULT, **options: Any) -> None:
        self.arguments = {"name": name, **options}
        self.visualization = False
        self.debug = 0
        self.object_presence_score_threshold = FOUND_ABOVE
        self.vot_anno_conversion_type = "preserve_area"  # how its VOT runner makes a box of a polygon

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name, default)

    def has(self, name: str) -> bool:
        return hasattr(self, name)


class PytrackingTracker:
    multiobj_mode = "parallel"

    def __init__(self, params: Parameters) -> None:
        self.params = params
        self.visdom = None

    def predicts_segmentation_mask(self) -> bool:
        return bool(self.params.arguments.get("masks"))

    def initialize_features(self) -> None:
        """Load the networks, which stay cached. No tracker is kept, because pytracking deep-copies this object next."""
        Tracker(**self.params.arguments)

    def initialize(self, image: Array, info: dict[str, Any]) -> dict[str, Any]:
        self._tracker = Tracker(**self.params.arguments)
        mask = info.get("init_mask")
        return _output(self._tracker.init(self._rgb(image), info["init_bbox"] if mask is None else mask))

    def track(self, image: Array, info: dict[str, Any] | None = None) -> dict[str, Any]:
        return _output(self._tracker.step(self._rgb(image)))

    def visdom_draw_tracking(self, *args: Any, **kwargs: Any) -> None:
        """pytracking calls this in debug mode. There is nothing of ours to draw."""

    def _rgb(self, image: Array) -> Array:
        """The video and webcam runners pass BGR. They alone name the tracker in its parameters, but not the run."""
        return from_bgr(image) if self.params.has("tracker_name") and not self.params.has("run_id") else image


def _output(result: Result) -> dict[str, Any]:
    """The same keys on every frame: pytracking merges a new object's output with that of those it is tracking."""
    output = {"target_bbox": list(result.box), "object_presence_score": result.score}
    return output if result.mask is None else {**output, "segmentation": result.mask.astype("uint8")}
