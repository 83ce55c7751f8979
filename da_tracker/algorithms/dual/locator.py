"""Finds the target in a search crop: one correlation filter per feature map, on one shared memory."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import fft

from da_tracker.algorithms.dual.correlation import CorrelationFilter, FilterConfig
from da_tracker.geometry import Array, Crop
from da_tracker.parts.peaks import centring, local_maxima
from da_tracker.runtime.loading import Blueprint, Network

PYRAMID = Blueprint("pyramid", "mobilenetv3_large_100.ra_in1k")
_FILTERS = (  # shallow features place the target exactly, and deep ones hold on to it
    FilterConfig(channels=16, sigma=1 / 12, weight=0.25, augmented=False),
    FilterConfig(channels=24, sigma=1 / 8, weight=0.3),
    FilterConfig(channels=48, sigma=1 / 4, weight=0.45),
)
_CAPACITY = 30
_FIRST_SHARE = 0.15
"""The first frame's samples never weigh less than this together."""


@dataclass(frozen=True)
class Peak:
    """A place where the target may be, with the sample that would teach it."""

    centre: Array
    height: float
    """1 for the target exactly as it was learned."""
    merit: float
    """The height, lowered by the distance from where the target was expected."""
    crop: Crop
    spectra: list[Array]


class Locator:
    def __init__(self, network: Network, frame: Array, crop: Crop, size: Array) -> None:
        self.network = network
        views = _views(crop.cut(frame))
        maps, size = network(views), size / crop.size
        self.filters = [CorrelationFilter(c, m[0], size, _CAPACITY) for c, m in zip(_FILTERS, maps, strict=True)]
        self.first = len(views)
        self.pending_size: Array | None = None
        self.weights = np.r_[7 / 3, np.ones(self.first - 1)]
        self.weights /= self.weights.sum()
        for config, correlation, layer in zip(_FILTERS, self.filters, maps, strict=True):
            for slot in range(self.first):
                correlation.store(slot, correlation.encode(layer[slot if config.augmented else 0]), np.zeros(2))
            correlation.fit(self.weights, size, steps=20)

    def search(self, frame: Array, crop: Crop) -> Peak:
        """The best local maximum of the response, with a mild preference for the crop's centre."""
        self._refit()
        maps = self.network(crop.cut(frame)[None])
        spectra = [correlation.encode(layer[0]) for correlation, layer in zip(self.filters, maps, strict=True)]
        side = self.filters[0].side
        fused = np.zeros((side, side // 2 + 1), np.complex64)
        for config, correlation, spectrum in zip(_FILTERS, self.filters, spectra, strict=True):
            part, half = config.weight * correlation.respond(spectrum), correlation.side // 2
            fused[:half, :half] += part[:half, :half]
            fused[1 - half :, :half] += part[1 - half :, :half]
        response = fft.irfft2(fused * centring(side), norm="forward")
        maxima = [(place / side - 0.5, height) for place, height in local_maxima(response, 3)]
        peaks = [Peak(crop.centre + s * crop.size, h, h * float(np.exp(-2 * s @ s)), crop, spectra) for s, h in maxima]
        return max(peaks, key=lambda peak: peak.merit)

    def learn(self, peak: Peak, centre: Array, size: Array, rate: float) -> None:
        """Remember the peak's crop with the target at `centre`. The refit waits for a less busy frame."""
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
            correlation.store(slot, spectrum, (centre - peak.crop.centre) / peak.crop.size)
        self.pending_size = size / peak.crop.size

    def _refit(self) -> None:
        if self.pending_size is not None:
            for correlation in self.filters:
                correlation.fit(self.weights, self.pending_size, steps=3)
            self.pending_size = None


def _views(patch: Array) -> Array:
    """The patch itself, then flipped, blurred and turned."""
    side = len(patch)
    turns = [cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, angle, 1) for angle in (-15, 15, -40, 40)]
    turned = [cv2.warpAffine(patch, turn, (side, side), borderMode=cv2.BORDER_REPLICATE) for turn in turns]
    return np.stack([patch, patch[:, ::-1], cv2.GaussianBlur(patch, (0, 0), 2), *turned])
