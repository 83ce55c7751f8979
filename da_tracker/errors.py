"""The one exception that means "the caller can fix this", and text that is fit to be shown."""

import difflib
import re
from collections.abc import Iterable


class TrackerError(ValueError):
    """Bad input or a missing resource. The message names the cause and the fix, on one line."""


def unknown(kind: str, name: object, known: Iterable[str]) -> TrackerError:
    """The error for a misspelt name, with the nearest right one."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0)[0]
    return TrackerError(f"unknown {kind} {name!r}: did you mean {nearest!r}? Choose from {', '.join(names)}")


def legible(text: str) -> str:
    """With a replacement character for each byte of a file's name that is not UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def without_secrets(text: str) -> str:
    """Anything like a URL, cut down to its scheme and host. Passwords and keys turn up in every other part."""
    if not re.search(r"://|:.*@|[/?&;].*(pass|pwd|token|key|secret|auth|sig)\w*=|\?.*=", text, re.I | re.S):
        return text
    if re.match(r"file:/", text, re.I):
        return text
    scheme, rest = re.split(r"(?<=://)", text, maxsplit=1) if re.match(r"\s*\w+://", text) else ("", text)
    login, _, rest = rest.rpartition("@")
    # After a path or a query has begun, an @ may be inside a secret rather than after one.
    host = None if re.search(r"[/?#=]", login) else re.match(r"(\[[\da-f:]+\]|[\w.-]+)(:\d+)?(?=[/?#]|$)", rest, re.I)
    return f"{scheme.strip()}{host[0] if host else ''}{'' if host and host[0] == rest else '/...' if host else '...'}"
