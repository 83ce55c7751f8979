"""How far a mean over sequences can be trusted: seeded 95% bootstrap intervals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from da_tracker.errors import TrackerError

CONFIDENCE = 0.95
RESAMPLES = 9999
_BATCH = 500  # resamples held at once, so that thousands of sequences need little memory


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    """NaN, like `high`, for a single value: it says nothing about the spread."""
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


def mean_interval(values: ArrayLike, seed: int = 0) -> Interval:
    """The mean of one value per sequence, with its percentile interval. Their order does not matter."""
    from scipy.stats import bootstrap  # slow to import

    sample = np.asarray(values, dtype=float)
    if sample.ndim != 1 or not sample.size or not np.isfinite(sample).all():
        raise TrackerError("an interval needs one finite value per sequence, and at least one sequence")
    if sample.size == 1:
        return Interval(float(sample[0]), np.nan, np.nan)
    low, high = bootstrap(
        (np.sort(sample),),
        np.mean,
        n_resamples=RESAMPLES,
        batch=_BATCH,
        confidence_level=CONFIDENCE,
        method="percentile",
        random_state=np.random.default_rng(seed),
    ).confidence_interval
    return Interval(float(sample.mean()), float(low), float(high))


def paired_interval(values: ArrayLike, baseline: ArrayLike, seed: int = 0) -> Interval:
    """The mean of `values - baseline`, where both hold the same sequences in the same order."""
    if np.shape(values) != np.shape(baseline):
        raise TrackerError(f"cannot pair {np.size(values)} values with {np.size(baseline)}: score the same sequences")
    return mean_interval(np.subtract(values, baseline, dtype=float), seed)
