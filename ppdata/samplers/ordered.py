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
        full, rest = divmod(self.num_samples, self.batch_size)
        return full + (rest > 0 and not self.drop_last)

    def global_batches(self, epoch: int) -> Iterator[GlobalBatch]:
        order, length, total = self.order(epoch), self.batch_size * self.nranks, self.total_size
        for start in range(0, len(self) * length, length):
            yield GlobalBatch(order.take(np.arange(start, min(start + length, total)), mode="wrap"))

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
