"""Calls a function on many items: here, in processes, or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from da_tracker.errors import TrackerError, without_secrets
from da_tracker.runtime.threads import thread_count

SCHEDULER_PATIENCE = 15
WORKER_PATIENCE = 60
"""Seconds that a cluster may be without a worker."""
POLL_SECONDS = 1


def run_all[Item, Value](
    function: Callable[[Item], Value], items: list[Item], processes: int = 1, cluster: str | None = None
) -> Generator[tuple[Item, Value | str]]:
    """Each item with its value or with what went wrong, as it ends. A cluster that fails raises TrackerError.

    Worker processes end when this generator is closed, and when this process ends, even if it is killed.
    """
    attempt = partial(_attempt, function)
    if not items or (processes == 1 and not cluster):
        yield from ((item, attempt(item)) for item in items)
    elif cluster:
        yield from _on_cluster(attempt, items, cluster)
    else:
        with _in_processes(processes) as executor:
            futures = {executor.submit(attempt, item): item for item in items}
            for future in as_completed(futures):
                yield futures.pop(future), _outcome(future)


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, TrackerError) else f"{type(error).__name__}: {' '.join(str(error).split())}"


def _attempt[Item, Value](function: Callable[[Item], Value], item: Item) -> Value | str:
    try:
        return function(item)
    except (Exception, SystemExit) as error:  # one bad sequence, or another's tracker, must not stop the rest
        return describe(error)


def _outcome(future: Any) -> Any:
    return describe(error) if (error := future.exception()) else future.result()


@contextmanager
def _in_processes(count: int) -> Iterator[Executor]:
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, thread_count() // count)))  # the workers inherit it
    executor = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _end_with_parent)
    try:
        yield executor
    except BaseException:
        executor.kill_workers()
        raise
    finally:
        executor.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _on_cluster[Item](attempt: Callable[[Item], Any], items: list[Item], address: str) -> Iterator[tuple[Item, Any]]:
    with _connected(address) as client:
        from distributed import wait

        futures = {client.submit(attempt, item, pure=False): item for item in items}
        staffed, told = time.monotonic(), False
        while futures:
            with suppress(TimeoutError):
                wait(list(futures), POLL_SECONDS, return_when="FIRST_COMPLETED")
            for future in [future for future in futures if future.done()]:
                yield futures.pop(future), _outcome(future)
            if not futures or client.nthreads():
                staffed, told = time.monotonic(), False
            elif time.monotonic() - staffed > WORKER_PATIENCE:
                raise TrackerError(f"the Dask scheduler has had no worker for {WORKER_PATIENCE} s: start one")
            elif not told:
                print(f"The Dask scheduler has no worker. Waiting up to {WORKER_PATIENCE} s.", file=sys.stderr)
                told = True


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise TrackerError('--cluster needs Dask: in the checkout, run pip install ".[cluster]"') from None
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it logs tracebacks of what is handled here
    try:
        client = Client(address, timeout=SCHEDULER_PATIENCE)
    except (OSError, ValueError) as error:
        raise TrackerError(f"no Dask scheduler answers at {without_secrets(address)}: check the address") from error
    try:
        yield client
    except TrackerError:
        raise
    except Exception as error:  # Dask has many ways to say so, depending on what it was doing
        raise TrackerError(f"the Dask scheduler was lost ({type(error).__name__}): run again to resume") from error
    finally:
        with suppress(OSError):
            client.close()
