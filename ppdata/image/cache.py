"""What is remembered about each file between epochs: its pixels, or its seek index."""

from __future__ import annotations

import os
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppdata.geometry import Size
from ppdata.image.arena import Arena
from ppdata.image.budget import available_memory
from ppdata.image.steps import Step

ENTRIES_PER_FILE = 4
"""One for each reduction: 1, 2, 4 and 8."""
RECORD_OVERHEAD = 128

# Stamp, source width and height, reducible, steps (-1 for an index), the array's first two axes.
_HEADER = struct.Struct("=qii?xxxiqq24x")
_MEMORY_CHECK_BYTES = 16 << 20


class Record(NamedTuple):
    source_size: Size
    reducible: bool
    steps: int | None
    """How many steps `array` has been through; None if it is a seek index."""
    array: np.ndarray


def best_point(size: Size, settled: Sequence[Step]) -> tuple[int, int]:
    """After how many of the settled steps the uint8 pixels are smallest, and their bytes.

    Of equally small points the latest wins, since it leaves the least work.
    """
    point, smallest = 0, size.width * size.height
    for count, step in enumerate(settled, start=1):
        if step.makes_floats:
            break
        size = step.size_after(size)
        if size.width * size.height <= smallest:
            point, smallest = count, size.width * size.height
    return point, 3 * smallest


class Cache:
    """One worker's view of an arena.

    `index_bytes` of the arena are kept free of pixels. `memory_floor` is the available memory
    below which it stops growing, whatever its limit: other programs may need more than they did.
    """

    def __init__(
        self, arena: Arena, files: int, index_bytes: float, check_files: bool, memory_floor: int
    ) -> None:
        self.arena = arena
        self.pixel_hits = self.index_hits = 0
        self._files = files
        self._index_bytes = index_bytes
        self._check_files = check_files
        self._memory_floor = memory_floor
        self._bytes_since_check = 0

    def stamp(self, origin: str | bytes, recipe: int) -> int:
        """A number that changes when the file or the op chain does."""
        if not self._check_files or not isinstance(origin, str):
            return recipe
        try:
            status = os.stat(origin)
        except OSError:
            return -1  # No hash is -1, so the file will be opened, and that says what is wrong.
        return hash((recipe, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))

    def find(self, number: int, reduction: int, stamp: int) -> Record | None:
        offset = self.arena.offsets[self._entry(number, reduction)]
        if not offset:
            return None
        memory = self.arena.bytes
        kept_stamp, width, height, reducible, steps, rows, columns = _HEADER.unpack_from(
            memory, offset
        )
        if kept_stamp != stamp:
            return None
        shape = (rows,) if steps < 0 else (rows, columns, 3)
        array = np.ndarray(shape, np.uint8, memory, offset + _HEADER.size)
        return Record(Size(width, height), reducible, None if steps < 0 else steps, array)

    def keep(self, number: int, reduction: int, stamp: int, record: Record) -> None:
        """Store a copy of the record, if there is room."""
        array, is_pixels = record.array, record.steps is not None
        if stamp == -1 or array.dtype != np.uint8 or (is_pixels and array.shape[2] != 3):
            return
        axes = array.shape[:2] if is_pixels else (len(array), 0)
        steps = record.steps if is_pixels else -1
        header = _HEADER.pack(stamp, *record.source_size, record.reducible, steps, *axes)
        kept = self.arena.append(self._entry(number, reduction), header, array, is_pixels)
        if not kept and not is_pixels:  # Or indexes that cannot be kept are built in every epoch.
            self.arena.stop_growing()
        self._bytes_since_check += array.nbytes
        if self._bytes_since_check > _MEMORY_CHECK_BYTES:
            self._bytes_since_check = 0
            if available_memory() < self._memory_floor:
                self.arena.stop_growing()

    def has_room_for_pixels(self, nbytes: int) -> bool:
        arena = self.arena
        taken = max(arena.used, arena.pixel_bytes + self._index_bytes)
        return taken + nbytes + RECORD_OVERHEAD <= arena.limit

    def has_room_for_index(self) -> bool:
        return self.arena.used < self.arena.limit

    def count_hit(self, index: bool = False) -> None:
        if index:
            self.index_hits += 1
        else:
            self.pixel_hits += 1

    def _entry(self, number: int, reduction: int) -> int:
        # Reductions lie far apart, so the pages of unused ones are never touched.
        return (reduction.bit_length() - 1) * self._files + number
