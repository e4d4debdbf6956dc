"""Append-only storage that workers and ranks fill together, up to a limit in bytes."""

import mmap
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ppdata.image.memory import MemoryFile, aligned, release_pages

_USED, _LIMIT, _USERS, _PIXEL_BYTES = range(4)
_COUNTERS = 4

# File locks belong to a process, so its threads take turns first.
_thread_lock = threading.RLock()


def _unlock_after_fork() -> None:
    global _thread_lock
    _thread_lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_after_fork)


class Arena:
    """A table with one offset for each entry, and the bytes that the offsets point to.

    Bytes are written before their offset is and never change, so readers take no lock. Without a
    `file` the arena is private to this process.
    """

    def __init__(self, entries: int, capacity: int, file: MemoryFile | None) -> None:
        self.file = file
        self._start = aligned(8 * (_COUNTERS + entries))
        capacity = max(capacity, self._start)
        with self._locked():
            if file is not None:
                # The first rank to arrive sets the size.
                capacity = os.fstat(file.descriptor).st_size or capacity
                os.ftruncate(file.descriptor, capacity)
        self._memory = mmap.mmap(file.descriptor if file else -1, capacity)
        self.bytes = memoryview(self._memory).toreadonly()
        words = memoryview(self._memory)[: self._start].cast("q")
        self._counters, self.offsets = words[:_COUNTERS], words[_COUNTERS:]

    @property
    def used(self) -> int:
        return self._start + self._counters[_USED]

    @property
    def limit(self) -> int:
        return min(self._counters[_LIMIT], len(self._memory))

    @property
    def pixel_bytes(self) -> int:
        return self._counters[_PIXEL_BYTES]

    def join(self, nbytes: int) -> None:
        """Start to use the arena, and raise its limit by the budget that this user brings."""
        with self._locked():
            self._counters[_LIMIT] += nbytes
            self._counters[_USERS] += 1

    def leave(self) -> None:
        with self._locked():
            self._counters[_USERS] -= 1
            if self.file is not None and self._counters[_USERS] == 0:
                release_pages(self._memory)

    def stop_growing(self) -> None:
        with self._locked():
            self._counters[_LIMIT] = min(self.limit, self.used)

    def append(self, entry: int, header: bytes, payload: np.ndarray, is_pixels: bool) -> bool:
        """Store a header and a contiguous array under `entry`, if they fit."""
        nbytes = aligned(len(header) + payload.nbytes)
        with self._locked():
            offset = self.used
            if offset + nbytes > self.limit:
                return False
            self._counters[_USED] += nbytes
            self._counters[_PIXEL_BYTES] += nbytes * is_pixels
        self._write(offset, memoryview(header))
        self._write(offset + len(header), payload.ravel().data)
        with self._locked():  # As a memory barrier.
            self.offsets[entry] = offset
        return True

    def _write(self, offset: int, data: memoryview) -> None:
        # The system call is twice as fast as faulting in each new page of the mapping.
        written = os.pwrite(self.file.descriptor, data, offset) if self.file else 0
        self._memory[offset + written : offset + len(data)] = data[written:]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with _thread_lock:
            if self.file is None:
                yield
                return
            import fcntl  # Windows has none.

            fcntl.lockf(self.file.descriptor, fcntl.LOCK_EX)  # A killed worker's lock is freed.
            try:
                yield
            finally:
                fcntl.lockf(self.file.descriptor, fcntl.LOCK_UN)
