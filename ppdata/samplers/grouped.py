"""Samplers whose batches hold several samples of each of several identities."""

import logging
from collections.abc import Iterator
from itertools import chain, islice
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from ppdata.errors import ConfigError
from ppdata.params import Real, checked
from ppdata.registry import register_sampler
from ppdata.samplers.base import GlobalBatch, Sampler
from ppdata.samplers.identities import Identities, draw_distinct

logger = logging.getLogger("ppdata")

_SAMPLES_PER_DRAW = 1 << 14


class IdentitySampler(Sampler):
    """A subclass gives `batches`: an endless stream, from which the ranks take turns."""

    is_endless = False

    def __init__(self, dataset: Any, batch_size: int, group_size: int, setting: str) -> None:
        super().__init__(dataset, batch_size)
        if batch_size % group_size:
            raise ConfigError(f"must divide batch_size, {batch_size}; got {group_size}", setting)
        self.group_size, self.ids_per_batch = group_size, batch_size // group_size
        self._labels: Any = None

    def batches(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        raise NotImplementedError

    def column(self, name: str) -> np.ndarray:
        """One of the data set's attributes that has a value for each sample."""
        values = np.asarray(getattr(self.dataset, name, ()))
        if values.shape != (len(self.dataset),):
            raise ConfigError(
                f"{type(self).__name__} needs '{name}', one value for each sample, which the "
                f"{type(self.dataset).__name__} does not have"
            )
        return values

    @property
    def identities(self) -> Identities:
        """Of the labels as they are now, since some methods assign new ones each epoch."""
        labels = self.column("labels")
        if labels is not self._labels and not np.array_equal(labels, self._labels):
            self._identities = self._require(Identities(labels), self.ids_per_batch, "the data set")
        self._labels = labels.copy() if labels.flags.writeable else labels
        return self._identities

    def _require(self, identities: Identities, count: int, holder: str) -> Identities:
        if len(identities) < count:
            raise ConfigError(
                f"a batch of {self.batch_size} takes {count} identities, {self.group_size} samples "
                f"each, from {holder}, which has only {len(identities)}",
                "batch_size",
            )
        return identities

    def global_batches(self, epoch: int) -> Iterator[GlobalBatch]:
        steps = zip(*[self.batches(self.generator(epoch))] * self.nranks, strict=False)
        for parts in islice(steps, None if self.is_endless else len(self)):
            yield GlobalBatch(np.concatenate(parts))


@register_sampler
class PKSampler(IdentitySampler):
    """Each batch draws its identities anew, and `sample_per_id` samples of each.

    An identity's weight is its share of the samples (`sample_avg_prob`), or the same for all
    (`id_avg_prob`). `id_list` holds pairs of first and last identity, counted in order of first
    appearance, whose weights the matching `ratio` multiplies. An epoch has as many steps as with
    DistributedBatchSampler, all of them full. `shuffle` and `total_epochs` have no effect.
    """

    @checked
    def __init__(
        self,
        dataset: Any,
        batch_size: PositiveInt,
        sample_per_id: PositiveInt,
        shuffle: bool = True,
        drop_last: bool = True,
        id_list: list[NonNegativeInt] | None = None,
        ratio: list[Annotated[Real, Field(ge=0)]] | None = None,
        sample_method: Literal["sample_avg_prob", "id_avg_prob"] = "sample_avg_prob",
        total_epochs: int = 0,
    ) -> None:
        super().__init__(dataset, batch_size, sample_per_id, "sample_per_id")
        bounds, factors = id_list or [], ratio or []
        if len(bounds) != 2 * len(factors):
            raise ConfigError("needs a first and a last identity for each ratio", "id_list")
        self._ranges = list(zip(bounds[::2], bounds[1::2], factors, strict=True))
        if any(first > last for first, last, _ in self._ranges):
            raise ConfigError(f"a range ends before it starts, got {bounds}", "id_list")
        self.drop_last, self.sample_method = drop_last, sample_method
        self._weights(self.identities)

    def __len__(self) -> int:
        return self._steps_for(len(self.dataset), self.drop_last)

    def _weights(self, identities: Identities) -> np.ndarray:
        weights = np.ones(len(identities))
        for first, last, factor in reversed(self._ranges):  # The first matching range wins.
            weights[first : last + 1] = factor
        if np.count_nonzero(weights) < self.ids_per_batch:
            raise ConfigError(f"leaves fewer than {self.ids_per_batch} identities", "ratio")
        return weights * identities.counts if self.sample_method == "sample_avg_prob" else weights

    def batches(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        identities = self.identities
        draws = draw_distinct(self._weights(identities), self.ids_per_batch, rng)
        at_once = max(1, min(_SAMPLES_PER_DRAW, len(self.dataset)) // self.batch_size)
        while True:
            ids = np.fromiter(chain.from_iterable(islice(draws, at_once)), np.int64)
            yield from identities.draw_groups(ids, self.group_size, rng).reshape(at_once, -1)


class PoolSampler(IdentitySampler):
    """Deals out all samples, in groups, before any group comes again."""

    _top_up = False
    _weighted = False
    _pool_size: int

    def batches(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        self._measure_pool()
        return self.identities.deal(
            self.ids_per_batch, self.group_size, rng, self._top_up, self._weighted
        )

    def _measure_pool(self) -> None:
        groups = self.identities.group_counts(self.group_size, self._top_up)
        self._pool_size = int(groups.sum()) * self.group_size


@register_sampler
class DistributedRandomIdentitySampler(PoolSampler):
    """Cuts each identity's samples into groups of `num_instances`, and deals them out.

    The groups are cut anew whenever too few identities have one left, so every batch is full. An
    epoch has as many samples as the groups, shared out among the ranks. With `max_iters` it has
    that many steps, and an identity is as likely as it has groups left. `shuffle` has no effect.
    """

    @checked
    def __init__(
        self,
        dataset: Any,
        batch_size: PositiveInt,
        num_instances: PositiveInt,
        drop_last: bool = False,
        max_iters: PositiveInt | None = None,
        shuffle: bool = True,
        **ignored: Any,
    ) -> None:
        super().__init__(dataset, batch_size, num_instances, "num_instances")
        for key in ignored:  # PaddleClas takes any key here, so it cannot be an error.
            logger.warning("DistributedRandomIdentitySampler: ignoring the key %r", key)
        self.drop_last, self.max_iters = drop_last, max_iters
        self._weighted = max_iters is not None
        self._measure_pool()

    def __len__(self) -> int:
        return self.max_iters or max(1, self._steps_for(self._pool_size, self.drop_last))


@register_sampler
class NaiveIdentityBatchSampler(PoolSampler):
    """Like DistributedRandomIdentitySampler, but a pass never ends, and no sample is left over.

    An identity's last group is filled with repeats. `len` is only a nominal epoch: one step less
    than dealing out all groups takes. `drop_last` has no effect.
    """

    is_endless = _top_up = True

    @checked
    def __init__(
        self,
        dataset: Any,
        batch_size: PositiveInt,
        num_instances: PositiveInt,
        drop_last: bool = True,
    ) -> None:
        super().__init__(dataset, batch_size, num_instances, "num_instances")
        self._measure_pool()

    def __len__(self) -> int:
        return max(1, self._pool_size // (self.batch_size * self.nranks) - 1)


@register_sampler
class DomainShuffleBatchSampler(IdentitySampler):
    """Takes equally many identities from each domain in turn. A pass never ends, and has no `len`.

    The domains are the data set's `cameras` with `camera_to_domain`, and otherwise its `domains`.
    Within one, groups are dealt as by NaiveIdentityBatchSampler. `drop_last` has no effect.
    """

    is_endless = True

    @checked
    def __init__(
        self,
        dataset: Any,
        batch_size: PositiveInt,
        num_instances: PositiveInt,
        camera_to_domain: bool,
        drop_last: bool = True,
    ) -> None:
        super().__init__(dataset, batch_size, num_instances, "num_instances")
        self.camera_to_domain = camera_to_domain
        self._domains()

    def __len__(self) -> int:
        raise TypeError("a DomainShuffleBatchSampler never ends, so it has no length")

    def _domains(self) -> list[Identities]:
        labels = self.column("labels")
        domains = self.column("cameras" if self.camera_to_domain else "domains")
        names = np.unique(domains)
        if not (share := self.ids_per_batch // len(names)):
            problem = f"holds {self.ids_per_batch} identities, and there are {len(names)} domains"
            raise ConfigError(problem, "batch_size")
        members = ((name, np.flatnonzero(domains == name)) for name in names)
        return [
            self._require(Identities(labels[samples], samples), share, f"domain {name}")
            for name, samples in members
        ]

    def batches(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        domains = self._domains()
        share = self.ids_per_batch // len(domains)
        dealers = [domain.deal(share, self.group_size, rng, top_up=True) for domain in domains]
        pending = np.empty(0, np.int64)
        while True:
            pending = np.concatenate([pending, *map(next, dealers)])
            if len(pending) >= self.batch_size:
                yield pending[: self.batch_size]
                pending = pending[self.batch_size :]
