"""A comparison's figures with their 95% intervals, as plain data.

Every figure is made the mean of one value per sequence, so that one bootstrap serves all. A figure that is no such
mean, as a ratio of totals is, is replaced by its first-order expansion, whose mean is exactly the figure.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from da_tracker import __version__
from da_tracker.evaluation import long_term, metrics
from da_tracker.evaluation.comparison import Comparison, Entry
from da_tracker.evaluation.datasets import DAVIS, GOT10K
from da_tracker.evaluation.intervals import mean_interval, paired_interval
from da_tracker.geometry import Array

Values = dict[str, Array]
"""By measure, one value for each sequence."""


@dataclass(frozen=True)
class Measure:
    title: str
    form: str = ".3f"
    most: float = 1
    best: Any = max


MEASURES = {
    "auc": Measure("AUC"),
    "precision": Measure("Precision"),
    "normalised_precision": Measure("Norm. precision"),
    "ao": Measure("AO"),
    "sr": Measure("SR0.5"),
    "sr75": Measure("SR0.75"),
    "f_score": Measure("F-score"),
    "tracking_precision": Measure("Pr"),
    "tracking_recall": Measure("Re"),
    "j_and_f": Measure("J&F"),
    "j": Measure("J"),
    "f": Measure("F"),
    "mean_overlap": Measure("Mean overlap"),
    "centre_error": Measure("Centre error", ".1f", np.inf, min),
    "fps": Measure("fps", ".1f", np.inf),
}
_OF_SCORE = "auc", "precision", "normalised_precision", "mean_overlap", "centre_error"
_RANKED_BY = {GOT10K: "ao", DAVIS: "j_and_f"}
_OF_THE_RUN = "seed", "frames", "first_box", "first_mask"


def summarise(comparison: Comparison) -> dict[str, Any]:
    """The best tracker comes first, and every other has its differences from that one."""
    scored = {name: entries for name, entries in comparison.entries.items() if entries}
    curves = {name: _long_term_curves(list(entries.values())) for name, entries in scored.items()}
    masked = [sequence.name for sequence in comparison.sequences if sequence.masks]
    values = {
        name: _box_values(list(entries.values()))
        | _long_term_values(curves[name])
        | _mask_values([entries[sequence] for sequence in masked])
        for name, entries in scored.items()
    }
    key = _RANKED_BY.get(comparison.dataset.name, "auc")
    key = key if all(key in own for own in values.values()) else "auc"
    order = sorted(values, key=lambda name: -values[name][key].mean())
    trackers = {}
    for name in order:
        rival = {} if name == order[0] else values[order[0]]
        trackers[name] = _means(values[name]) | {
            "intervals": _intervals(values[name]),
            "differences": {m: _difference(own, rival[m]) for m, own in values[name].items() if m in rival},
            **_details(scored[name], comparison),
        }
        if (curve := curves[name]) is not None:
            trackers[name]["long_term_curve"] = dict(zip(("precision", "recall"), curve.mean(1).tolist(), strict=True))
    return {
        "version": __version__,
        "dataset": comparison.dataset.name,
        "sequences_scored": len(comparison.sequences),
        "sequences_with_masks": len(masked),
        "sequences_in_dataset": comparison.dataset.size,
        "ranked_by": key,
        "trackers": trackers,
        "left_out": comparison.left_out,
        "problems": comparison.problems,
    }


def _details(entries: dict[str, list[Entry]], comparison: Comparison) -> dict[str, Any]:
    every = [entry for runs in entries.values() for entry in runs]
    score = metrics.mean_score([entry.score for entry in every])
    origins = [{k: v for k, v in e.run.origin.items() if k not in _OF_THE_RUN} for e in every if e.run.origin]
    attributes = {}
    for attribute in sorted({attribute for sequence in comparison.sequences for attribute in sequence.attributes}):
        members = [entries[sequence.name] for sequence in comparison.sequences if attribute in sequence.attributes]
        values = _box_values(members)
        intervals = _intervals({key: values[key] for key in ("auc", "precision")})
        attributes[attribute] = {"sequences": len(members), **_means(values), "intervals": intervals}
    return {
        "repetitions": len(every) // len(entries),
        "origins": list({repr(origin): origin for origin in origins}.values()),
        "success_curve": score.success.tolist(),
        "precision_curve": score.within.tolist(),
        "normalised_precision_curve": score.within_normalised.tolist(),
        "attributes": attributes,
        "sequences": {
            name: _means(_box_values([runs]) | _mask_values([runs])) | {"failures": runs[0].failures}
            for name, runs in entries.items()
        },
    }


def _box_values(sequences: list[list[Entry]]) -> Values:
    values = {key: np.array([[getattr(e.score, key) for e in runs] for runs in sequences]).mean(1) for key in _OF_SCORE}
    pooled = _joined([[entry.pooled for entry in runs] for runs in sequences])
    for key, above in ("ao", None), ("sr", 0.5), ("sr75", 0.75):
        totals = [np.sum(ious if above is None else ious > above) for ious in pooled]
        values |= _ratio(key, totals, [len(ious) for ious in pooled])
    seconds = _joined([[entry.run.seconds for entry in runs] for runs in sequences])
    return values | _ratio("fps", [np.isfinite(times).sum() for times in seconds], list(map(np.nansum, seconds)))


def _joined(sequences: list[list[Array | None]]) -> list[Array]:
    """Each sequence's runs end to end. Empty unless every run has something."""
    whole = [[values for values in runs if values is not None] for runs in sequences]
    return list(map(np.concatenate, whole)) if list(map(len, whole)) == list(map(len, sequences)) else []


