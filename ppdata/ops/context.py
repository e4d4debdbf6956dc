"""What an op may know besides its sample. All randomness is a function of position."""

from __future__ import annotations

import threading
from collections.abc import Collection, Mapping
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from ppdata.errors import BadSampleError, DataError
from ppdata.geometry import Size, random_int
from ppdata.image.sources import File
from ppdata.ops.global_random import seed_globals

if TYPE_CHECKING:
    from ppdata.image.cache import Cache
    from ppdata.sample import Sample


class Stream(IntEnum):
    """Independent uses of randomness at one position. Changing a value changes every run."""

    SAMPLE = 0
    BATCH = 1
    REPLACEMENT = 2
    SAMPLER = 3
    BATCH_RESIZE = 4


class Pool(Protocol):
    """A data set from which ops can draw partners."""

    def candidates(self, with_objects: bool) -> Any:
        """The sequence of indices to draw from."""

    def sample(self, index: int, context: Context) -> Sample: ...

    def describe(self, index: int) -> str: ...


class BatchResize(NamedTuple):
    """What a batch op chose for all images of a batch, before any of them is made."""

    side: int
    interpolation: str = "bilinear"
    multiple: int | None = None
    """None stretches to a square. Otherwise the aspect is kept, rounded up to multiples of it."""

    def size_for(self, size: Size) -> Size:
        if self.multiple is None:
            return Size(self.side, self.side)
        counts = Size(size.width * self.side, size.height * self.side)
        return Size(*(n * self.multiple for n in counts.reduced(max(size) * self.multiple)))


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
        self.switched_off: Collection[str] = ()
        self.batch_resize: BatchResize | None = None
        self.pool: Pool | None = None
        """Set by a data set for the sample that it is making."""
        self.bad_partners: set[int] = set()
        """Those that are never drawn for this row."""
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
        self.pool = None
        self._partners: tuple[int, ...] = ()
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

    def is_on(self, switch: str) -> bool:
        """False once the loader's `switch_off` has named the switch."""
        self.used = True
        return switch not in self.switched_off

    def draw_sample(self, with_objects: bool = False) -> Sample:
        """A uniformly random sample of the same data set, loaded but without its ops.

        With `with_objects`, one that has an object, if any has.
        """
        if self.pool is None:
            raise DataError("only detection, segmentation and keypoint data sets offer partners")
        candidates = self.pool.candidates(with_objects)
        start = random_int(self.rng, 0, len(candidates) - 1)
        for offset in range(len(candidates)):
            index = int(candidates[start - offset])
            if index not in self.bad_partners:
                self._partners += (index,)
                return self.pool.sample(index, self)
        raise BadSampleError("no sample that could be its partner can be read")

    def find_bad_partners(self) -> dict[str, str]:
        """After a BadSampleError: what is wrong with each bad partner, now never drawn again."""
        found = {}
        for index in self._partners:
            assert self.pool is not None
            try:
                self.pool.sample(index, self).image.pixels()
            except BadSampleError as error:
                found[self.pool.describe(index)] = str(error)
                self.bad_partners.add(index)
        return found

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
        python_seed, *numpy_seed, tensor_seed = self._draw_seeds()
        if self.seeds_globals:
            seed_globals(python_seed, numpy_seed, tensor_seed)

    def _draw_seeds(self) -> list[int]:
        return self.rng.bit_generator.random_raw(3).tolist()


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


def context_alone(size: Size | None = None, switched_off: Collection[str] = ()) -> Context:
    if not hasattr(_per_thread, "context"):
        _per_thread.context = _AloneContext(0)
    _per_thread.context.switched_off = switched_off
    return _per_thread.context.move_to(0, 0, size)
