"""The one exception that means "the caller can fix this"."""

import difflib
from collections.abc import Iterable


class TrackerError(ValueError):
    """Bad input or a missing resource. The message names the cause and the fix, on one line."""


def unknown(kind: str, name: object, known: Iterable[str]) -> TrackerError:
    """The error for a misspelt name, with the nearest right one."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0)[0]
    return TrackerError(f"unknown {kind} {name!r}: did you mean {nearest!r}? Choose from {', '.join(names)}")
