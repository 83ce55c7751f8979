"""Runs trackers over sequences: here, in processes, or on a Dask cluster. Only the caller's process writes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from da_tracker.errors import TrackerError
from da_tracker.evaluation.results import ResultFolder
from da_tracker.evaluation.sequences import Sequence
from da_tracker.geometry import Array
from da_tracker.runtime.loading import thread_count
from da_tracker.tracker import Tracker

Outcome = tuple[Array, Array] | str
"""Boxes and seconds, or what went wrong."""


@dataclass(frozen=True)
class Job:
    arguments: dict[str, Any]
    sequence: Sequence
    folder: ResultFolder


def track(job: Job) -> Outcome:
    try:
        truth, source = job.sequence.truth(), job.sequence.source()
        boxes, seconds = Tracker(**job.arguments).track(source.read(0), truth[0])
        if len(truth) not in (1, len(boxes)):
            return f"{job.sequence.annotation} has {len(truth)} boxes for {len(boxes)} frames"
        return boxes, seconds
    except Exception as error:  # one bad sequence must not stop the rest
        return describe(error)


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, TrackerError) else f"{type(error).__name__}: {error}"


def run_all(jobs: list[Job], processes: int = 1, cluster: str | None = None) -> Iterator[tuple[Job, Outcome]]:
    """Each job with its outcome, as it ends."""
    if not jobs or (processes == 1 and not cluster):
        yield from ((job, track(job)) for job in jobs)
        return
    with _on_cluster(cluster) if cluster else _in_processes(processes) as executor:
        futures = {executor.submit(track, job): job for job in jobs}
        for future in as_completed(futures):
            error = future.exception()
            yield futures[future], describe(error) if error else future.result()


@contextmanager
def _in_processes(count: int) -> Iterator[Executor]:
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, thread_count() // count)))  # the workers inherit it
    executor = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _end_with_parent)
    try:
        yield executor
    except BaseException:
        for worker in multiprocessing.active_children():
            worker.kill()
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


@contextmanager
def _on_cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise TrackerError('--cluster needs Dask: in the checkout, run pip install ".[cluster]"') from None
    try:
        client = Client(address, timeout=15)
    except (OSError, ValueError) as error:
        raise TrackerError(f"no Dask scheduler answers at {address}: check the address") from error
    with client:
        yield client.get_executor(pure=False)
