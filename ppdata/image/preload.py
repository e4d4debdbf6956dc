"""Bringing remembered pixels from memory into the CPU's cache before a step reads them."""

import numpy as np
from numba import types

from ppdata.image.jit import array, kernel

_PIXELS_PER_LINE = 21  # Of 3 bytes each, in a cache line of 64.
_WORTHWHILE_BYTES = range(1 << 15, 1 << 20)  # More would not stay in a core's own cache.


def preload(pixels: np.ndarray) -> None:
    """A resize waits for memory at each new row. A bare loop has many reads under way at once."""
    if pixels.nbytes in _WORTHWHILE_BYTES:
        _touch_lines(pixels)


@kernel(types.int64(array(types.uint8, 3, "A")))
def _touch_lines(pixels: np.ndarray) -> int:
    total = 0  # Returned, or the compiler would drop the reads.
    for y in range(pixels.shape[0]):
        for x in range(0, pixels.shape[1], _PIXELS_PER_LINE):
            total += pixels[y, x, 0]
    return total
