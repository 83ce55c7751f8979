"""The tracker names, and the algorithm and config behind each."""

from importlib import import_module
from typing import TYPE_CHECKING

from da_tracker.errors import unknown

if TYPE_CHECKING:
    from da_tracker.algorithms.contract import Config

DEFAULT = "balanced"
_HOMES = {
    "fast": ("dual.config", "FAST"),
    "balanced": ("dual.config", "BALANCED"),
    "accurate": ("dual.config", "ACCURATE"),
    "da": ("da.target", "DA"),
    "cavt": ("cnn_svm.target", "CAVT"),
    "cnn-svm": ("cnn_svm.target", "CNN_SVM"),
}
NAMES = tuple(_HOMES)


def config_of(name: str) -> Config:
    """Imports only the algorithm that is asked for: the papers' trackers need torch, the others do not."""
    if name not in _HOMES:
        raise unknown("tracker", name, NAMES)
    module, constant = _HOMES[name]
    return getattr(import_module(f"da_tracker.algorithms.{module}"), constant)


def identifier(name: str) -> str:
    """What benchmark toolkits call this tracker."""
    return "da_tracker" if name == DEFAULT else f"da_tracker_{name}"
