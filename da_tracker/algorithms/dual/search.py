"""Looks for the target anywhere in the frame, at any size, one window at a time."""

from collections import deque

import cv2
import numpy as np

from da_tracker.algorithms.dual.colours import blobs
from da_tracker.algorithms.dual.foreground import Foreground
from da_tracker.algorithms.dual.views import View
from da_tracker.geometry import Array, Crop, box_around, centre_of, filled, mean_side, ramp, scaled, size_of
from da_tracker.networks.catalogue import DINO_STRIDE
from da_tracker.runtime.loading import Network

_TARGET_CELLS = 2
"""The target's side in a window that is not the whole frame."""
_FAINTEST = 0.2
"""A blob that scores less is no candidate."""
_WORTHY_RIVAL = 0.45
"""Nor is one that scores less than this share of a target that is being tracked."""
_TRIED = 0.7
"""The score that is left to a place that was just tried."""
_SHAPE_TRUST = 0.3
_WINDOW_CORE = 0.85
_FINE = 4
"""Samples a cell."""
_COLOUR_PIXELS = 160
_NEARNESS_WEIGHT = 0.4
_RESTING = 8
"""Windows and candidates that were just tried wait for this many others."""
_ALIKE = 0.45
_COLOUR_TURNS = 4
_RATE = 0.15
_REMEMBERED_VIEWS = 8
_STRANGER, _BYSTANDER_LEAD = 0.55, (0.05, 0.2)
"""A token is a bystander's if it is that much closer to one than to the target, and closer than strangers are."""


