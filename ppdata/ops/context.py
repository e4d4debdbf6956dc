"""What an op may know besides its sample. All randomness is a function of position."""

from __future__ import annotations

import random
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np

from ppdata.image.sources import File

if TYPE_CHECKING:
    from ppdata.geometry import Size
    from ppdata.image.cache import Cache


class Stream(IntEnum):
    """Independent uses of randomness at one position. Changing a value changes every run."""

    SAMPLE = 0
    BATCH = 1
    REPLACEMENT = 2
    SAMPLER = 3


class Context:
    """A place in the run, and the generator that belongs to it. One is reused for many samples.

    Philox is a counter-based generator: the seed is its key and the place is its counter, so
    no two places share a stream.
    """

    def __init__(self, seed: int, seeds_globals: bool = False) -> None:
        self.seeds_globals = seeds_globals
        """Off where the global generators are shared with code that runs at the same time."""
        self.caches: Mapping[int, tuple[Cache, int]] = {}
        """For each file list, by its id: the cache, and the number of its first file there."""
        self.used = False
        """Whether anything that differs between epochs has been read at this place."""
        self._bits = np.random.Philox(key=seed % 2**64)
        self._rng = np.random.Generator(self._bits)
        self._state: dict[str, Any] = dict(self._bits.state)
        # Plain tuples are several times faster to set than arrays.
        self._words = self._state["state"] = {"key": (seed % 2**64, 0)}
        self._state["buffer"] = (0, 0, 0, 0)
        self.move_to(0, 0)

    def move_to(
        self,
        epoch: int,
        position: int,
        size: Size | None = None,
        stream: Stream = Stream.SAMPLE,
        rank: int = 0,
    ) -> Context:
        self._epoch, self._position, self._size = epoch, position, size
        self._stream = rank << 8 | stream
        self._keyed = self._globals_seeded = self.used = False
        return self

    @property
    def rng(self) -> np.random.Generator:
        if not self._keyed:
            self._words["counter"] = (0, self._stream, self._position, self._epoch)
            self._bits.state = self._state  # type: ignore[assignment]
            self._keyed = self.used = True
        return self._rng

    @property
    def epoch(self) -> int:
        """Counted from 0."""
        self.used = True
        return self._epoch

    @property
    def size(self) -> Size | None:
        """The size that a multi-scale sampler chose for this batch, or None."""
        if self._size is not None:
            self.used = True
        return self._size

    def open_file(self, path: str, files: object, index: int) -> File:
        """File `index` of a data set's list `files`, through the loader's cache if it has one."""
        cache, first = self.caches.get(id(files), (None, 0))
        return File(path, cache, first + index)

    def before_user_code(self) -> None:
        """Seed the global generators, once for each place, so that users' code repeats too."""
        if self._globals_seeded:
            return
        self._globals_seeded = True
        # Drawn even if unused, so that the ops that follow do not depend on the worker type.
        python_seed, *numpy_seed, paddle_seed = self._draw_seeds()
        if self.seeds_globals:
            random.seed(python_seed)
            np.random.seed([half for word in numpy_seed for half in divmod(word, 2**32)])
            if generator := _paddle_generator():
                generator.manual_seed(paddle_seed >> 1)

    def _draw_seeds(self) -> list[int]:
        return self.rng.bit_generator.random_raw(3).tolist()


def _paddle_generator() -> Any:
    """Only the CPU's: `paddle.seed` would touch CUDA, which a forked worker must not."""
    paddle = sys.modules.get("paddle")
    return paddle and paddle.framework.core.default_cpu_generator()


@contextmanager
def keeping_global_random_state() -> Iterator[None]:
    """Undo whatever happens inside to the global generators."""
    generator = _paddle_generator()
    saved = random.getstate(), np.random.get_state(), generator and generator.get_state()
    try:
        yield
    finally:
        random.setstate(saved[0])
        np.random.set_state(saved[1])
        if generator:
            generator.set_state(saved[2])


class _AloneContext(Context):
    """For ops and data sets that are used without a loader: `numpy.random.seed` governs it."""

    @property
    def rng(self) -> np.random.Generator:
        if not self._keyed:
            self._position = int(np.random.random() * 2**53)
        return super().rng

    def before_user_code(self) -> None:
        self.used = True


_per_thread = threading.local()


def context_alone(size: Size | None = None) -> Context:
    if not hasattr(_per_thread, "context"):
        _per_thread.context = _AloneContext(0)
    return _per_thread.context.move_to(0, 0, size)
