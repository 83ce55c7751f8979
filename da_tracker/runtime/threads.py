"""The cores that trackers use."""

import os
from collections.abc import Callable

MOST_THREADS = 8


def thread_count() -> int:
    """OMP_NUM_THREADS, which NumPy and torch obey too; otherwise the cores that this process may use, up to 8."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(asked), 1) if asked.isdigit() else min(cores, MOST_THREADS)


def after_fork(reset: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)
