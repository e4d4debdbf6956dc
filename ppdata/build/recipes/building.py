"""From merged parameters to a data set and its DataLoader, or to the same as a config."""

import dataclasses
import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ppdata.build.recipes.merging import BATCHING, Merged
from ppdata.build.recipes.names import is_named, name_and_arguments, respelled
from ppdata.build.torch_style import DataLoader
from ppdata.datasets.cifar import Cifar10, Cifar100
from ppdata.datasets.iterables import is_iterable_style
from ppdata.datasets.lists import ImageNetDataset
from ppdata.datasets.vision import VisionCifar10, VisionCifar100, VisionImageFolder
from ppdata.errors import ConfigError, DataError, config_path
from ppdata.loader.settings import LoaderSettings
from ppdata.ops.chain import build_op
from ppdata.ops.heatmaps import TARGET_GENERATORS
from ppdata.ranks import current_ranks
from ppdata.registry import BATCH_OPS, DATASETS, OPS, SAMPLERS, construct
from ppdata.samplers.batching import is_ordering
from ppdata.samplers.named import ORDERINGS, build_ordering
from ppdata.samplers.orderings import at_least

# PaddleClas and super-gradients use these names for different things. Only the latter has `root`.
_WITH_ROOT: dict[Any, Any] = {
    ImageNetDataset: VisionImageFolder,
    Cifar10: VisionCifar10,
    Cifar100: VisionCifar100,
}
_NAMED_PARTS = {"transforms": OPS, "transform_ops": OPS, "target_generator": TARGET_GENERATORS}


class RecipeLoader(DataLoader):
    dataloader_params: dict[str, Any]
    """What it was built from, with objects in place of names."""


def make_dataset(kind: Any, params: Mapping[str, Any]) -> Any:
    """`kind` is a class, or a registered one by name."""
    with config_path("dataset_params"):
        if is_named(kind):
            name, arguments = name_and_arguments(kind, DATASETS)
            kind, params = DATASETS.get(name), arguments | dict(params)
        if not callable(kind):
            raise ConfigError(f"expected a data set's class or name, got {kind!r:.200}")
        kind = _WITH_ROOT.get(kind, kind) if "root" in params else kind
        dataset = construct(kind, _with_spellings(params))
    if not hasattr(dataset, "dataset_params"):
        with suppress(AttributeError):
            dataset.dataset_params = dict(params)
    return dataset


def _with_spellings(params: Mapping[str, Any]) -> dict[str, Any]:
    named = params.keys() & _NAMED_PARTS
    return {**params, **{key: respelled(params[key], _NAMED_PARTS[key]) for key in named}}


def make_loader(
    dataset: Any, params: Mapping[str, Any], train: bool = False, class_num: int | None = None
) -> RecipeLoader:
    """`params` are DataLoader's arguments, in which samplers and collates may be names."""
    params = dict(params)
    flag = params.pop("batch_sampler") if isinstance(params.get("batch_sampler"), bool) else False
    is_iterable = is_iterable_style(dataset)
    implied: dict[str, Any] = {"num_workers": 0, "timeout": LoaderSettings.timeout}
    implied["replace_bad_samples"] = train and not is_iterable
    with config_path("dataloader_params"):
        if is_named(params.get("collate_fn")):
            with config_path("collate_fn"):
                entry = respelled(params["collate_fn"], BATCH_OPS)
                params["collate_fn"] = build_op(entry, (BATCH_OPS,), class_num)
        sampling: dict[str, Any] = {}
        if not is_iterable and hasattr(dataset, "__len__"):
            if not len(dataset):
                raise DataError(f"the {type(dataset).__name__} has no samples")
            if isinstance(params.get("num_workers"), int):
                params["num_workers"] = min(params["num_workers"], len(dataset))
            if "batch_sampler" not in params:
                sampling = _sampling(dataset, params, train)
                params.pop("min_samples", None)
        overruled = {"distributed": params["distributed"]} if "distributed" in params else {}
        loader = RecipeLoader(dataset, **implied | params | sampling | overruled)
    if "sampler" in params:
        params = _without(params, "shuffle") | {"sampler": loader.sampler}
    if flag or "batch_sampler" in sampling:
        params = _without(params, *BATCHING, "sampler") | {"batch_sampler": loader.batch_sampler}
    loader.dataloader_params = params
    return loader


