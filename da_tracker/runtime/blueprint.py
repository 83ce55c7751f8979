"""Names a frozen network without building it, and so without importing torch."""

import hashlib
from dataclasses import dataclass
from typing import Any

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Blueprint:
    module: str
    """The file in `networks/` whose `build(model, path, **options)` makes it."""
    model: str | None = None
    options: tuple[tuple[str, Any], ...] = ()
    inputs: tuple[Shape, ...] = ()
    """Their shapes, without the batch. One that ends in 3 is an RGB uint8 patch, and any other is float32.

    Without them, the network takes a batch of patches of any size.
    """
    int8: bool = False
    """Run its matrix products in 8 bits on the CPU, or its convolutions if the module has a `calibration()`."""
    brief: bool = False
    """A pass takes about a millisecond. Waking other threads would cost as much as they save."""
    paired: bool = False
    """It runs now on all the cores, and now on one beside other work."""

    @property
    def name(self) -> str:
        return f"{self.module}-{checksum(repr(self).encode())}"


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]
