"""The one way in which an ordering is shared out among ranks and cut into batches."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import PositiveInt

from ppdata.errors import ConfigError
from ppdata.params import checked
from ppdata.samplers.base import GlobalBatch, IndexBatch, Sampler
from ppdata.samplers.orderings import Indices, Ordering, block_of

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def aspect_ratio_groups(widths: ArrayLike, heights: ArrayLike) -> np.ndarray:
    """Group ids that part wide images from tall and square ones."""
    return (np.asarray(widths) > np.asarray(heights)).astype(np.int64)


def _group(order: np.ndarray, group_ids: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The batches of one group each, in the order in which they fill up, and what is left over."""
    ids = group_ids[order]
    places = np.argsort(ids, kind="stable")
    _, starts, counts = np.unique(ids[places], return_index=True, return_counts=True)
    is_batched = np.arange(len(order)) < np.repeat(starts + counts // length * length, counts)
    batches = places[is_batched].reshape(-1, length)
    return order[batches[np.argsort(batches[:, -1])].ravel()], order[places[~is_batched]]


class OrderedBatches(Sampler):
    """Batches of `batch_size` on each rank from an ordering, whose epoch is also this sampler's.

    Args:
        ranks: (rank, number of ranks), in place of the ordering's own.
        group_ids: One for each sample. A step's samples are then of one group on all ranks, except
            for the leftovers that end an epoch, which stays exact.
        iter_per_epoch: Cuts an endless ordering into epochs, each going on where the last ended.
    """

    def __init__(
        self,
        dataset: Any,
        ordering: Ordering,
        batch_size: int,
        drop_last: bool = False,
        *,
        ranks: tuple[int, int] | None = None,
        group_ids: ArrayLike | None = None,
        iter_per_epoch: int | None = None,
    ) -> None:
        self.ordering, epoch = ordering, ordering.epoch
        rank, num_replicas = ranks or (ordering.rank, ordering.num_replicas)
        super().__init__(dataset, batch_size, num_replicas, rank)
        self.epoch, self.drop_last, self.iter_per_epoch = epoch, drop_last, iter_per_epoch
        self._group_ids = None if group_ids is None else np.asarray(group_ids)
        if self._group_ids is not None and self._group_ids.shape != (len(dataset),):
            raise ConfigError(f"expected one for each of {len(dataset):,} samples", "group_ids")
        if self._group_ids is not None and ordering.in_blocks:
            raise ConfigError(f"a {type(ordering).__name__} keeps its order", "group_ids")
        if iter_per_epoch and not ordering.is_endless:
            raise ConfigError(f"a {type(ordering).__name__} has epochs already", "iter_per_epoch")

    @property
    def sampler(self) -> Ordering:
        """Training loops for PyTorch call `loader.batch_sampler.sampler.set_epoch`."""
        return self.ordering

    @property
    def epoch(self) -> int:
        return self.ordering.epoch

    @epoch.setter
    def epoch(self, epoch: int) -> None:
        self.ordering.epoch = epoch

    @property
    def is_endless(self) -> bool:
        """Whether it could go on for ever, were it not for `iter_per_epoch`."""
        return self.ordering.is_endless

    def __len__(self) -> int:
        if self.iter_per_epoch:
            return self.iter_per_epoch
        if self.ordering.is_endless:
            return self._steps_for(len(self.ordering) * self.nranks, self.drop_last)
        if self.ordering.in_blocks:
            return self._steps_for(len(self._block(self.local_rank)) * self.nranks, self.drop_last)
        return self._steps_for(self.ordering.size, self.drop_last)

    def _block(self, rank: int) -> range:
        return block_of(self.ordering.size, rank, self.nranks)

    def valid_count(self, step: int) -> int:
        if self.ordering.is_endless:
            return self.batch_size
        in_turn = range(self.local_rank, self.ordering.size, self.nranks)
        own = self._block(self.local_rank) if self.ordering.in_blocks else in_turn
        return len(own[range(len(self))[step] * self.batch_size :][: self.batch_size])

    def index_batches(self, epoch: int) -> Iterator[IndexBatch]:
        return self._in_blocks(epoch) if self.ordering.in_blocks else super().index_batches(epoch)

    def _in_blocks(self, epoch: int) -> Iterator[IndexBatch]:
        [order] = self.ordering.orders(epoch, self.seed)
        blocks, size, end = list(map(self._block, range(self.nranks))), self.batch_size, 0
        for first in range(0, len(self) * size, size):
            places = [block[first : first + size] for block in blocks]
            shares = [order[own.start : own.stop] for own in places]
            end += sum(map(len, shares))
            checksum = zlib.crc32(np.concatenate(shares).astype("<i8").data)
            position = places[self.local_rank].start
            yield IndexBatch(shares[self.local_rank].tolist(), position, end, checksum)

    def global_batches(self, epoch: int) -> Iterator[GlobalBatch]:
        length = self.batch_size * self.nranks
        if steps := self.iter_per_epoch:
            return islice(self._cut(0, length, skipped=epoch * steps * length), steps)
        batches = self._cut(epoch, length)
        return batches if self.ordering.is_endless else islice(batches, len(self))

    def _cut(self, epoch: int, length: int, skipped: int = 0) -> Iterator[GlobalBatch]:
        for stretch in self._stretches(epoch, length):
            for start in range(skipped, len(stretch), length):
                # Ranks take positions in turn, and the base class gives each a block.
                yield GlobalBatch(
                    stretch[start : start + length].reshape(-1, self.nranks).T.ravel()
                )
            skipped = max(0, skipped - len(stretch))

    def _stretches(self, epoch: int, length: int) -> Iterator[np.ndarray]:
        """Runs of whole global batches, and at the end the rest with its padding."""
        left = order = np.empty(0, np.int64)
        for order in self.ordering.orders(epoch, self.seed):
            waiting = np.concatenate([left, order])
            if self._group_ids is None:
                whole, left = np.split(waiting, [len(waiting) // length * length])
            else:
                whole, left = _group(waiting, self._group_ids, length)
            yield whole
            if self.ordering.has_exact_passes and not len(left) % length:
                yield left
                left = left[:0]
        yield np.concatenate([left, np.resize(order, -len(left) % self.nranks)])


class GroupedBatchSampler(OrderedBatches):
    """A `batch_sampler` whose batches are of one group each, except for an epoch's leftovers."""

    @checked
    def __init__(self, sampler: Ordering, group_ids: Indices, batch_size: PositiveInt) -> None:
        super().__init__(group_ids, sampler, batch_size, group_ids=group_ids)


class UserIndices:
    """Batches from a user's sampler: any iterable of indices, which shards by itself."""

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last
        self._epoch_seen = getattr(sampler, "epoch", None)
        self._sets_epoch = hasattr(sampler, "set_epoch")

    def set_epoch(self, epoch: int) -> None:
        """Pass the loader's epoch on, until the user is seen to set the sampler's."""
        sampler: Any = self.sampler
        self._sets_epoch &= getattr(sampler, "epoch", None) == self._epoch_seen
        if self._sets_epoch:
            sampler.set_epoch(epoch)
            self._epoch_seen = getattr(sampler, "epoch", None)

    def __len__(self) -> int:
        full, rest = divmod(len(self.sampler), self.batch_size)  # type: ignore[arg-type]
        return full + (rest > 0 and not self.drop_last)

    def __iter__(self) -> Iterator[list[Any]]:
        indices = iter(self.sampler)
        while batch := list(islice(indices, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch


def is_ordering(sampler: Any) -> bool:
    return isinstance(sampler, Ordering) and type(sampler).__iter__ is Ordering.__iter__