def _without(params: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in params.items() if key not in keys}


def _named_sampler(params: Mapping[str, Any], train: bool) -> tuple[str, dict[str, Any]]:
    """Training pads the ranks to equally many steps, and validation sees each sample once."""
    shuffle = params.get("shuffle")
    if "sampler" not in params:
        if train or shuffle or params.get("drop_last"):
            return "DistributedSampler", {"shuffle": shuffle or False}
        return "InferenceSampler", {}
    name, arguments = name_and_arguments(params["sampler"], SAMPLERS)
    if shuffle is not None and "shuffle" in inspect.signature(SAMPLERS.get(name)).parameters:
        arguments["shuffle"] = shuffle
    return name, arguments


def _sampling(dataset: Any, params: Mapping[str, Any], train: bool) -> dict[str, Any]:
    """DataLoader's arguments that decide the order."""
    sampler, changes = params.get("sampler"), {}
    if sampler is None or is_named(sampler):
        changes = {"shuffle": False}
        with config_path("sampler"):
            name, arguments = _named_sampler(params, train)
            kind, rows = SAMPLERS.get(name), params.get("batch_size", 1)
            if name in ORDERINGS and kind.__module__.startswith("ppdata."):
                total = (rows if isinstance(rows, int) else 1) * current_ranks().world_size
                sampler = build_ordering(name, arguments, dataset, total)
            elif "batch_size" in inspect.signature(kind).parameters:
                offered = {"batch_size": rows, "drop_last": params.get("drop_last")}
                known = inspect.signature(kind).parameters.keys() - arguments.keys()
                offered = {key: offered[key] for key in known & offered.keys()}
                batches = construct(kind, arguments, dataset, offered=offered)
                _require_enough(dataset, params)
                unused = {"sampler": None, "batch_size": 1, "drop_last": False}
                return changes | unused | {"batch_sampler": batches}
            else:
                offered = {"dataset": dataset, "data_source": dataset}
                sampler = construct(kind, arguments, offered=offered)
    if not is_ordering(sampler):
        _require_enough(dataset, params)
        return changes | {"sampler": sampler}
    return changes | {
        "sampler": at_least(sampler, params.get("min_samples")),
        "distributed": None if sampler.is_distributed else True,
    }


def _require_enough(dataset: Any, params: Mapping[str, Any]) -> None:
    if len(dataset) < params.get("min_samples", 0):
        problem = "it cannot lengthen this sampler's epochs; set it to ppdata.UNSET"
        raise ConfigError(problem, "min_samples")


def as_section(merged: Merged, train: bool) -> dict[str, Any]:
    """What `build_dataloader` takes to give the same batches."""
    params = merged.dataloader_params
    is_object = not is_named(params.get("sampler", ""))
    if is_object or not isinstance(params.get("batch_sampler", False), bool):
        raise ConfigError("a config can hold a sampler only by name", "dataloader_params")
    dataset = {"name": merged.dataset} | _with_spellings(merged.dataset_params)
    if "collate_fn" in params:
        dataset["batch_transform_ops"] = [respelled(params["collate_fn"], BATCH_OPS)]
    name, arguments = _named_sampler(params, train)
    batching = {key: params[key] for key in BATCHING if key in params and key != "shuffle"}
    settings = [field.name for field in dataclasses.fields(LoaderSettings)]
    return {
        "dataset": dataset,
        "sampler": {"name": name, "batch_size": 1} | batching | arguments,
        "loader": {key: params[key] for key in settings if key in params},
    }
