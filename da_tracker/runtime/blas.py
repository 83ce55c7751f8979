"""Keeps NumPy's BLAS on one thread while a tracker works.

Its products are small. More threads only spin, and take the cores from the networks: tracking is 3 times as slow.
"""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

_LOCK = threading.Lock()
_LIMIT = ExitStack()
_users = 0


@functools.cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas").select(threading_layer="pthreads")


@contextmanager
def one_thread() -> Iterator[None]:
    """The caller's setting comes back when the last of the threads inside has left."""
    global _users
    with _LOCK:
        if not _users:
            _LIMIT.enter_context(_controller().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _LOCK:
            _users -= 1
            if not _users:
                _LIMIT.close()
