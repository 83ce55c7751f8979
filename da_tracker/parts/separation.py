"""Separates target from background inside a box, on superpixels (the second paper, section 2)."""

import cv2
import numpy as np
from scipy import fft
from scipy.spatial.distance import cdist

from da_tracker.geometry import Array, Crop, cell_centres, centre_of, filled

CONTEXT, CORE = 1.35, 0.8  # lambda and gamma
SUPERPIXELS, OUTLIERS = 200, 6
ALPHA_TARGET, ALPHA_BACKGROUND = 0.15, 0.1
TARGET_HOPS, BACKGROUND_HOPS = 4, 2
_PIXELS = 108
_PATCH = 8


def target_mask(frame: Array, box: Array) -> Array:
    """A frame-sized mask of the target, within the box. Where nothing tells them apart, it is the whole box."""
    from skimage.segmentation import slic  # slow to import, and absent from the small install

    crop = Crop(centre_of(box), CONTEXT * box[2:], _PIXELS)
    lab = cv2.cvtColor(crop.cut(frame).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    segments = slic(lab, SUPERPIXELS, compactness=0.08, max_num_iter=5, convert2lab=False, start_label=0)
    whole = filled(box, frame.shape)
    mask = crop.paste(label_superpixels(lab, segments)[segments], frame.shape) & whole
    return mask if mask.sum() > 0.1 * whole.sum() else whole


def label_superpixels(lab: Array, segments: Array) -> Array:
    """Which superpixels of the context region, a Lab image, are target."""
    grid = np.stack(np.meshgrid(*[CONTEXT * cell_centres(len(lab))] * 2), axis=-1)  # the box spans -0.5 to 0.5
    places, colours = _means(grid, segments), _means(lab, segments)
    reach = np.abs(places).max(1)
    core, background = reach <= CORE / 2, reach > 0.5  # Eq. 1
    if core.sum() <= OUTLIERS or not background.any():
        return ~background
    pure = core.copy()
    pure[np.flatnonzero(core)[np.argsort(core_likelihood(lab[..., 0], places[core]))[:OUTLIERS]]] = False  # Eq. 4

    neighbours, difference = _adjacency(segments), cdist(colours, colours)
    limit = ALPHA_TARGET * difference[:, ~background].max(1, keepdims=True)
    alike = (difference <= limit) & ~background
    weight = threshold_weights(places, ~pure & ~background)
    # Z is such that the weights of a superpixel's look-alikes average 1.
    weight /= (weight * alike).sum(1, keepdims=True).clip(1e-9) / alike.sum(1, keepdims=True).clip(1)
    target_edges = grow(pure, neighbours, (difference <= limit * weight) & ~background, TARGET_HOPS)  # Eq. 5
    limit = ALPHA_BACKGROUND * difference[:, ~pure].max(1, keepdims=True)
    background_edges = grow(background, neighbours, (difference <= limit) & ~pure, BACKGROUND_HOPS)  # Eq. 8

    like_target, like_background = target_edges.mean(0), background_edges.mean(0)  # Eq. 7 and 9
    return pure | (~background & (like_target >= like_background))  # Eq. 10


def core_likelihood(intensity: Array, places: Array) -> Array:
    """Eq. 2: each superpixel's summed peak correlation with the others, weighted by Eq. 3."""
    centres = (places / CONTEXT + 0.5) * len(intensity) - 0.5
    patches = np.stack([cv2.getRectSubPix(intensity, (_PATCH, _PATCH), tuple(centre)) for centre in centres])
    patches = patches - patches.mean()
    spectra = fft.rfft2(patches / (np.linalg.norm(patches, axis=(1, 2), keepdims=True) + 1e-6))
    peaks = fft.irfft2(spectra[:, None] * spectra.conj()).max(axis=(2, 3))
    return peaks.sum(1) * _central(places)


def threshold_weights(places: Array, undecided: Array) -> Array:
    """Eq. 6 for each seed (rows) and superpixel. An undecided one has a second term, from the nearest corner."""
    from_corner = ((np.abs(places) - 0.5 / CORE) ** 2).sum(1)
    boundary = np.exp(-from_corner / (places[undecided].var(0).sum() + 1e-9))
    return np.exp(-cdist(places, places, "sqeuclidean") / CORE**2) * np.where(undecided, boundary, 1)


def grow(seeds: Array, neighbours: Array, allowed: Array, hops: int) -> Array:
    """For each seed, the superpixels that it reaches in `hops` steps over those that `allowed[seed]` admits."""
    reached = np.eye(len(seeds), dtype=bool)[seeds]
    for _ in range(hops):
        reached |= (reached.astype(np.float32) @ neighbours > 0) & allowed[seeds]
    return reached


def _central(places: Array) -> Array:
    return np.exp(-(places**2).sum(1) / CORE**2)  # Eq. 3


def _means(values: Array, segments: Array) -> Array:
    sums = [np.bincount(segments.ravel(), channel.ravel()) for channel in np.moveaxis(values, -1, 0)]
    return np.stack(sums, axis=1) / np.bincount(segments.ravel()).clip(1)[:, None]


def _adjacency(segments: Array) -> Array:
    touching = np.zeros((segments.max() + 1,) * 2, np.float32)
    touching[segments[:-1], segments[1:]] = touching[segments[:, :-1], segments[:, 1:]] = 1
    return np.maximum(touching, touching.T)
