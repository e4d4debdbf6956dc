"""detectron2's three ways to build a loader."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import NonNegativeInt, PositiveInt

from ppdata.build.detection.from_config import evaluation_arguments, train_arguments
from ppdata.build.detection.settings import is_config
from ppdata.build.torch_style import DataLoader
from ppdata.datasets.iterables import is_iterable_style, is_one_shot
from ppdata.datasets.records.grouping import Piped, by_aspect_ratio, in_runs
from ppdata.datasets.records.mapped import MapDataset, Mapper
from ppdata.errors import ConfigError, DataError
from ppdata.loader.streams import NoBatch
from ppdata.params import checked
from ppdata.ranks import current_ranks
from ppdata.samplers.batching import OrderedBatches, aspect_ratio_groups, is_ordering
from ppdata.samplers.detection import InferenceSampler, TrainingSampler
from ppdata.samplers.orderings import Indices

_Builder = Callable[..., DataLoader]


def _configurable(arguments: Callable[..., dict[str, Any]]) -> Callable[[_Builder], _Builder]:
    """Let a builder take a config in place of its data set."""

    def decorate(builder: _Builder) -> _Builder:
        @functools.wraps(builder)
        def build(*positional: Any, **keywords: Any) -> DataLoader:
            if "cfg" in keywords or (positional and is_config(positional[0])):
                return builder(**arguments(*positional, **keywords))
            return builder(*positional, **keywords)

        return build

    return decorate


@_configurable(train_arguments)
def build_detection_train_loader(
    dataset: Any,
    *,
    mapper: Mapper | None,
    sampler: Any = None,
    total_batch_size: int | None = None,
    aspect_ratio_grouping: bool = True,
    **options: Any,
) -> DataLoader:
    """An endless loader whose batches are lists of mapped records.

    `build_detection_train_loader(cfg)` takes the arguments from a config; keywords win over it.

    Args:
        dataset: A list of records, or an indexable or iterable data set.
        mapper: Turns a record into what the model takes, or into None to pass it over.
        sampler: By default a TrainingSampler.
        options: As for `build_batch_data_loader`.
    """
    if sampler is None and not _is_stream(dataset):
        sampler = TrainingSampler(_length(dataset))
    options |= {"aspect_ratio_grouping": aspect_ratio_grouping, "mapper": mapper}
    return build_batch_data_loader(dataset, sampler, total_batch_size, **options)


@_configurable(evaluation_arguments)
def build_detection_test_loader(
    dataset: Any, *, mapper: Mapper | None, sampler: Any = None, batch_size: int = 1, **options: Any
) -> DataLoader:
    """One pass, in which each record comes once, on one rank, and stands in for no other.

    `build_detection_test_loader(cfg, dataset_name)` takes the arguments from a config.

    Args:
        sampler: By default an InferenceSampler.
        batch_size: On each rank.
        options: As for `build_batch_data_loader`.
    """
    if sampler is None and not _is_stream(dataset):
        sampler = InferenceSampler(_length(dataset))
    options = {"drop_last": False, "replace_bad_samples": False, "mapper": mapper} | options
    return build_batch_data_loader(dataset, sampler, single_gpu_batch_size=batch_size, **options)


def build_batch_data_loader(
    dataset: Any,
    sampler: Any,
    total_batch_size: int | None = None,
    *,
    aspect_ratio_grouping: bool = False,
    num_workers: int = 0,
    collate_fn: Callable[[Any], Any] | None = None,
    drop_last: bool = True,
    single_gpu_batch_size: int | None = None,
    mapper: Mapper | None = None,
    group_ids: Any = None,
    replace_bad_samples: bool = True,
    **options: Any,
) -> DataLoader:
    """Batches in a sampler's order. Each is a list of items, unless `collate_fn` says otherwise.

    Args:
        sampler: Any iterable of indices, or None for an iterable data set.
        total_batch_size: On all ranks together. Give it or `single_gpu_batch_size`.
        aspect_ratio_grouping: Keep wide images apart from the others.
        group_ids: One for each record, to group by in place of its aspect ratio.
        replace_bad_samples: Whether another record stands in for one that cannot be read, or that
            the mapper gives None for. Otherwise the first is an error, and the second left out.
        options: DataLoader's, such as `seed`, `device` and `persistent_workers`.
    """
    size, job = _batch_size(total_batch_size, single_gpu_batch_size), current_ranks()
    collate = collate_fn or _AsList()
    options["num_workers"] = 0 if is_one_shot(dataset) else num_workers
    if mapper is None and type(dataset) is MapDataset:
        dataset, mapper = dataset.dataset, dataset.map_func
    if not (mapper is None or callable(mapper)):
        raise ConfigError(f"expected a function or None, got {mapper!r:.80}", "mapper")
    if is_iterable_style(dataset):
        if sampler is not None or group_ids is not None:
            raise ConfigError("an iterable data set has no indices for a sampler or group_ids")
        if aspect_ratio_grouping:
            dataset = by_aspect_ratio(dataset, size * job.world_size)
        # Each worker may read all records, so only those that it keeps are mapped.
        collate = _WithoutNone(collate, mapper)
        return DataLoader(dataset, size, collate_fn=collate, drop_last=drop_last, **options)
    if not isinstance(sampler, Iterable) or isinstance(sampler, str):
        raise ConfigError(f"expected an iterable of indices, got {sampler!r:.80}", "sampler")
    mapped = MapDataset(dataset, mapper, replace_bad_samples)
    if group_ids is None and aspect_ratio_grouping:
        group_ids = aspect_ratio_groups(*mapped.sizes().T)
    groups = mapped.group_ids = _groups(group_ids, len(mapped))
    options["replace_bad_samples"] = replace_bad_samples
    options["collate_fn"] = _WithoutNone(collate) if mapped.may_give_none else collate
    if is_ordering(sampler):
        ordering: Any = sampler
        ranks = None if ordering.is_distributed else (job.rank, job.world_size)
        batches = OrderedBatches(mapped, ordering, size, drop_last, ranks=ranks, group_ids=groups)
        loader = DataLoader(mapped, batch_sampler=batches, **options)
        loader.sampler, loader.batch_size, loader.drop_last = sampler, size, drop_last
        return loader
    if groups is not None:
        sampler = Piped(sampler, lambda own: in_runs(((groups[i], i) for i in own), size))
    return DataLoader(mapped, size, sampler=sampler, drop_last=drop_last, **options)


class _AsList:
    """As one of our classes, unlike `list` itself, it lets the workers persist."""

    def __call__(self, items: Iterable[Any]) -> list[Any]:
        return list(items)


@dataclass(frozen=True)
class _WithoutNone:
    """Collates the items that are not None, after `mapper` if there is one."""

    collate: Callable[[Any], Any]
    mapper: Mapper | None = None

    def __call__(self, items: Iterable[Any]) -> Any:
        mapped = map(self.mapper, items) if self.mapper else items
        kept = [item for item in mapped if item is not None]
        return self.collate(kept) if kept else NoBatch


def _is_stream(dataset: Any) -> bool:
    return is_iterable_style(dataset.dataset if type(dataset) is MapDataset else dataset)


def _length(dataset: Any) -> int:
    if not len(dataset):
        raise DataError("the data set is empty")
    return len(dataset)


@checked
def _groups(group_ids: Indices | None, count: int) -> Any:
    if group_ids is not None and len(group_ids) != count:
        raise ConfigError(f"expected one for each of {count:,} records", "group_ids")
    return group_ids


@checked
def _batch_size(
    total_batch_size: NonNegativeInt | None, single_gpu_batch_size: NonNegativeInt | None
) -> PositiveInt:
    if bool(total_batch_size) == bool(single_gpu_batch_size):
        raise ConfigError("give exactly one of total_batch_size and single_gpu_batch_size")
    ranks = current_ranks().world_size
    share, rest = divmod(total_batch_size or 0, ranks)
    if rest:
        raise ConfigError(f"{ranks} ranks cannot share {total_batch_size}", "total_batch_size")
    return single_gpu_batch_size or share
