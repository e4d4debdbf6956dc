"""What the loader needs of a sampler: each epoch's batches as a function of seed and epoch."""

from __future__ import annotations

import operator
import zlib
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ppdata.errors import ConfigError, DataError
from ppdata.geometry import Size
from ppdata.ops.context import Context, Stream
from ppdata.ops.global_random import keeping_global_random_state
from ppdata.ranks import current_ranks


class GlobalBatch(NamedTuple):
    """One step's samples on all ranks. Its length is a multiple of the number of ranks."""

    indices: np.ndarray
    size: Size | None = None


class IndexBatch(NamedTuple):
    """One step's samples on this rank."""

    indices: list[Any]
    position: int
    """Of the first sample, in the epoch's global order."""
    end: int
    """How many samples all ranks have had after this step."""
    checksum: int
    """Of the global batch, to notice a resume with another order; 0 if it is not known."""
    size: Size | None = None


class Sampler:
    """Every rank draws the same global batches, and takes its own contiguous block of each.

    A subclass gives `global_batches` and `__len__`.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
    ) -> None:
        ranks = current_ranks()
        self.dataset = dataset
        self.batch_size = batch_size
        self.nranks = ranks.world_size if num_replicas is None else num_replicas
        self.local_rank = ranks.rank if rank is None else rank
        if not 0 <= self.local_rank < self.nranks:
            raise ConfigError(f"rank {self.local_rank} is not one of {self.nranks} ranks")
        self.seed = 0
        """The loader replaces it with its own."""
        self.epoch = 0
        """The epoch that the next pass will be."""

    def global_batches(self, epoch: int) -> Iterator[GlobalBatch]:
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    def generator(self, epoch: int, purpose: int = 0) -> np.random.Generator:
        """The epoch's generator, which is the same on all ranks."""
        key = (Stream.SAMPLER, epoch, purpose)
        return np.random.default_rng(np.random.SeedSequence(self.seed % 2**64, spawn_key=key))

    def valid_count(self, step: int) -> int:
        """How many of this rank's rows at `step` are not padding."""
        return self.batch_size

    def _steps_for(self, samples: int, drop_last: bool) -> int:
        """How many steps the ranks need to share out so many samples."""
        full, rest = divmod(-(-samples // self.nranks), self.batch_size)
        return full + (rest > 0 and not drop_last)

    def _rows_before(self, epoch_size: int, step: int) -> int:
        """This rank's rows at `step` that lie among the first `epoch_size` of the global order."""
        left = epoch_size - range(len(self))[step] * self.batch_size * self.nranks
        rows = min(self.batch_size, -(-left // self.nranks))
        return max(0, min(rows, left - self.local_rank * rows))

    def set_epoch(self, epoch: int) -> None:
        if operator.index(epoch) < 0:
            raise ValueError(f"epochs count from 0, got {epoch}")
        self.epoch = operator.index(epoch)

    def index_batches(self, epoch: int) -> Iterator[IndexBatch]:
        end = 0
        for indices, size in self.global_batches(epoch):
            length = len(indices) // self.nranks
            first = self.local_rank * length
            position, end = end + first, end + len(indices)
            checksum = zlib.crc32(np.ascontiguousarray(indices, "<i8").data)
            yield IndexBatch(
                indices[first : first + length].tolist(), position, end, checksum, size
            )

    def __iter__(self) -> Iterator[list[Any]]:
        """Start the next epoch, as a Paddle batch sampler does."""
        self.epoch += 1
        return (
            [(*batch.size, index) for index in batch.indices] if batch.size else batch.indices
            for batch in self.index_batches(self.epoch - 1)
        )


class UserSampler(Sampler):
    """A user's batch sampler: any iterable of index lists, which shards by itself."""

    def __init__(self, wrapped: Any, dataset: Any) -> None:
        self.wrapped = wrapped
        self._valid_counts: dict[int, int] = {}
        super().__init__(
            dataset,
            getattr(wrapped, "batch_size", None) or 0,
            getattr(wrapped, "nranks", None),
            getattr(wrapped, "local_rank", None),
        )

    def __len__(self) -> int:
        return len(self.wrapped)

    def __getattr__(self, name: str) -> Any:
        if name == "wrapped":
            raise AttributeError(name)
        return getattr(self.wrapped, name)

    def valid_count(self, step: int) -> int:
        """As PaddleClas' engine assumes: the rows past the data set's length are padding."""
        if step in self._valid_counts:  # Its batches need not be of one size.
            return self._valid_counts[step]
        return self._rows_before(len(self.dataset), step)

    def index_batches(self, epoch: int) -> Iterator[IndexBatch]:
        context = Context(self.seed, seeds_globals=True)
        batches = self._start(epoch)
        end = 0
        for step in count():
            with keeping_global_random_state():
                context.move_to(epoch, step, None, Stream.SAMPLER, self.local_rank)
                context.before_user_code()
                indices = next(batches, None)
            if indices is None:
                return
            position, end = end + self.local_rank * len(indices), end + self.nranks * len(indices)
            self._valid_counts[step] = max(0, min(len(indices), len(self.dataset) - position))
            indices, size = self._split_off_size(indices)
            is_known = self.nranks == 1 and all(type(index) is int for index in indices)
            checksum = zlib.crc32(np.array(indices, "<i8").data) if is_known else 0
            yield IndexBatch(indices, position, end, checksum, size)

    def _split_off_size(self, indices: list[Any]) -> tuple[list[Any], Size | None]:
        """A multi-scale sampler gives (width, height, index)."""
        has_sizes = bool(indices) and isinstance(indices[0], tuple | list)
        if not (has_sizes and getattr(self.dataset, "takes_sizes", False)):
            return indices, None
        size, *others = {Size(int(width), int(height)) for width, height, _ in indices}
        if others:
            raise DataError(f"the sampler put both {size} and {others[0]} into one batch")
        return [int(index) for _, _, index in indices], size

    def _start(self, epoch: int) -> Iterator[list[Any]]:
        if isinstance(self.wrapped, Sampler):
            self.wrapped.seed = self.seed
        if hasattr(self.wrapped, "set_epoch"):
            self.wrapped.set_epoch(epoch)
        for indices in self.wrapped:
            yield [int(index) if isinstance(index, np.integer) else index for index in indices]


def as_sampler(sampler: Any, dataset: Any) -> Sampler:
    is_ours = isinstance(sampler, Sampler) and type(sampler).__iter__ is Sampler.__iter__
    return sampler if is_ours else UserSampler(sampler, dataset)
