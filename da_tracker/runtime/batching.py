"""Lets several targets step side by side, with their network passes joined into batches."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache, partial
from typing import TypeVar

import numpy as np

from da_tracker.geometry import Array
from da_tracker.runtime.loading import Blueprint, Network, Runtime, thread_count

Outcome = TypeVar("Outcome")
Request = tuple[Network, Array, Future[list[Array]]]

MAX_BATCH = 16


class BatchingRuntime(Runtime):
    """Within `together`, a pass waits until every unfinished job wants one; passes of one shape then run as one.

    The algorithms know nothing of it, and which passes meet does not depend on timing.
    On the CPU a batch outgrows the caches and is slower than its members, so there each core takes a job instead.
    """

    def __init__(self, runtime: Runtime, batched: bool) -> None:
        super().__init__(runtime.device, runtime.weights)
        self._pool = ThreadPoolExecutor(MAX_BATCH if batched else thread_count())
        self._batched = batched
        self._job = threading.local()
        self._lock = threading.Lock()
        self._unfinished = 0
        self._waiting: dict[int, Request] = {}

    def network(self, blueprint: Blueprint) -> Network:
        network = super().network(blueprint)
        if self._batched:
            return partial(self._request, network)
        narrow = cache(partial(Runtime(self.device, self.weights, threads=1).network, blueprint))
        return lambda patches: (narrow() if hasattr(self._job, "index") else network)(patches)

    def together(self, jobs: Sequence[Callable[[], Outcome]]) -> list[Outcome]:
        if len(jobs) == 1:
            return [jobs[0]()]
        outcomes = []
        for first in range(0, len(jobs), MAX_BATCH):
            batch = jobs[first : first + MAX_BATCH]
            self._unfinished = len(batch)
            futures = [self._pool.submit(self._run, index, job) for index, job in enumerate(batch)]
            wait(futures)
            outcomes += [future.result() for future in futures]
        return outcomes

    def _run(self, index: int, job: Callable[[], Outcome]) -> Outcome:
        self._job.index = index
        try:
            return job()
        finally:
            with self._lock:
                self._unfinished -= 1
                self._serve_if_all_wait()

    def _request(self, network: Network, patches: Array) -> list[Array]:
        if not hasattr(self._job, "index"):
            return network(patches)
        answer: Future[list[Array]] = Future()
        with self._lock:
            self._waiting[self._job.index] = network, patches, answer
            self._serve_if_all_wait()
        return answer.result()

    def _serve_if_all_wait(self) -> None:
        if len(self._waiting) < self._unfinished:
            return
        batches = defaultdict(list)
        for index in sorted(self._waiting):
            network, patches, answer = self._waiting.pop(index)
            batches[network, patches.shape].append((patches, answer))
        for (network, shape), members in batches.items():
            try:
                maps = network(np.concatenate([patches for patches, _ in members]))
            except Exception as error:
                for _, answer in members:
                    answer.set_exception(error)
            else:
                for position, (_, answer) in enumerate(members):
                    answer.set_result([layer[position * shape[0] : (position + 1) * shape[0]] for layer in maps])