def _ratio(key: str, totals: list[Any], counts: list[Any]) -> Values:
    if not sum(counts):
        return {}
    ratio = sum(totals) / sum(counts)
    return {key: ratio + (np.array(totals) - ratio * np.array(counts)) / np.mean(counts)}


def _long_term_curves(sequences: list[list[Entry]]) -> Array | None:
    """Only where some target is ever absent: elsewhere the F-score says what the mean overlap does."""
    claims = [[entry.claims for entry in runs if entry.claims] for runs in sequences]
    return long_term.curves(claims) if all(claims) and any(np.isnan(r[0].truth).any() for r in sequences) else None


def _long_term_values(curves: Array | None) -> Values:
    if curves is None:
        return {}
    precisions, recalls = curves[..., long_term.f_score(*curves.mean(1)).argmax()]
    precision, recall = precisions.mean(), recalls.mean()
    expansion = 2 * (recall**2 * precisions + precision**2 * recalls) / ((precision + recall) ** 2 or 1)
    return {"f_score": expansion, "tracking_precision": precisions, "tracking_recall": recalls}


def _mask_values(sequences: list[list[Entry]]) -> Values:
    if not sequences or not all(entry.masks for runs in sequences for entry in runs):
        return {}
    j, f = np.array([[entry.masks for entry in runs] for runs in sequences]).mean(1).T
    return {"j_and_f": (j + f) / 2, "j": j, "f": f}


def _means(values: Values) -> dict[str, Any]:
    means = {key: float(values[key].mean()) for key in MEASURES if key in values}
    return means | {"fps": means.get("fps")}


def _intervals(values: Values) -> dict[str, list[float]]:
    """One sequence says nothing about the spread."""
    spreads = {key: mean_interval(own) for key, own in values.items() if len(own) > 1}
    return {key: np.clip([each.low, each.high], 0, MEASURES[key].most).tolist() for key, each in spreads.items()}


def _difference(values: Array, leader: Array) -> dict[str, Any]:
    interval = paired_interval(values, leader)
    return {"mean": interval.mean, "interval": [interval.low, interval.high] if len(values) > 1 else None}