class Search:
    """A detector scores a window's tokens. All that was seen beside the target, look-alikes too, is its background."""

    def __init__(self, network: Network, frame: Array, box: Array, close: View) -> None:
        self.network, self.pixels, self.frame_size = network, close.crop.pixels, size_of(frame)
        views = [close, *(View.of(network, frame, crop) for crop in (self._window(box), self._whole()))]
        self.detector = Foreground([view.tokens for view in views], [view.coverage(box) for view in views])
        self.seen = deque(((view.tokens, view.coverage(box) > 0) for view in views[1:]), _REMEMBERED_VIEWS)
        self.turn = 0
        self.tried: deque[Array] = deque(maxlen=_RESTING)
        self.visited: deque[Array] = deque(maxlen=2 * _RESTING)
        self.lead: Array | None = None

    def sweep(
        self, frame: Array, box: Array, palette: Array, held: bool, everywhere: bool
    ) -> tuple[View, Array | None]:
        """The best candidate in the next window. `box` is where the target is `held`, or else where it was heading."""
        view = View.of(self.network, frame, self._next_window(frame, box, palette, everywhere))
        fine = Crop(view.crop.centre, view.crop.size, _FINE * view.cells)
        scores = (self.detector.score(view.tokens) * (1 - self._bystanding(view))).reshape(view.cells, -1)
        scores = cv2.resize(scores, (fine.pixels,) * 2, interpolation=cv2.INTER_CUBIC)
        allowed = np.ones(scores.shape, np.float32)
        floor = _FAINTEST
        if held:
            own = filled(fine.to_patch(box_around(centre_of(box), box[2:] + 2 * fine.size / view.cells)), scores.shape)
            allowed[own], floor = 0, max(floor, _WORTHY_RIVAL * scores.max(initial=0, where=own))
        for place in self.tried:
            allowed[filled(fine.to_patch(place), scores.shape)] *= _TRIED
        _, height, _, (column, row) = cv2.minMaxLoc(scores * allowed)
        if height < floor:
            return view, None
        # A blob that reaches into the tracked box may be the whole of which that is a fragment.
        above = (scores > scores[row, column] / 2).astype(np.uint8)
        blob = np.array(cv2.floodFill(above, None, (column, row), (0,), flags=8)[3], dtype=float)
        candidate, expected = fine.to_frame(blob), fine.to_patch(box)[2:]
        self.tried.append(candidate)
        if mean_side(expected) < _FINE and mean_side(blob[2:]) < 2 * _FINE:  # too small to be placed from here
            self.lead = box_around(centre_of(candidate), box[2:])
            return view, None
        # A blob's size is good to about a cell, and its shape hardly at all.
        zoom = (mean_side(blob[2:]) + _FINE) / (mean_side(expected) + _FINE)
        shape = (blob[2:] / mean_side(blob[2:]) / expected * mean_side(expected)) ** _SHAPE_TRUST
        return view, box_around(centre_of(candidate), box[2:] * zoom * shape)

    def learn(self, view: View, box: Array) -> None:
        self.detector.learn(view.tokens, view.coverage(box), _RATE)
        self.seen.append((view.tokens, view.coverage(box) > 0))
        self.tried.clear()
        self.visited.clear()

    @staticmethod
    def look_alikes(view: View, box: Array) -> Array:
        """The boxes (N, 4) of the cells that resemble the target's, and lie well clear of it."""
        coverage, cell = view.coverage(box), view.crop.size / view.cells
        if not coverage.any():
            return np.zeros((0, 4))
        own = view.tokens[coverage >= coverage.max() / 2].mean(0)
        cosines = view.tokens @ own / (np.linalg.norm(own) + 1e-6)
        alike = (cosines > _ALIKE) & (view.coverage(box_around(centre_of(box), 2 * box[2:] + cell)) == 0)
        centres = centre_of(box) + view.places(box)[alike] * box[2:]
        return box_around(centres, np.broadcast_to(np.maximum(cell, box[2:]), centres.shape))

    def restart(self, lead: Array | None = None) -> None:
        """`lead` is a box to look around first."""
        self.turn, self.lead = 0, lead
        self.tried.clear()
        self.visited.clear()

    def _bystanding(self, view: View) -> Array:
        """How surely each cell shows something that was seen beside the target."""
        tokens, on_target = (np.concatenate(part) for part in zip(*self.seen, strict=True))
        cosines = view.tokens @ tokens.T
        own, other = (cosines.max(1, initial=_STRANGER, where=side) for side in (on_target, ~on_target))
        return ramp(other - own, *_BYSTANDER_LEAD)

    def _next_window(self, frame: Array, box: Array, palette: Array, everywhere: bool) -> Crop:
        """By turns: around the box, the whole frame, and, to search `everywhere`, some places of its colours."""
        if self.lead is not None:
            lead, self.lead = self.lead, None
            return self._window(lead)
        turn, self.turn = self.turn % (2 + _COLOUR_TURNS * everywhere), self.turn + 1
        if turn < 2:
            return self._whole() if turn else self._window(box)
        whole = Crop(self.frame_size / 2, self.frame_size, _COLOUR_PIXELS)
        scores = blobs(whole.cut(frame), palette, whole.to_patch(box)[2:])
        places = (np.arange(_COLOUR_PIXELS)[:, None] + 0.5) * self.frame_size / _COLOUR_PIXELS
        across, down = np.exp(-(((places - centre_of(box)) / (2 * self._window(box).size)) ** 2)).T
        scores += _NEARNESS_WEIGHT * np.outer(down, across)
        for seen in self._window(box).box, *self.visited:
            scores -= filled(whole.to_patch(scaled(seen, _WINDOW_CORE)), scores.shape)
        column, row = cv2.minMaxLoc(scores)[3]
        window = self._window(box_around(np.array([places[column, 0], places[row, 1]]), box[2:]))
        self.visited.append(window.box)
        return window

    def _window(self, box: Array) -> Crop:
        side = max(mean_side(box[2:]) * self.pixels / DINO_STRIDE / _TARGET_CELLS, self.pixels / 2)
        size = np.minimum(side, self.frame_size)
        return Crop(centre_of(box).clip(size / 2, self.frame_size - size / 2), size, self.pixels)

    def _whole(self) -> Crop:
        return Crop(self.frame_size / 2, self.frame_size, self.pixels)
