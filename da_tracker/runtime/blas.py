"""Keeps NumPy's BLAS on one thread while a tracker works.

Its products are small. More threads only spin, and take the cores from the networks: tracking is 3 times as slow.
"""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

_LOCK = threading.Lock()
_users = 0
_callers_counts: list[int] = []


@functools.cache
def _libraries() -> list[LibController]:
    return ThreadpoolController().select(internal_api="openblas").select(threading_layer="pthreads").lib_controllers


@contextmanager
def one_thread() -> Iterator[None]:
    """The caller's setting comes back when the last of the threads inside has left."""
    global _users
    with _LOCK:
        if not _users:
            _callers_counts[:] = [library.num_threads for library in _libraries()]
            _set([1] * len(_callers_counts))
        _users += 1
    try:
        yield
    finally:
        with _LOCK:
            _users -= 1
            if not _users:
                _set(_callers_counts)


def _set(counts: list[int]) -> None:
    """threadpoolctl obeys only the thread that asked first, until that is forgotten. Here the lock keeps order."""
    OpenBLASController.clear_controlling_thread(force=True)
    for library, count in zip(_libraries(), counts, strict=True):
        library.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()
