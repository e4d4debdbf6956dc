"""Samplers that put an epoch's samples in one order and cut it into batches."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import PositiveInt

from ppdata.params import checked
from ppdata.registry import register_sampler
from ppdata.samplers.base import GlobalBatch, Sampler


@register_sampler
class DistributedBatchSampler(Sampler):
    """Each sample once an epoch, shared out among the ranks.

    The first samples are repeated at the very end until every rank has equally many.
    """

    @checked
    def __init__(
        self,
        dataset: Any,
        batch_size: PositiveInt,
        num_replicas: PositiveInt | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        super().__init__(dataset, batch_size, num_replicas, rank)
        self.shuffle = shuffle
        self.drop_last = drop_last

    @property
    def epoch_size(self) -> int:
        """The length of `order`."""
        return len(self.dataset)

    def order(self, epoch: int) -> np.ndarray:
        """The epoch's samples on all ranks, before padding."""
        count = len(self.dataset)
        return self.generator(epoch).permutation(count) if self.shuffle else np.arange(count)

    @property
    def num_samples(self) -> int:
        return -(-self.epoch_size // self.nranks)

    @property
    def total_size(self) -> int:
        return self.num_samples * self.nranks

    def __len__(self) -> int:
        return self._steps_for(self.epoch_size, self.drop_last)

    def global_batches(self, epoch: int) -> Iterator[GlobalBatch]:
        order, length = np.resize(self.order(epoch), self.total_size), self.batch_size * self.nranks
        for start in range(0, len(self) * length, length):
            yield GlobalBatch(order[start : start + length])

    def valid_count(self, step: int) -> int:
        return self._rows_before(self.epoch_size, step)


@register_sampler
class BatchSampler(DistributedBatchSampler):
    """DistributedBatchSampler with the parameters of Paddle's BatchSampler. It shards too."""

    @checked
    def __init__(
        self,
        dataset: Any,
        sampler: None = None,
        shuffle: bool = False,
        batch_size: PositiveInt = 1,
        drop_last: bool = False,
    ) -> None:
        super().__init__(dataset, batch_size, shuffle=shuffle, drop_last=drop_last)


@register_sampler
class RASampler(DistributedBatchSampler):
    """Repeated augmentation: each drawn sample comes `num_repeats` times, on different ranks.

    An epoch is as long as the data set, rounded down to a multiple of 256 if it has that many, so
    it draws only a part of the samples.
    """

    @checked
    def __init__(
        self,
        dataset: Any,
        batch_size: PositiveInt,
        num_replicas: PositiveInt | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
        num_repeats: PositiveInt = 3,
    ) -> None:
        super().__init__(dataset, batch_size, num_replicas, rank, shuffle, drop_last)
        self.num_repeats = num_repeats

    @property
    def epoch_size(self) -> int:
        count = len(self.dataset)
        return max(1, (count // 256 * 256 or count) // self.nranks) * self.nranks

    def order(self, epoch: int) -> np.ndarray:
        return (
            super().order(epoch).take(np.arange(self.epoch_size) // self.num_repeats, mode="wrap")
        )

    def global_batches(self, epoch: int) -> Iterator[GlobalBatch]:
        for batch in super().global_batches(epoch):
            yield GlobalBatch(batch.indices.reshape(-1, self.nranks).T.ravel())
