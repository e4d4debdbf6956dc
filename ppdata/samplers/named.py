"""The orderings by name, so that any config can use them."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import NonNegativeInt, PositiveInt

from ppdata.errors import ConfigError
from ppdata.params import checked
from ppdata.ranks import current_ranks
from ppdata.registry import Registry, construct, register_sampler
from ppdata.samplers import detection, standard
from ppdata.samplers.batching import OrderedBatches
from ppdata.samplers.orderings import Ordering, at_least

ORDERINGS = Registry("sampler")

_FROM_LOADER = ("dataset", "data_source", "datasets", "size", "dataset_size", "total_batch_size")


def build_ordering(
    name: str, params: Mapping[str, Any], dataset: Any, total_batch_size: int
) -> Ordering:
    """The ordering `name`, given what it needs to know of the data set and the batch size."""
    kind, params = ORDERINGS.get(name), dict(params)
    if kind is detection.RepeatFactorTrainingSampler and "repeat_thresh" in params:
        if "repeat_factors" in params:
            raise ConfigError("give 'repeat_factors' or 'repeat_thresh', not both")
        params["repeat_factors"] = detection.repeat_factors_from_category_frequency(
            dataset, params.pop("repeat_thresh"), params.pop("sqrt", True)
        )
    for key in params.keys() & {"weights", "repeat_factors"}:
        if hasattr(params[key], "__len__") and len(params[key]) != len(dataset):
            raise ConfigError(f"has {len(params[key]):,} entries for {len(dataset):,} samples", key)
    joined = getattr(dataset, "get_dataset_list", None)
    parts = [part for _, _, part in joined()] if joined else [dataset]
    values = dataset, dataset, parts, len(dataset), len(dataset), total_batch_size
    return construct(kind, params, offered=dict(zip(_FROM_LOADER, values, strict=True)))


def _batch_sampler_of(kind: type[Ordering]) -> Callable[..., OrderedBatches]:
    """What `kind`'s name means under `sampler:`, where it also batches and always shards."""

    @checked
    def batch(
        dataset: Any,
        params: Any,
        batch_size: PositiveInt,
        drop_last: bool = False,
        iter_per_epoch: PositiveInt | None = None,
        min_samples: NonNegativeInt | None = None,
    ) -> OrderedBatches:
        job = current_ranks()
        total = batch_size * job.world_size
        ordering = at_least(build_ordering(kind.__name__, params, dataset, total), min_samples)
        return OrderedBatches(
            dataset,
            ordering,
            batch_size,
            drop_last,
            ranks=None if kind.is_distributed else (job.rank, job.world_size),
            iter_per_epoch=iter_per_epoch or kind.is_endless * -(-ordering.size // total),
        )

    def build(dataset: Any, **params: Any) -> OrderedBatches:
        batching = {key: params.pop(key) for key in shared if key in params}
        return batch(dataset, params, **batching)

    dataset, _, *batching = inspect.signature(batch).parameters.values()
    shared = {parameter.name: parameter for parameter in batching}
    own = dict(inspect.signature(kind).parameters)
    if "repeat_factors" in own:
        by_category = inspect.signature(detection.repeat_factors_from_category_frequency).parameters
        own["repeat_factors"] = own["repeat_factors"].replace(default=None)
        own["repeat_thresh"] = by_category["repeat_thresh"].replace(default=None)
        own["sqrt"] = by_category["sqrt"]
    keywords = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name, parameter in (shared | own).items()
        if name not in _FROM_LOADER
    ]
    build.__signature__ = inspect.Signature([dataset, *keywords])  # type: ignore[attr-defined]
    build.__name__, build.__doc__, build.__module__ = kind.__name__, kind.__doc__, kind.__module__
    return build


for _kind in (
    standard.SequentialSampler,
    standard.RandomSampler,
    standard.SubsetRandomSampler,
    standard.WeightedRandomSampler,
    standard.DistributedSampler,
    standard.RepeatAugSampler,
    standard.InfiniteSampler,
    detection.TrainingSampler,
    detection.EpochTrainingSampler,
    detection.RandomSubsetTrainingSampler,
    detection.RandomSubsetEpochTrainingSampler,
    detection.RepeatFactorTrainingSampler,
    detection.WeightedTrainingSampler,
    detection.WeightedCategoryTrainingSampler,
    detection.InferenceSampler,
    detection.RandomSubsetInferenceSampler,
):
    ORDERINGS.register(_kind)
    register_sampler(_batch_sampler_of(_kind))
