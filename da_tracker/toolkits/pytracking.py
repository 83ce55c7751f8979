"""The interface of pytracking's trackers. `integration/pytracking` has the files that register it."""

from typing import Any

from da_tracker import presets
from da_tracker.geometry import Array
from da_tracker.tracker import Tracker


class Parameters:
    """`Tracker`'s arguments, in an object on which pytracking may set its own options."""

    def __init__(self, name: str = presets.DEFAULT, **options: Any) -> None:
        self.arguments = {"name": name, **options}
        self.visualization = False
        self.debug = 0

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

    def initialize(self, image: Array, info: dict[str, Any]) -> dict[str, Any]:
        # Built here because pytracking deep-copies a tracker before starting it. The networks load only once.
        self._tracker = Tracker(**self.params.arguments)
        mask = info.get("init_mask")
        self._tracker.init(image, info["init_bbox"] if mask is None else mask)
        return {}

    def track(self, image: Array, info: dict[str, Any] | None = None) -> dict[str, Any]:
        result = self._tracker.step(image)
        output = {"target_bbox": list(result.box), "object_presence_score": result.score}
        return output if result.mask is None else {**output, "segmentation": result.mask.astype("uint8")}

    def visdom_draw_tracking(self, *args: Any, **kwargs: Any) -> None:
        """pytracking calls this in debug mode. There is nothing of ours to draw."""
