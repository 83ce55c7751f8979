"""From a click to the object under it, by SAM 2.1."""

import numpy as np

from da_tracker.geometry import Array, Crop, bounds_of, centre_of, size_of, without_specks
from da_tracker.networks.catalogue import Sam
from da_tracker.runtime.loading import Runtime

_WIDE, _CLOSE = Sam(cells=32), 2.0
"""The whole frame says which object is meant. A close view, this many times its box, gives its edges."""
_SMALLEST_VIEW = 96
_GOOD_ENOUGH = 0.75
"""A click may mean a shirt or its wearer. The largest reading wins, among those of this share of the best quality."""
_BACKDROP = 0.5
"""A reading that covers more of its view than this is the background."""
NETWORKS = _WIDE.encoder(), _WIDE.decoder("click")


def mask_at(runtime: Runtime, frame: Array, point: Array) -> Array:
    """A frame-sized mask of the whole object at x, y. It is empty if nothing stands out there."""
    place, size = np.array(point, dtype=float), size_of(frame)
    runtime.prepare(NETWORKS)
    mask = _segment(runtime, frame, Crop(size / 2, size, _WIDE.pixels), place)
    box = bounds_of(mask) if mask.any() else np.r_[place, 0, 0]
    side = max(_CLOSE * box[2:].max(), _SMALLEST_VIEW) if mask.any() else size.min() / 4
    if side < size.min():
        closer = _segment(runtime, frame, Crop(centre_of(box), np.full(2, side), _WIDE.pixels), place)
        mask = closer if closer.any() else mask
    return mask


def _segment(runtime: Runtime, frame: Array, crop: Crop, place: Array) -> Array:
    features = runtime.network(_WIDE.encoder())(crop.cut(frame)[None])
    click = ((place - crop.centre) / crop.size).astype(np.float32)
    masks, qualities, *_ = (
        output[0, 1:] for output in runtime.network(_WIDE.decoder("click"))(*features, click[None, None])
    )
    areas = (masks > 0).mean((1, 2))
    objects = areas < _BACKDROP
    chosen = np.argmax(areas * objects * (qualities >= _GOOD_ENOUGH * (qualities * objects).max()))
    return without_specks(crop.paste(masks[chosen] + 0.5, frame.shape) & objects[chosen])
