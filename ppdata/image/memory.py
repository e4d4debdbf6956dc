"""Anonymous shared memory. Nothing lives in /dev/shm, so a crash leaves nothing behind."""

import mmap
import os
import weakref

import psutil

ALIGNMENT = 64


def aligned(nbytes: int) -> int:
    return -(-nbytes // ALIGNMENT) * ALIGNMENT


def can_share_memory() -> bool:
    """Whether this system has memory files. macOS, Windows and some sandboxes do not."""
    try:
        with open(os.memfd_create("ppdata"), "wb") as file:
            file.truncate(psutil.virtual_memory().total)  # `ulimit -f` holds for them too.
    except (AttributeError, OSError):
        return False
    return True


class MemoryFile:
    """A file in memory that takes no space until it is written, and closes with this object."""

    def __init__(self, name: str, descriptor: int | None = None) -> None:
        self.descriptor = os.memfd_create(name) if descriptor is None else descriptor
        weakref.finalize(self, os.close, self.descriptor).atexit = False


def release_pages(memory: mmap.mmap) -> None:
    """Give shared pages back at once, even if a forked process has inherited the mapping."""
    memory.madvise(mmap.MADV_REMOVE)
