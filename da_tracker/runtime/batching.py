"""Lets jobs run side by side: each on a core of its own, or with their network passes joined in batches."""

import functools
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np

from da_tracker.errors import TrackerError
from da_tracker.geometry import Array
from da_tracker.runtime import threads

Pass = Callable[..., list[Array]]

MAX_BATCH = 16

_job = threading.local()


def together[Outcome](jobs: Sequence[Callable[[], Outcome]], batched: bool) -> list[Outcome]:
    """On the CPU a batch outgrows the caches and is slower than its members, so `batched` is for a GPU."""
    if len(jobs) == 1 or (threads.thread_count() == 1 and not batched):
        return [job() for job in jobs]
    outcomes, size = [], MAX_BATCH if batched else len(jobs) + 1
    for first in range(0, len(jobs), size):
        chosen = jobs[first : first + size]
        meeting = _Meeting(len(chosen)) if batched else None
        # All of a meeting's jobs must run at once, whichever other groups there are.
        pool = ThreadPoolExecutor(len(chosen)) if batched else _cores()
        futures = [_submit(pool, job, index, meeting) for index, job in enumerate(chosen)]
        wait(futures)
        outcomes += [future.result() for future in futures]
    return outcomes


def both[Outcome, Other](here: Callable[[], Outcome], beside: Callable[[], Other]) -> tuple[Outcome, Other]:
    """Two jobs that share no state, of which the second takes another core if one is free."""
    if shares_the_cores() or threads.thread_count() == 1:
        return here(), beside()
    future = _submit(_cores(), beside, 1, None)
    try:
        outcome = _run(here, 0, None)
    finally:
        wait([future])
    return outcome, future.result()


def shares_the_cores() -> bool:
    return hasattr(_job, "index")


def request(run: Pass, inputs: tuple[Array, ...]) -> list[Array]:
    meeting = getattr(_job, "meeting", None)
    return meeting.request(_job.index, run, inputs) if meeting else run(*inputs)


@functools.cache
def _cores() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads.thread_count())


threads.after_fork(_cores.cache_clear)


def _submit[Outcome](
    pool: ThreadPoolExecutor, job: Callable[[], Outcome], index: int, meeting: _Meeting | None
) -> Future[Outcome]:
    try:
        return pool.submit(_run, job, index, meeting)
    except RuntimeError as error:
        raise TrackerError(f"cannot start a thread ({error}): allow more memory, or set OMP_NUM_THREADS=1") from error


def _run[Outcome](job: Callable[[], Outcome], index: int, meeting: _Meeting | None) -> Outcome:
    _job.index, _job.meeting = index, meeting
    try:
        return job()
    finally:
        del _job.index, _job.meeting
        if meeting:
            meeting.leave()


class _Meeting:
    """A pass waits until every unfinished job wants one. Passes of one network and shape then run as one.

    The algorithms know nothing of it, and which passes meet does not depend on timing.
    """

    def __init__(self, jobs: int) -> None:
        self.unfinished, self.lock = jobs, threading.Lock()
        self.waiting: dict[int, tuple[Pass, tuple[Array, ...], Future[list[Array]]]] = {}

    def request(self, index: int, run: Pass, inputs: tuple[Array, ...]) -> list[Array]:
        answer: Future[list[Array]] = Future()
        with self.lock:
            self.waiting[index] = run, inputs, answer
            self._serve_if_all_wait()
        return answer.result()

    def leave(self) -> None:
        with self.lock:
            self.unfinished -= 1
            self._serve_if_all_wait()

    def _serve_if_all_wait(self) -> None:
        if len(self.waiting) < self.unfinished:
            return
        batches = defaultdict(list)
        for index in sorted(self.waiting):
            run, inputs, answer = self.waiting.pop(index)
            batches[run, inputs[0].shape].append((inputs, answer))
        for (run, (count, *_)), members in batches.items():
            try:
                outputs = run(*map(np.concatenate, zip(*(inputs for inputs, _ in members), strict=True)))
            except Exception as error:
                for _, answer in members:
                    answer.set_exception(error)
            else:
                for position, (_, answer) in enumerate(members):
                    answer.set_result([output[position * count : (position + 1) * count] for output in outputs])
