"""Finds the target in a search crop: one correlation filter per feature map, on one shared memory."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from scipy import fft

from da_tracker.algorithms.dual.correlation import CorrelationFilter, FilterConfig
from da_tracker.geometry import Array, Crop, centre_of, mean_side, ramp
from da_tracker.parts.peaks import centring, local_maxima
from da_tracker.runtime.batching import both
from da_tracker.runtime.loading import Network

_FILTERS = (  # shallow features place the target exactly, and deep ones hold on to it
    FilterConfig(channels=16, sigma=1 / 12, weight=0.25, augmented=False),
    FilterConfig(channels=24, sigma=1 / 8, weight=0.3),
    FilterConfig(channels=48, sigma=1 / 4, weight=0.45),
)
_CAPACITY = 30
_FIRST_SHARE = 0.15
"""The first frame's samples never weigh less than this together."""
_PLAIN_WEIGHT = 7 / 3
"""Of the first frame as it is, beside each of its augmented views."""
_FIRST_STEPS, _STEPS = 20, 2
_SMALLEST_WINDOW, _LONG_SIDE_ROOM = 60, 1.6
_DISTANCE_PENALTY = 2
_FIRST_USUAL, _LOWEST_USUAL, _USUAL_RATE = 0.7, 0.1, 0.05
"""The first peak is too good to last."""
_RIGID_HEIGHTS = 0.5, 0.7

STRONG, MIDDLING, WEAK, FAINT = 0.8, 0.7, 0.55, 0.3


@dataclass(frozen=True)
class Peak:
    """A place where the target may be, with the sample that would teach it."""

    centre: Array
    height: float
    """1 for the target exactly as it was learned."""
    strength: float
    """The height over the usual one."""
    rigidity: float
    """From 0 to 1: the peaks are usually high for a target that keeps its shape."""
    merit: float
    """The height, lowered by the distance from where the target was expected."""
    crop: Crop
    spectra: list[Array]


class Locator:
    def __init__(self, network: Network, area: float, frame: Array, box: Array) -> None:
        self.network, self.area, self.usual_height = network, area, 0.0
        crop = self._window(box)
        views = _views(crop.cut(frame))
        maps, size = network(views), box[2:] / crop.size
        self.filters = [CorrelationFilter(c, m[0], size, _CAPACITY) for c, m in zip(_FILTERS, maps, strict=True)]
        self.first = len(views)
        self.pending_size: Array | None = None
        self.weights = np.r_[_PLAIN_WEIGHT, np.ones(self.first - 1)]
        self.weights /= self.weights.sum()
        for config, correlation, layer in zip(_FILTERS, self.filters, maps, strict=True):
            for slot in range(self.first):
                correlation.store(slot, correlation.encode(layer[slot if config.augmented else 0]), np.zeros(2))
            correlation.fit(self.weights, size, _FIRST_STEPS)

    def locate(self, frame: Array, expected: Array, last: Array | None) -> Peak:
        """Around the expected box, and if that disappoints, around the last: the target may have stopped or bounced."""
        peak = self.search(frame, expected)
        if last is None or peak.strength >= MIDDLING or np.hypot(*(expected - last)[:2]) <= peak.crop.size[0] / 10:
            return peak
        return max(peak, self.search(frame, last), key=lambda one: one.merit)

    def search(self, frame: Array, box: Array) -> Peak:
        """The best local maximum of the response around a box, with a mild preference for its centre."""
        crop = self._window(box)
        encode = partial(self._encode, frame, crop)
        spectra = encode() if self.pending_size is None else both(self._refit, encode)[1]
        side = self.filters[0].side
        fused = np.zeros((side, side // 2 + 1), np.complex64)
        for config, correlation, spectrum in zip(_FILTERS, self.filters, spectra, strict=True):
            part, half = config.weight * correlation.respond(spectrum), correlation.side // 2
            fused[:half, :half] += part[:half, :half]
            fused[1 - half :, :half] += part[1 - half :, :half]
        response = fft.irfft2(fused * centring(side), norm="forward")
        maxima = [(place / side - 0.5, height) for place, height in local_maxima(response, 3)]
        shift, height = max(maxima, key=lambda maximum: _merit(*maximum))
        strength, rigidity = height / self._usual(height), float(ramp(self.usual_height, *_RIGID_HEIGHTS))
        return Peak(crop.centre + shift * crop.size, height, strength, rigidity, _merit(shift, height), crop, spectra)

    def get_used_to(self, peak: Peak) -> None:
        usual = self._usual(peak.height)
        self.usual_height = max(usual + _USUAL_RATE * (peak.height - usual), _LOWEST_USUAL)

    def learn(self, peak: Peak, box: Array, rate: float) -> None:
        """Remember the peak's crop with the target in `box`. The refit waits for a less busy frame."""
        first, weights = self.first, self.weights * (1 - rate)
        if len(weights) < _CAPACITY:
            slot, weights = len(weights), np.r_[weights, 0]
        else:
            slot = first + int(weights[first:].argmin())
        weights[slot] = rate
        weights /= weights.sum()
        if (share := weights[:first].sum()) < _FIRST_SHARE:
            weights[:first] *= _FIRST_SHARE / share
            weights[first:] *= (1 - _FIRST_SHARE) / (1 - share)
        self.weights = weights
        for correlation, spectrum in zip(self.filters, peak.spectra, strict=True):
            correlation.store(slot, spectrum, (centre_of(box) - peak.crop.centre) / peak.crop.size)
        self.pending_size = box[2:] / peak.crop.size

    def _usual(self, height: float) -> float:
        return self.usual_height or max(_FIRST_USUAL * height, _LOWEST_USUAL)

    def _window(self, box: Array) -> Crop:
        side = max(self.area * mean_side(box[2:]), _LONG_SIDE_ROOM * box[2:].max(), _SMALLEST_WINDOW)
        return Crop(centre_of(box), np.full(2, side), self.network.pixels)

    def _encode(self, frame: Array, crop: Crop) -> list[Array]:
        maps = self.network(crop.cut(frame)[None])
        return [correlation.encode(layer[0]) for correlation, layer in zip(self.filters, maps, strict=True)]

    def _refit(self) -> None:
        assert self.pending_size is not None
        for correlation in self.filters:
            correlation.fit(self.weights, self.pending_size, _STEPS)
        self.pending_size = None


def _merit(shift: Array, height: float) -> float:
    return height * float(np.exp(-_DISTANCE_PENALTY * shift @ shift))


def _views(patch: Array) -> Array:
    """The patch itself, then flipped, blurred and turned."""
    side = len(patch)
    turns = [cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, angle, 1) for angle in (-15, 15, -40, 40)]
    turned = [cv2.warpAffine(patch, turn, (side, side), borderMode=cv2.BORDER_REPLICATE) for turn in turns]
    return np.stack([patch, patch[:, ::-1], cv2.GaussianBlur(patch, (0, 0), 2), *turned])
