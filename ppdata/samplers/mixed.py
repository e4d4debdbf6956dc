"""Batches that take a fixed share from each of several data sets."""

import zlib
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from pydantic import PositiveInt

from ppdata.errors import ConfigError, DataError, config_path
from ppdata.params import Probability, checked
from ppdata.registry import SAMPLERS, construct, register_sampler
from ppdata.samplers.base import IndexBatch, Sampler, as_sampler


@register_sampler
class MixSampler(Sampler):
    """For a MixDataset: each batch joins one batch from each of its data sets.

    `sample_configs` has an entry for each: a sampler's `name` and parameters, and `ratio`, its
    share of `batch_size`. The last one gets the rest. An epoch has `iter_per_epoch` steps, and
    each sampler goes on where the previous epoch left it. Their short last batches are dropped.
    """

    @checked
    def __init__(
        self,
        dataset: Any,
        batch_size: PositiveInt,
        sample_configs: list[dict[str, Any]],
        iter_per_epoch: PositiveInt,
    ) -> None:
        super().__init__(dataset, batch_size)
        if not hasattr(dataset, "get_dataset_list"):
            raise ConfigError(f"MixSampler needs a MixDataset, not a {type(dataset).__name__}")
        children = [child for _, _, child in dataset.get_dataset_list()]
        if len(children) != len(sample_configs):
            problem = f"has {len(sample_configs)} entries for {len(children)} data sets"
            raise ConfigError(problem, "sample_configs")
        self.iter_per_epoch = iter_per_epoch
        self._samplers: list[Sampler] = []
        self._shares: list[int] = []
        for number, (child, entry) in enumerate(zip(children, sample_configs, strict=True)):
            with config_path(f"sample_configs[{number}]"):
                self._add(child, dict(entry), is_last=number == len(children) - 1)

    def _add(self, child: Any, section: dict[str, Any], is_last: bool) -> None:
        ratio = {"ratio": section.pop("ratio")} if "ratio" in section else {}
        if is_last:
            share = self.batch_size - sum(self._shares)
        else:
            share = construct(_share, ratio, self.batch_size)
        if share < 1:
            raise ConfigError(
                f"leaves this data set no row in a batch of {self.batch_size}", "ratio"
            )
        built = SAMPLERS.build(section | {"batch_size": share}, child, drop_last=True)
        sampler = as_sampler(built, child)
        if not self._steps(sampler):
            problem = f"{len(child):,} samples cannot fill {share} rows on {self.nranks} rank(s)"
            raise ConfigError(problem, "ratio")
        self._samplers.append(sampler)
        self._shares.append(share)

    def __len__(self) -> int:
        return self.iter_per_epoch

    def _steps(self, sampler: Sampler) -> int:
        try:
            return len(sampler)
        except TypeError:  # It never ends.
            return len(self)

    def _stream(self, number: int, epoch: int) -> Iterator[IndexBatch]:
        """One sampler's full batches, from where this epoch starts."""
        sampler, share = self._samplers[number], self._shares[number]
        sampler.seed = int(self.generator(0, number).integers(2**63))
        steps = self._steps(sampler)
        first_pass, skipped = divmod(epoch * len(self), max(steps, 1))
        for own_epoch in count(first_pass):
            is_empty = True
            for batch in islice(sampler.index_batches(own_epoch), skipped, steps):
                if len(batch.indices) == share:
                    is_empty = False
                    yield batch
            if is_empty and not skipped:
                raise DataError(f"sample_configs[{number}] gives no batch of {share} samples")
            skipped = 0

    def index_batches(self, epoch: int) -> Iterator[IndexBatch]:
        starts = [start for _, start, _ in self.dataset.get_dataset_list()]
        streams = [self._stream(number, epoch) for number in range(len(starts))]
        for step, *parts in zip(range(len(self)), *streams, strict=False):
            indices = [
                start + index
                for start, part in zip(starts, parts, strict=True)
                for index in part.indices
            ]
            first = step * self.nranks
            position = (first + self.local_rank) * self.batch_size
            checksum = zlib.crc32(repr([part.checksum for part in parts]).encode())
            yield IndexBatch(indices, position, (first + self.nranks) * self.batch_size, checksum)


@checked
def _share(batch_size: int, ratio: Probability) -> int:
    return int(batch_size * ratio)
