"""Decoding beside the tracker instead of in turn with it, and keeping up with a live source."""

import threading
import time
from collections.abc import Callable, Generator, Iterable
from queue import Queue

from da_tracker.video.frames import Frame, Frames

DEPTH = 4


def ahead[Item](items: Iterable[Item]) -> Generator[Item]:
    """Produce `items` on a thread, a few in advance."""
    ready: Queue[tuple[Item] | Exception | None] = Queue(DEPTH)
    unwanted = threading.Event()

    def produce() -> None:
        try:
            for item in items:
                ready.put((item,))
                if unwanted.is_set():
                    break
            ready.put(None)
        except Exception as error:
            ready.put(error)

    producer = threading.Thread(target=produce, daemon=True)
    producer.start()
    try:
        while isinstance(message := ready.get(), tuple):
            yield message[0]
        if message is not None:
            raise message
    finally:
        unwanted.set()
        for _ in range(ready.qsize()):  # room for the producer's last two messages
            ready.get()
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
