"""Slots: reusable memory that workers write a batch into and the training loop reads in place."""

import math
import mmap
import os
import threading
import weakref
from typing import NamedTuple

import numpy as np

from ppdata.image.memory import MemoryFile, aligned

LARGE_BYTES = 1 << 16
"""Below this, copying an array costs less than lending it."""


class Stored(NamedTuple):
    """Where an array lies in a slot."""

    number: int
    offset: int
    shape: tuple[int, ...]
    dtype: str

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    @property
    def end(self) -> int:
        return self.offset + self.nbytes


def place_after(previous: Stored | None, shape: tuple[int, ...], dtype: np.dtype) -> Stored:
    """The next free place. Workers that share a batch arrive at the same one without talking."""
    if previous is None:
        return Stored(0, 0, shape, dtype.str)
    return Stored(previous.number + 1, aligned(previous.end), shape, dtype.str)


class Slot:
    """Holds any number of arrays, and grows to fit them."""

    def __init__(self) -> None:
        self._leases: list[weakref.ref[np.ndarray]] = []

    def view(self, stored: Stored) -> np.ndarray:
        raise NotImplementedError

    def release(self) -> None:
        """Give the memory back. The slot stays usable."""
        raise NotImplementedError

    def lease(self, stored: Stored) -> np.ndarray:
        """A view that keeps the slot out of use for as long as it or any view of it lives."""
        array = self.view(stored)
        self._leases.append(weakref.ref(array))
        return array

    @property
    def leased(self) -> bool:
        self._leases = [lease for lease in self._leases if lease() is not None]
        return bool(self._leases)


class SharedSlot(Slot):
    """For worker processes, which inherit its file."""

    def __init__(self) -> None:
        super().__init__()
        self._file = MemoryFile("ppdata-slot")
        self._creator = self._mapped_in = os.getpid()
        self._memory: mmap.mmap | None = None

    def view(self, stored: Stored) -> np.ndarray:
        nbytes, process = max(stored.end, 1), os.getpid()
        if self._memory is None or len(self._memory) < nbytes or self._mapped_in != process:
            flags = mmap.MAP_SHARED
            if process != self._creator:
                # Unlike truncating, this never shrinks the file under another worker.
                os.posix_fallocate(self._file.descriptor, 0, nbytes)
                flags |= mmap.MAP_POPULATE
            else:  # Each mapping holds a descriptor, so make one serve all arrays.
                nbytes = max(nbytes, os.fstat(self._file.descriptor).st_size)
            self._memory, self._mapped_in = mmap.mmap(self._file.descriptor, nbytes, flags), process
        return np.ndarray(stored.shape, stored.dtype, self._memory, stored.offset)

    def release(self) -> None:
        nbytes = os.fstat(self._file.descriptor).st_size
        os.ftruncate(self._file.descriptor, 0)
        os.ftruncate(self._file.descriptor, nbytes)  # The workers' mappings stay valid.


class PrivateSlot(Slot):
    """For threads, and for working without workers."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._buffers: dict[int, mmap.mmap] = {}

    def view(self, stored: Stored) -> np.ndarray:
        with self._lock:
            memory = self._buffers.get(stored.number)
            if memory is None or len(memory) < stored.nbytes:
                memory = mmap.mmap(-1, max(stored.nbytes, 1), access=mmap.ACCESS_COPY)
                self._buffers[stored.number] = memory
        return np.ndarray(stored.shape, stored.dtype, memory)

    def release(self) -> None:
        self._buffers = {}
