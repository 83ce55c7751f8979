"""Decoding beside the tracker instead of in turn with it, and keeping up with a live source."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from typing import TypeVar

from da_tracker.video.frames import Frame, Frames

Item = TypeVar("Item")

DEPTH = 4


def ahead(items: Iterable[Item]) -> Generator[Item, None, None]:
    """Produce `items` on a thread, a few in advance."""
    ready: deque[Item] = deque()
    changed = threading.Condition()
    ending: list[Exception | None] = []

    def produce() -> None:
        failure = None
        try:
            for item in items:
                with changed:
                    changed.wait_for(lambda: len(ready) < DEPTH or bool(ending))
                    if ending:
                        break
                    ready.append(item)
                    changed.notify_all()
        except Exception as error:
            failure = error
        finish(failure)

    def finish(failure: Exception | None) -> None:
        with changed:
            ending.append(failure)
            changed.notify_all()

    producer = threading.Thread(target=produce, daemon=True)
    producer.start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: bool(ready or ending))
                if not ready:
                    break
                item = ready.popleft()
                changed.notify_all()
            yield item
        if ending[0]:
            raise ending[0]
    finally:
        finish(None)
        producer.join(timeout=1)  # a silent stream may block it for longer


def keeping_up(frames: Iterable[Frame], patience: float, clock: Callable[[], float] = time.monotonic) -> Frames:
    """Drops frames while the reader has spent `patience` seconds more on them than they last. Bursts do not count."""
    behind, shown, dropped = 0.0, 0.0, None
    for frame in frames:
        behind, shown = max(behind - (frame.time - shown), 0), frame.time
        dropped = frame if behind > patience else None
        if not dropped:
            began = clock()
            yield frame
            behind += clock() - began
    if dropped:
        yield dropped
