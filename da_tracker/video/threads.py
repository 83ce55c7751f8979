"""Decoding and encoding beside the tracker instead of in turn with it."""

import threading
from collections import deque
from collections.abc import Generator, Iterable
from typing import TypeVar

Item = TypeVar("Item")

DEPTH = 4


def ahead(items: Iterable[Item], drop: bool = False) -> Generator[Item, None, None]:
    """Produce `items` on a thread, a few in advance. With `drop`, a slow reader gets the first and then the newest."""
    ready: deque[Item] = deque(maxlen=1 if drop else DEPTH)
    changed = threading.Condition()
    ending: list[Exception | None] = []

    def produce() -> None:
        failure = None
        try:
            for index, item in enumerate(items):
                with changed:
                    if not drop or index == 1:
                        changed.wait_for(lambda: len(ready) != ready.maxlen or bool(ending))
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
