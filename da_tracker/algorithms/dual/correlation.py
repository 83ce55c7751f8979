"""A correlation filter that is confined to the target and fitted to a weighted memory of samples."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import fft

from da_tracker.geometry import Array, cell_centres, mean_side

_SOFTNESS = 0.3
"""Energies are divided by with this share of their mean added, so that faint ones are not blown up."""
_NARROWEST_LABEL = 0.45
"""In cells."""
_RIDGE, _RIM_RIDGE = 0.001, 0.002


@dataclass(frozen=True)
class FilterConfig:
    channels: int
    sigma: float
    """Width of the label, as a share of the target's side."""
    weight: float
    """Its share of the fused response."""
    augmented: bool = True
    """Whether it also learns from flipped, turned and blurred views of the first frame."""


class CorrelationFilter:
    """Scores every shift of one feature map (C, S, S).

    A spectrum has the shape (S * (S/2 + 1), channels). Sizes and shifts are x, y in shares of the crop's side.
    """

    def __init__(self, config: FilterConfig, first_map: Array, size: Array, capacity: int) -> None:
        self.side = side = first_map.shape[-1]
        self.mean, self.projection = _principal_axes(first_map, size, config.channels)
        taper = np.cos(np.pi * cell_centres(side)) ** 2
        self.window = np.outer(taper, taper)[:, :, None]
        rows, columns = np.meshgrid(fft.fftfreq(side, 1 / side), fft.rfftfreq(side, 1 / side), indexing="ij")
        self.frequencies = np.stack([columns.ravel(), rows.ravel()], axis=1).astype(np.float32)
        sigma = max(config.sigma * mean_side(size), _NARROWEST_LABEL / side)
        label = np.exp(-2 * (np.pi * sigma) ** 2 * (self.frequencies**2).sum(1))
        self.label = label / fft.irfft2(label.reshape(side, -1))[0, 0]
        self.samples = np.zeros((len(label), capacity, config.channels), np.complex64)
        self.energies = np.zeros((capacity, len(label)), np.float32)
        self.taps = np.zeros((side, side, config.channels), np.float32)
        self.spectrum = np.zeros((len(label), config.channels), np.complex64)

    def encode(self, feature_map: Array) -> Array:
        """Project, normalise softly per cell, taper and transform."""
        x = feature_map.reshape(len(feature_map), -1).T @ self.projection - self.mean
        energy = np.einsum("ij,ij->i", x, x)
        gain = self.window.reshape(-1) / np.sqrt(energy + _SOFTNESS * energy.mean() + 1e-12)
        x *= (gain / np.sqrt(energy @ gain**2 + 1e-12))[:, None]
        return fft.rfft2(x.reshape(self.side, self.side, -1), axes=(0, 1)).reshape(self.spectrum.shape)

    def respond(self, spectrum: Array) -> Array:
        """The response's Fourier coefficients (S, S/2 + 1)."""
        return np.vecdot(self.spectrum, spectrum).reshape(self.side, -1) / self.side**2

    def store(self, slot: int, spectrum: Array, shift: Array) -> None:
        """Keep a sample whose target lies `shift` from the crop's centre."""
        phase = np.exp(2j * np.pi * (self.frequencies @ shift)).astype(np.complex64)
        self.samples[:, slot] = spectrum * phase[:, None]
        self.energies[slot] = np.vecdot(spectrum, spectrum).real / spectrum.shape[1]

    def fit(self, weights: Array, size: Array, steps: int) -> None:
        """Preconditioned conjugate gradients on the taps inside the target, from the last solution."""
        halves = np.clip(np.ceil(size * self.side / 2 - 0.3), 1, self.side // 2).astype(int)
        support = _support(self.side, *halves)
        grid = cell_centres(self.side)
        radius = (2 * grid[support.columns] / size[0]) ** 2 + (2 * grid[support.rows, None] / size[1]) ** 2
        penalty = (_RIDGE + _RIM_RIDGE * np.minimum(radius, 4) ** 2).astype(np.float32)[:, :, None]
        samples, weights = self.samples[:, : len(weights)], weights.astype(np.float32)
        energy = weights @ self.energies[: len(weights)]
        preconditioner = (1 / (energy + _SOFTNESS * energy.mean() + 1e-12))[:, None]

        def pull(taps: Array, label: Array | float) -> Array:
            """The gradient of the weighted squared error against `label`, plus the penalty's."""
            errors = (samples @ support.transform(taps).conj()[:, :, None])[:, :, 0] - label
            return support.invert(((errors.conj() * weights)[:, None] @ samples)[:, 0]) + penalty * taps

        taps = self.taps[support.rows, support.columns].copy()
        residual = -pull(taps, self.label[:, None])
        direction, previous = np.zeros_like(taps), 1.0
        for _ in range(steps):
            smoothed = support.invert(preconditioner * support.transform(residual))
            progress = float(np.vdot(residual, smoothed))
            if progress < 1e-12:
                break
            direction = smoothed + progress / previous * direction
            pulled = pull(direction, 0.0)
            length = progress / float(np.vdot(direction, pulled))
            taps += length * direction
            residual -= length * pulled
            previous = progress
        self.taps[:] = 0
        self.taps[support.rows, support.columns] = taps
        self.spectrum = support.transform(taps)


class _Support:
    """Fourier transforms of a small central block of taps, as matrix products: cheaper than a padded FFT."""

    def __init__(self, side: int, half_width: int, half_height: int) -> None:
        self.rows = slice(side // 2 - half_height, side // 2 + half_height)
        self.columns = slice(side // 2 - half_width, side // 2 + half_width)
        basis = np.exp(-2j * np.pi * np.outer(np.arange(side), np.arange(side)) / side).astype(np.complex64)
        self.down, self.across = basis[:, self.rows].copy(), basis[: side // 2 + 1, self.columns].copy()
        mirrored = np.r_[1, np.full(side // 2 - 1, 2), 1].astype(np.float32)  # columns that stand for two
        self.up, self.back = self.down.conj().T.copy(), self.across.conj().T * mirrored / np.float32(side**2)

    def transform(self, taps: Array) -> Array:
        return (self.down @ (self.across @ taps).reshape(len(taps), -1)).reshape(-1, taps.shape[2])

    def invert(self, spectrum: Array) -> Array:
        rows = self.up @ spectrum.reshape(len(self.down), -1)
        return (self.back @ rows.reshape(len(rows), -1, spectrum.shape[1])).real


_support = functools.lru_cache(maxsize=256)(_Support)


def _principal_axes(feature_map: Array, size: Array, count: int) -> tuple[Array, Array]:
    """The projected mean (count,) and the projection (C, count) that keeps most variance near the target."""
    grid = cell_centres(feature_map.shape[-1])
    nearness = np.exp(-2 * (grid / size[0]) ** 2 - 2 * (grid[:, None] / size[1]) ** 2).ravel() + 0.02
    x = feature_map.reshape(len(feature_map), -1)
    mean = x.mean(1)
    centred = x - mean[:, None]
    projection = np.linalg.eigh((centred * nearness) @ centred.T)[1][:, -count:].astype(np.float32)
    return mean @ projection, projection
